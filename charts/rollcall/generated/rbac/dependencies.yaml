# The kinds that a WorkerDeployment may depend on. To add one, create a ClusterRole with either label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-dependencies
  annotations:
    # If this role is deleted together with the roles that it aggregates, Kubernetes may create it again, and
    # Helm would wait for the deletion until it times out.
    helm.sh/resource-policy: keep
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {rollcall.dev/dependency: "true"}
  - matchLabels: {duck.knative.dev/source: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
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
