# Without this, an object that names a ClusterConnection is ClusterConnectionUnsupported.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-cluster-connections
rules:
- apiGroups: [temporal.io]
  resources: [clusterconnections]
  verbs: [get, list, watch, patch]
