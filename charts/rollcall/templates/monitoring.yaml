{{- $port := include "rollcall.metricsPort" . }}
{{- if $port }}
apiVersion: v1
kind: Service
metadata:
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "rollcall.selector" . | nindent 4 }}
  ports:
  - {name: metrics, port: {{ $port }}, targetPort: metrics}
{{- end }}
{{- /* prometheus is what temporal-worker-controller's chart calls monitoring.serviceMonitor. */}}
{{- $prometheus := .Values.prometheus | default dict }}
{{- with .Values.monitoring }}
{{- if and $port (or .serviceMonitor.enabled $prometheus.enabled) }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "rollcall.metadata" $ | nindent 2 }}
    {{- include "rollcall.text" (merge dict (.serviceMonitor.labels | default dict) ($prometheus.labels | default dict)) | indent 4 }}
spec:
  # The alerts select the controller by job="rollcall".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "rollcall.selector" $ | nindent 6 }}
  endpoints:
  - port: metrics
    # Keep the namespace label of each metric: it names the WorkerDeployment's namespace, not the controller's.
    honorLabels: true
{{- end }}
{{- if .alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "rollcall.metadata" $ | nindent 2 }}
    {{- include "rollcall.text" .alerts.labels | indent 4 }}
spec:
  {{- $.Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rollcall.metadata" $ | nindent 2 }}
    {{- include "rollcall.text" .dashboard.labels | indent 4 }}
data:
  rollcall.json: {{ $.Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
{{- end }}
