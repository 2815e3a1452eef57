# Without this role, a WorkerDeployment that uses a ClusterConnection reports ClusterConnectionUnsupported.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-cluster-connections
rules:
- apiGroups: [temporal.io]
  resources: [clusterconnections]
  verbs: [get, list, watch, patch]
