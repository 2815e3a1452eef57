# Stands for the incumbent's chart, with a pod that does nothing. The test holds its Lease for it.
apiVersion: v2
name: incumbent
version: 1.0.0
