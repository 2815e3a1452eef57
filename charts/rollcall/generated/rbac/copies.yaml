# The kinds that the controller can create from a WorkerResourceTemplate. ALLOWED_KINDS restricts them further.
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
