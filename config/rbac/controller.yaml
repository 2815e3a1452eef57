# All that the controller reads and writes, but for dependencies and copies. The end-to-end tests run it with
# only the roles of this directory.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-controller
rules:
# Our own kinds. Only their finalizers are patched; their specs are never written.
- apiGroups: [temporal.io]
  resources: [workerdeployments, connections, clusterconnections]
  verbs: [get, list, watch, patch]
- apiGroups: [temporal.io]
  resources: [workerresourcetemplates]
  verbs: [get, list, watch]
- apiGroups: [temporal.io]
  resources: [workerdeployments/status, connections/status, workerresourcetemplates/status]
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
  verbs: [get, list, watch]
# Credentials and gate input, each read by name. The UID of our namespace is part of our identity.
- apiGroups: [""]
  resources: [secrets, configmaps, namespaces]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# Leader election, and the heartbeat.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update, patch]
# The controller's own status, and what it is made from: its CRDs, and its own Deployment's rollout.
- apiGroups: [rollcall.dev]
  resources: [controllerstatuses]
  verbs: [get, create]
- apiGroups: [rollcall.dev]
  resources: [controllerstatuses/status]
  verbs: [update]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
  - clusterconnections.temporal.io
  - connections.temporal.io
  - workerdeployments.temporal.io
  - workerresourcetemplates.temporal.io
  verbs: [get]
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [get]
