# The kinds that a WorkerDeployment may depend on. To add one, create a ClusterRole with either label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-dependencies
  annotations:
    # Deleted together with its parts, Kubernetes may create it anew, and Helm would wait for it in vain.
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
