# A steering request may end in " by=USER" or " group=GROUP by=USER". This policy makes sure that those are the name and
# a group of the user who writes the request. The controller marks a name as verified only while this policy exists.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rollcall-requester
spec:
  # The defaults are written out, because Argo CD would show the policy as OutOfSync without them.
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups: [temporal.io]
      apiVersions: [v1alpha1]
      # The controller refuses a request that an object has from its creation, so a restore may bring any name.
      resources: [workerdeployments]
      operations: [UPDATE]
      scope: "*"
  matchConditions:
  - name: the-annotations-have-changed
    expression: has(object.metadata.annotations) && object.metadata.?annotations != oldObject.metadata.?annotations
  variables:
  # The new or changed requests that have a name.
  - name: requests
    expression: >-
      ['pause', 'resume', 'promote', 'abort', 'retry', 'rollback', 'move', 'wake', 'check'].map(verb, 'rollcall.dev/' + verb)
      .filter(key, key in object.metadata.annotations &&
      oldObject.metadata.?annotations[?key].orValue('') != object.metadata.annotations[key])
      .map(key, object.metadata.annotations[key]).filter(value, value.contains(' by='))
  validations:
  - expression: variables.requests.all(value, value.substring(value.indexOf(' by=') + 4) == request.userInfo.username)
    reason: Forbidden
    messageExpression: >-
      'a request may name only the user who makes it; end it with by=' + request.userInfo.username
  - expression: >-
      variables.requests.map(value, value.substring(0, value.indexOf(' by='))).all(head, !head.contains(' group=') ||
      head.substring(head.indexOf(' group=') + 7) in request.userInfo.groups)
    reason: Forbidden
    message: a request may name only a group that you are in
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rollcall-requester
spec:
  policyName: rollcall-requester
  validationActions: [Deny]
