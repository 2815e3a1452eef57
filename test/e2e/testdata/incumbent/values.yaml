# A values file as the incumbent's users have it, with keys that mean nothing to us.
image:
  repository: temporalio/temporal-worker-controller
  tag: v1.8.1
  pullPolicy: IfNotPresent
  pullSecrets: []
replicas: 2
resources:
  limits: {cpu: 500m, memory: 256Mi}
nodeSelector: {}
tolerations:
- {key: dedicated, operator: Exists}
affinity: {}
podAnnotations: {prometheus.io/scrape: true}
podLabels: {team: platform}
priorityClassName: ""
serviceAccount:
  create: true
  name:
rbac:
  create: true
  restrictWatchNamespaces: []
workerResourceTemplate:
  allowedResources:
  - {kinds: [HorizontalPodAutoscaler], apiGroups: [autoscaling], resources: [horizontalpodautoscalers]}
  - {kinds: [PodDisruptionBudget], apiGroups: [policy], resources: [poddisruptionbudgets]}
certmanager: {enabled: true, install: false}
webhook: {enabled: true}
authProxy: {enabled: true}
namespace: {create: true}
metrics: {enabled: true, disableAuth: false}
securityContext:
  seccompProfile: {enabled: false}
