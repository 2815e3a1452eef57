# Bind this only together with --cluster-operator.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-cluster-operator
rules:
- apiGroups: [config.openshift.io]
  resources: [clusteroperators]
  verbs: [get, create]
- apiGroups: [config.openshift.io]
  resources: [clusteroperators/status]
  verbs: [update]
