# What the controller needs in its own namespace. Bind it with a RoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-home
rules:
# Leader election, and the heartbeat.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update, patch]
# The controller's own status, and its own Deployment's rollout, which is an input of that.
- apiGroups: [rollcall.dev]
  resources: [controllerstatuses]
  verbs: [get, create]
- apiGroups: [rollcall.dev]
  resources: [controllerstatuses/status]
  verbs: [update]
- apiGroups: [apps]
  resources: [deployments, replicasets]
  verbs: [get]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list]
