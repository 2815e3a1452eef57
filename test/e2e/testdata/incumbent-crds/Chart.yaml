# Stands for the incumbent's chart of CRDs. It has their names, and no schema.
apiVersion: v2
name: incumbent-crds
version: 1.0.0
