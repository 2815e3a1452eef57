# Limits "rollcall move" to the users who have the verb "move" on the WorkerDeployment. Without this policy, everybody
# who may patch the object can ask for a move. Removing the annotation stops a move, and needs no such permission.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rollcall-move-requester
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
      # The controller refuses a request that an object has from its creation, so a restore needs no permission.
      resources: [workerdeployments]
      operations: [UPDATE]
      scope: "*"
  matchConditions:
  - name: the-request-is-new-or-changed
    expression: >-
      object.metadata.?annotations[?'rollcall.dev/move'].hasValue() &&
      oldObject.metadata.?annotations[?'rollcall.dev/move'] != object.metadata.?annotations[?'rollcall.dev/move']
  validations:
  - expression: >-
      authorizer.group('temporal.io').resource('workerdeployments').namespace(request.namespace).name(request.name).check('move').allowed()
    reason: Forbidden
    message: you may not move this WorkerDeployment's workflows; that needs the verb "move" on workerdeployments.temporal.io
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rollcall-move-requester
spec:
  policyName: rollcall-move-requester
  validationActions: [Deny]
