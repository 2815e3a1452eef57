# An application's chart.
apiVersion: v2
name: orders
version: 1.0.0
