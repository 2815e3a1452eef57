apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-manager
spec:
  selector:
    matchLabels: {app: manager}
  template:
    metadata:
      labels: {app: manager}
    spec:
      containers:
      - name: manager
        image: example.test/temporal-worker-controller:v1-silent
        resources: {{ toJson .Values.resources }}
        env:
        - {name: CONTROLLER_IDENTITY, value: "{{ .Release.Name }}/{{ .Release.Namespace }}"}
