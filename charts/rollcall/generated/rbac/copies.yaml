# The kinds that a WorkerResourceTemplate can copy. ALLOWED_KINDS says which of them it may.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-copies
rules:
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: &copy [get, list, watch, create, patch, delete]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: *copy
- apiGroups: [autoscaling.k8s.io]
  resources: [verticalpodautoscalers]
  verbs: *copy
- apiGroups: [keda.sh]
  resources: [scaledobjects]
  verbs: *copy
