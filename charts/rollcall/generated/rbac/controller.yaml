# What the controller reads and writes in each namespace that it serves, but for dependencies and copies.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-controller
rules:
# Our own kinds. Only their metadata is patched; their specs are never written.
- apiGroups: [temporal.io]
  resources: [workerdeployments, connections, workerresourcetemplates]
  verbs: [get, list, watch, patch]
- apiGroups: [temporal.io]
  resources: [workerdeployments/status, connections/status, workerresourcetemplates/status]
  verbs: [update]
# Lets a child block its owner's deletion, where the cluster checks that.
- apiGroups: [temporal.io]
  resources: [workerdeployments/finalizers]
  verbs: [update]
# To release an object of the old kinds that a new one has replaced.
- apiGroups: [temporal.io]
  resources: [temporalworkerdeployments, temporalconnections]
  verbs: [list, patch]
# No template is ever deleted. Some clusters ask for this right to change an object's owner.
- apiGroups: [temporal.io]
  resources: [workerresourcetemplates]
  verbs: [delete]
# One Deployment and one revision for each version.
- apiGroups: [apps]
  resources: [deployments, controllerrevisions]
  verbs: [get, list, watch, create, patch, delete]
# To say why pods are not ready. Only those with our labels are watched.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch]
# Credentials and gate input, each read by name.
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
