apiVersion: temporal.io/v1alpha1
kind: Connection
metadata:
  name: temporal
spec:
  hostPort: temporal-frontend.temporal:7233
