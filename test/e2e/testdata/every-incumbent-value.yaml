# Every key of temporal-worker-controller's chart, each with a value that is not the default.
image: {repository: example.test/rollcall, tag: v1, pullPolicy: Always, pullSecrets: [{name: registry}]}
replicas: 3
resources: {limits: {memory: 600Mi}}
nodeSelector: {pool: system}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]
defaultPodAntiAffinity: false
topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]
podAnnotations: {scrape: true}
podLabels: {team: platform}
priorityClassName: high
priority: 1000
terminationGracePeriodSeconds: 10
containerSecurityContext: {runAsUser: 1234, readOnlyRootFilesystem: false}
extraEnv: [{name: SSL_CERT_FILE, value: /trust/ca.pem}]
extraVolumes: [{name: trust, configMap: {name: company-roots}}]
extraVolumeMounts: [{name: trust, mountPath: /trust, readOnly: true}]
serviceAccount: {create: true, name: controller, annotations: {eks.amazonaws.com/role-arn: example}}
rbac: {create: true, createEndUserRoles: true, restrictWatchNamespaces: [shop, billing]}
workerResourceTemplate:
  hpaMatchLabelsStripTemporalPrefix: true
  allowedResources:
  - kinds: [scaledobject, HorizontalPodAutoscaler]
    apiGroups: [autoscaling, keda.sh]
    resources: [horizontalpodautoscalers, scaledobjects, scaledjobs]
metrics: {enabled: true, port: 9090, disableAuth: true}
prometheus: {enabled: true, labels: {release: monitoring}}
namespace: {create: true}
# These mean nothing to Rollcall, which has no webhook and no proxy, and always sets a seccomp profile.
certmanager: {enabled: true, install: false}
webhook: {enabled: true}
authProxy: {enabled: true}
securityContext: {seccompProfile: {enabled: true}}
