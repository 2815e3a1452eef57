# What the controller reads outside the namespaces that it serves.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-cluster
rules:
# To check that the CRDs are Rollcall's, and new enough.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
  - clusterconnections.temporal.io
  - connections.temporal.io
  - workerdeployments.temporal.io
  - workerresourcetemplates.temporal.io
  verbs: [get]
# The UID of the controller's namespace is part of the manager identity. The controller also checks whether a
# WorkerDeployment's namespace is being deleted, so that its finalizer does not block that. A ClusterNotifier may
# select namespaces by their labels.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
# To see whether the names in steering requests are verified.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [rollcall-requester]
  verbs: [get]
# A ClusterCheckProvider is read by name, for each check.
- apiGroups: [rollcall.dev]
  resources: [clustercheckproviders]
  verbs: [get]
# To see whether temporal-worker-controller still runs.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [98e39f52.temporal.io]
  verbs: [list]
# Any tenant can create that Lease, so the controller checks in which namespaces its holder has permissions.
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
