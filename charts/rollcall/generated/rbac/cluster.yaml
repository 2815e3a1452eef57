# What the controller reads outside the namespaces that it serves.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-cluster
rules:
# To see that they are ours, and new enough.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
  - clusterconnections.temporal.io
  - connections.temporal.io
  - workerdeployments.temporal.io
  - workerresourcetemplates.temporal.io
  verbs: [get]
# The UID of our own is part of our identity, and one that is being deleted lets its workers go.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
# To see whether temporal-worker-controller still runs.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [98e39f52.temporal.io]
  verbs: [list]
# Any tenant can create that Lease, so this asks where its holder may act.
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
