{{- define "rollcall.name" -}}
{{- contains "rollcall" .Release.Name | ternary .Release.Name (printf "%s-rollcall" .Release.Name) -}}
{{- end }}

{{/* With serviceAccount.create=false, the default name is the one that temporal-worker-controller uses. */}}
{{- define "rollcall.account" -}}
{{- .Values.serviceAccount.name | default (ternary (include "rollcall.name" .) (printf "%s-service-account" .Release.Name) .Values.serviceAccount.create) -}}
{{- end }}

{{- define "rollcall.selector" -}}
app.kubernetes.io/name: rollcall
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "rollcall.metadata" -}}
name: {{ include "rollcall.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "rollcall.selector" . | nindent 2 }}
{{- end }}

{{/* Renders a map with all values as strings, even if they were written as numbers or booleans. */}}
{{- define "rollcall.text" -}}
{{- range $key, $value := . }}
{{ $key | quote }}: {{ $value | toString | quote }}
{{- end }}
{{- end }}

{{- define "rollcall.image" -}}
{{- with .Values.image }}
{{- if regexMatch "(^|/)temporal-worker-controller([:@]|$)" .repository }}
{{- fail (printf "image.repository is %s, which is temporal-worker-controller and not Rollcall. Set image.repository and image.tag to the image that you built." .repository) }}
{{- end }}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ kindIs "float64" .tag | ternary (int64 .tag) .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* The kinds that a WorkerResourceTemplate may create, as a JSON map from each kind in lower case to its resources.
An entry's kinds and resources are independent lists. A kind's resource is its plural. If the entry has no such
resource, a template's author needs the right to create each resource that is the plural of no kind. */}}
{{- define "rollcall.allowed" -}}
{{- $allowed := dict }}
{{- range $entry := .Values.workerResourceTemplate.allowedResources }}
{{- $own := dict }}
{{- $others := $entry.resources }}
{{- range $kind := $entry.kinds }}
{{- $kind = lower $kind }}
{{- range list (print $kind "s") (print $kind "es") (print (trimSuffix "y" $kind) "ies") $kind }}
{{- if has . $entry.resources }}
{{- $_ := set $own $kind (list .) }}
{{- $others = without $others . }}
{{- end }}
{{- end }}
{{- end }}
{{- range $kind := $entry.kinds }}
{{- $resources := get $own (lower $kind) | default $others | default $entry.resources }}
{{- $_ := set $allowed (lower $kind) (concat (get $allowed (lower $kind) | default list) $resources | uniq) }}
{{- end }}
{{- end }}
{{- toJson $allowed }}
{{- end }}

{{/* The port of /metrics, or nothing if it is turned off. */}}
{{- define "rollcall.metricsPort" -}}
{{- $metrics := .Values.metrics | default dict }}
{{- if or (dig "enabled" true $metrics) .Values.monitoring.serviceMonitor.enabled }}
{{- $metrics.port | default 8080 | int }}
{{- end }}
{{- end }}

{{/* Renders a role and its binding, cluster-wide or in .namespace. With .shared, only binds that ClusterRole. */}}
{{- define "rollcall.grant" -}}
{{- $kind := .namespace | empty | ternary "ClusterRole" "Role" }}
{{- $name := printf "%s:%s:%s" .root.Release.Namespace .root.Release.Name .name }}
{{- if not .shared }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name | quote }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
rules:
{{ toYaml .rules }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name | quote }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .shared | empty | ternary $kind "ClusterRole" }}
  name: {{ .shared | default $name | quote }}
subjects:
- kind: ServiceAccount
  name: {{ include "rollcall.account" .root | quote }}
  namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
