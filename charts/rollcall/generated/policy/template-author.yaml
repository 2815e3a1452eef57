# The controller creates a WorkerResourceTemplate's objects with the controller's own permissions. This policy
# prevents privilege escalation: the template's author must be allowed to create such objects directly.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rollcall-template-author
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [temporal.io]
      apiVersions: [v1alpha1]
      resources: [workerresourcetemplates]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: the-spec-is-new-or-changed
    expression: oldObject == null || oldObject.spec != object.spec
  variables:
  # The allow-list: each kind, and its resource. The chart replaces it with its own.
  - name: resources
    expression: >-
      {'HorizontalPodAutoscaler': 'horizontalpodautoscalers', 'PodDisruptionBudget': 'poddisruptionbudgets',
      'VerticalPodAutoscaler': 'verticalpodautoscalers', 'ScaledObject': 'scaledobjects'}
  - name: kind
    expression: string(dyn(object.spec.template).kind)
  - name: apiVersion
    expression: string(dyn(object.spec.template).apiVersion)
  - name: group
    expression: "variables.apiVersion.contains('/') ? variables.apiVersion.split('/')[0] : ''"
  validations:
  - expression: variables.kind in variables.resources
    messageExpression: >-
      'spec.template.kind: ' + variables.kind + ' is not in the allow-list of the policy rollcall-template-author'
  - expression: >-
      !(variables.kind in variables.resources) ||
      authorizer.group(variables.group).resource(variables.resources[variables.kind]).namespace(request.namespace).check('create').allowed()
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
