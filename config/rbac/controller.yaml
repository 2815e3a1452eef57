# All that the controller reads and writes. The end-to-end tests run it with exactly this.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-controller
rules:
# Our own kinds. Their specs are never written.
- apiGroups: [temporal.io]
  resources: [workerdeployments, connections]
  verbs: [get, list, watch]
- apiGroups: [temporal.io]
  resources: [workerdeployments/status, connections/status]
  verbs: [update]
# Lets a child block its owner's deletion, where the cluster checks that.
- apiGroups: [temporal.io]
  resources: [workerdeployments/finalizers]
  verbs: [update]
# One Deployment and one revision for each version.
- apiGroups: [apps]
  resources: [deployments, controllerrevisions]
  verbs: [get, list, watch, create, patch, delete]
# To say why pods are not ready. Only those with our labels are watched.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
# Credentials and gate input, each read by name. The UID of our namespace is part of our identity.
- apiGroups: [""]
  resources: [secrets, configmaps, namespaces]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# Leader election.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
