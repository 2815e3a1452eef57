# Roles for users. They add Rollcall's kinds to the built-in roles view, edit and admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [temporal.io]
  resources: [workerdeployments, connections, clusterconnections, workerresourcetemplates]
  verbs: [get, list, watch]
- apiGroups: [rollcall.dev]
  resources: [controllerstatuses, checkproviders, notifiers]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [temporal.io]
  resources: [workerdeployments, connections, workerresourcetemplates]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- apiGroups: [rollcall.dev]
  resources: [checkproviders, notifiers]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
