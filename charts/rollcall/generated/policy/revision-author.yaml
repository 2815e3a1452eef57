# A version's ControllerRevision holds its gate and analysis results, and can make the controller start the pods
# of an older version again. This policy stops users who may write ControllerRevisions, but may not create
# Deployments, from starting pods that way.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rollcall-revision-author
spec:
  # The defaults are written out, because Argo CD would show the policy as OutOfSync without them.
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchExpressions:
      - {key: temporal.io/deployment-name, operator: Exists}
      - {key: temporal.io/build-id, operator: Exists}
    resourceRules:
    - apiGroups: [apps]
      apiVersions: [v1]
      resources: [controllerrevisions]
      operations: [CREATE, UPDATE]
      scope: "*"
  matchConditions:
  # The revisions of a StatefulSet or a DaemonSet may have these labels too, but have no record annotation.
  - name: the-record-is-new-or-changed
    expression: >-
      object.metadata.?annotations[?'rollcall.dev/record'] != (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?'rollcall.dev/record']) ||
      object.metadata.?annotations[?'rollcall.dev/record'].hasValue() && (object.metadata.?labels != oldObject.metadata.?labels || object.revision != oldObject.revision)
  validations:
  - expression: authorizer.group('apps').resource('deployments').namespace(request.namespace).check('create').allowed()
    reason: Forbidden
    message: you may not create Deployments in this namespace, and so may not write the record of a worker's version
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rollcall-revision-author
spec:
  policyName: rollcall-revision-author
  validationActions: [Deny]
