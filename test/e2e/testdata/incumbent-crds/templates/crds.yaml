{{- range list "WorkerDeployment" "Connection" "WorkerResourceTemplate" "TemporalWorkerDeployment" "TemporalConnection" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ lower . }}s.temporal.io
spec:
  group: temporal.io
  scope: Namespaced
  names: {kind: {{ . }}, plural: {{ lower . }}s}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
{{- end }}
