# What the controller needs in its own namespace. Bind it with a RoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-home
rules:
# For leader election, and for the Lease that shows that the ControllerStatus is up to date.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update, patch]
# For the ControllerStatus, which also reports the rollout of the controller's own Deployment.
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
# The key for hashes of Secrets, which is created when the policy Restart is first used. RBAC cannot limit "create" to
# one name.
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [rollcall-hash-key]
  verbs: [get]
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
