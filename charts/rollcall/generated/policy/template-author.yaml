# The controller creates a WorkerResourceTemplate's objects with the controller's own permissions. This policy
# prevents privilege escalation: the template's author must be allowed to create such objects directly.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rollcall-template-author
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
      resources: [workerresourcetemplates]
      operations: [CREATE, UPDATE]
      scope: "*"
  matchConditions:
  - name: the-spec-is-new-or-changed
    expression: oldObject == null || oldObject.spec != object.spec
  variables:
  # The allow-list: each kind in lower case, and the resources that it may be. The chart replaces it with its own.
  - name: resources
    expression: >-
      {'horizontalpodautoscaler': ['horizontalpodautoscalers'], 'poddisruptionbudget': ['poddisruptionbudgets'],
      'verticalpodautoscaler': ['verticalpodautoscalers'], 'scaledobject': ['scaledobjects']}
  - name: kind
    expression: string(dyn(object.spec.template).kind)
  - name: apiVersion
    expression: string(dyn(object.spec.template).apiVersion)
  - name: group
    expression: "variables.apiVersion.contains('/') ? variables.apiVersion.split('/')[0] : ''"
  validations:
  - expression: variables.kind.lowerAscii() in variables.resources
    messageExpression: >-
      'spec.template.kind: ' + variables.kind + ' is not in the allow-list of the policy rollcall-template-author'
  - expression: >-
      !(variables.kind.lowerAscii() in variables.resources) || variables.resources[variables.kind.lowerAscii()].all(resource,
      authorizer.group(variables.group).resource(resource).namespace(request.namespace).check('create').allowed())
    reason: Forbidden
    messageExpression: >-
      'you may not create a ' + variables.kind + ' in this namespace, and so may not have a template create one'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rollcall-template-author
spec:
  policyName: rollcall-template-author
  validationActions: [Deny]
