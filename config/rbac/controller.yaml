# What the controller reads and writes in each namespace that it serves. See also dependencies.yaml and
# copies.yaml.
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
- apiGroups: [rollcall.dev]
  resources: [checkproviders]
  verbs: [get]
- apiGroups: [rollcall.dev]
  resources: [notifiers]
  verbs: [get, list, watch]
- apiGroups: [rollcall.dev]
  resources: [notifiers/status]
  verbs: [patch]
# To set blockOwnerDeletion on owner references, in clusters that enforce OwnerReferencesPermissionEnforcement.
- apiGroups: [temporal.io]
  resources: [workerdeployments/finalizers]
  verbs: [update]
# To remove the finalizer from an object of an old kind after a new object has replaced it.
- apiGroups: [temporal.io]
  resources: [temporalworkerdeployments, temporalconnections]
  verbs: [list, patch]
# The controller never deletes a template. Some clusters require this permission to change an object's owner.
- apiGroups: [temporal.io]
  resources: [workerresourcetemplates]
  verbs: [delete]
# One Deployment and one revision for each version.
- apiGroups: [apps]
  resources: [deployments, controllerrevisions]
  verbs: [get, list, watch, create, patch, delete]
# To say why pods are not ready. Only those with our labels are watched. Autoscaling patches their deletion cost.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, patch]
# Credentials, gate input and spec.configuration, each read by name.
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [get]
# For spec.configuration: to notice a change, and to keep the snapshots.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [watch, create, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
