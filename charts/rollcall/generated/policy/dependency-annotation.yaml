# Rejects a malformed knative.dev/dependency annotation on apply. The validation rules of a CRD cannot read
# annotations, and CEL has no JSON parser, so this policy uses regular expressions. The controller reports any
# mistake that they miss as ReferenceError.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rollcall-dependency-annotation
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
      resources: [workerdeployments]
      operations: [CREATE, UPDATE]
      scope: "*"
  matchConditions:
  # An object that already has an invalid annotation must remain editable and deletable.
  - name: the-annotation-is-new-or-changed
    expression: >-
      object.metadata.?annotations[?'knative.dev/dependency'].hasValue() && (oldObject == null ||
      oldObject.metadata.?annotations[?'knative.dev/dependency'] != object.metadata.?annotations[?'knative.dev/dependency'])
  variables:
  - name: text
    expression: string(object.metadata.annotations['knative.dev/dependency'])
  validations:
  - expression: >-
      variables.text.matches(r'^\s*\{\s*"\w+"\s*:\s*"[^"\\]*"\s*(,\s*"\w+"\s*:\s*"[^"\\]*"\s*)*\}\s*$') &&
      variables.text.matches(r'"apiVersion"\s*:\s*"([a-z0-9][a-z0-9.-]*/)?[a-z][a-z0-9-]*"') &&
      variables.text.matches(r'"kind"\s*:\s*"[A-Z][A-Za-z0-9-]*"') &&
      variables.text.matches(r'"name"\s*:\s*"[^"/%\s]+"')
    message: >-
      the annotation knative.dev/dependency must be JSON such as
      {"apiVersion": "batch/v1", "kind": "Job", "name": "migrate"}
  - expression: >-
      variables.text.findAll(r'"namespace"\s*:\s*"[^"]+"').all(member, member.endsWith('"' + request.namespace + '"'))
    message: the annotation knative.dev/dependency may name only an object in this namespace
  - expression: >-
      !(variables.text.matches(r'"kind"\s*:\s*"Secret"') && variables.text.matches(r'"apiVersion"\s*:\s*"v1"'))
    message: a Secret cannot be a dependency
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rollcall-dependency-annotation
spec:
  policyName: rollcall-dependency-annotation
  validationActions: [Deny]
