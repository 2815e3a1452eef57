apiVersion: temporal.io/v1alpha1
kind: WorkerDeployment
metadata:
  name: orders
spec:
  replicas: 2
  workerOptions:
    connectionRef:
      name: temporal
    temporalNamespace: default
  rollout:
    strategy: Progressive
    gate:
      workflowType: SmokeTest
    analysis: {}
    steps:
    - rampPercentage: 25
      pauseDuration: 30s
  sunset:
    # Short, so that one can watch. The defaults are 1h and 24h.
    scaledownDelay: 2s
    deleteDelay: 3s
  template:
    spec:
      containers:
      - name: worker
        image: example.test/orders:v1
        env:
        - name: TASK_QUEUES
          value: orders
