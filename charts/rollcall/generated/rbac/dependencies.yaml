# The kinds that a WorkerDeployment may depend on. To add one, create a ClusterRole with either label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-dependencies
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {rollcall.dev/dependency: "true"}
  - matchLabels: {duck.knative.dev/source: "true"}
---
# This role is in a List because Helm deletes a List last. If both roles were deleted at once, Kubernetes could create
# the role above again while it updates that role's rules.
apiVersion: v1
kind: List
items:
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    name: rollcall-dependencies-built-in
    labels:
      rollcall.dev/dependency: "true"
  rules:
  - apiGroups: [""]
    resources: [configmaps, persistentvolumeclaims, pods, services]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
