apiVersion: temporal.io/v1alpha1
kind: Connection
metadata:
  name: temporal
spec:
  hostPort: {{ .Values.temporal }}
---
apiVersion: temporal.io/v1alpha1
kind: WorkerDeployment
metadata:
  name: orders
spec:
  replicas: 1
  workerOptions:
    connectionRef: {name: temporal}
    temporalNamespace: default
  rollout:
    strategy: Progressive
    gate: {workflowType: SmokeTest}
    steps:
    - {rampPercentage: 25, pauseDuration: 30s}
  template:
    spec:
      containers:
      - name: worker
        image: example.test/orders:{{ .Values.tag }}
        env:
        - {name: TASK_QUEUES, value: {{ .Release.Namespace }}.orders}
