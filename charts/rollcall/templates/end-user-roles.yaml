{{- /* temporal-worker-controller's chart has these roles, and bindings to them must keep working. */}}
{{- if and .Values.rbac.create (dig "createEndUserRoles" true .Values.rbac) }}
{{- $verbs := dict "viewer" (list "get" "list" "watch") "editor" (list "get" "list" "watch" "create" "update" "patch" "delete") }}
{{- range $kind := list "workerdeployment" "connection" "clusterconnection" "workerresourcetemplate" "temporalworkerdeployment" "temporalconnection" }}
{{- range $role, $roleVerbs := $verbs }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s-%s-%s-%s-role" $.Release.Name $.Release.Namespace $kind $role | quote }}
rules:
- {apiGroups: [temporal.io], resources: [{{ $kind }}s], verbs: [{{ join ", " $roleVerbs }}]}
- {apiGroups: [temporal.io], resources: [{{ $kind }}s/status], verbs: [get]}
{{- end }}
{{- end }}
{{- end }}
