apiVersion: v1
kind: Service
metadata:
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "rollcall.selector" . | nindent 4 }}
  ports:
  - {name: metrics, port: 8080, targetPort: metrics}
{{- with .Values.monitoring }}
{{- if .serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "rollcall.metadata" $ | nindent 2 }}
    {{- include "rollcall.text" .serviceMonitor.labels | indent 4 }}
spec:
  # The alerts know the controller as the job "rollcall".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "rollcall.selector" $ | nindent 6 }}
  endpoints:
  - port: metrics
    # A metric's namespace is that of its WorkerDeployment, not of the controller.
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
