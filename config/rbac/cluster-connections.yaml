# Without this role, a WorkerDeployment that uses a ClusterConnection reports ClusterConnectionUnsupported, and
# ClusterNotifiers send nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-cluster-connections
rules:
- apiGroups: [temporal.io]
  resources: [clusterconnections]
  verbs: [get, list, watch, patch]
- apiGroups: [rollcall.dev]
  resources: [clusternotifiers]
  verbs: [get, list, watch]
- apiGroups: [rollcall.dev]
  resources: [clusternotifiers/status]
  verbs: [patch]
