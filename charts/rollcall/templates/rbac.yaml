{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "rollcall.account" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- include "rollcall.text" . | nindent 4 }}
  {{- end }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $rules := dict }}
{{- range list "controller" "home" "cluster" "cluster-connections" "cluster-operator" "copies" }}
{{- $_ := set $rules . ($.Files.Get (printf "generated/rbac/%s.yaml" .) | fromYaml).rules }}
{{- end }}

{{- $served := $rules.controller }}
{{- range .Values.workerResourceTemplate.allowedResources }}
{{- $served = append $served (dict "apiGroups" .apiGroups "resources" .resources "verbs" (first $rules.copies).verbs) }}
{{- end }}
{{- $namespaces := .Values.rbac.restrictWatchNamespaces | default list | uniq }}
{{- range $namespaces | default (list "") }}
{{- include "rollcall.grant" (dict "root" $ "name" "controller" "namespace" . "rules" $served) }}
{{- include "rollcall.grant" (dict "root" $ "name" "dependencies" "namespace" . "shared" "rollcall-dependencies") }}
{{- end }}

{{- $cluster := $rules.cluster }}
{{- if not $namespaces }}
{{- $cluster = concat $cluster (get $rules "cluster-connections") }}
{{- end }}
{{- range $cluster }}
{{- if and $namespaces (has "namespaces" .resources) }}
{{- $_ := set . "resourceNames" (append $namespaces $.Release.Namespace | uniq) }}
{{- end }}
{{- end }}
{{- if .Values.clusterOperator }}
{{- range get $rules "cluster-operator" }}
{{- $cluster = append $cluster (has "create" .verbs | ternary . (merge (dict "resourceNames" (list $.Values.clusterOperator)) .)) }}
{{- end }}
{{- end }}
{{- include "rollcall.grant" (dict "root" $ "name" "cluster" "rules" $cluster) }}
{{- include "rollcall.grant" (dict "root" $ "name" "home" "namespace" .Release.Namespace "rules" $rules.home) }}
{{- end }}
