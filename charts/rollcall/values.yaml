image:
  # No image is published. Build one with "make push", and name it here.
  repository: rollcall
  # The default is the chart's appVersion. A digest, such as sha256:..., takes its place.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# One leads. The others wait with their caches full.
replicas: 2
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
nodeSelector: {}
tolerations: []
# The default prefers a different node for each replica.
affinity: {}
podAnnotations: {}
podLabels: {}
# Added to what the restricted Pod Security profile asks for.
podSecurityContext: {}
priorityClassName: ""
# Further flags and variables of "rollcall controller".
extraArgs: []
extraEnv: []

# Who we are to Temporal. The default is RELEASE/NAMESPACE/UID-OF-THE-NAMESPACE.
managerIdentity: ""
# The name of an OpenShift ClusterOperator that mirrors the controller's own status.
clusterOperator: ""

serviceAccount:
  create: true
  # With create: false, the default is RELEASE-service-account.
  name: ""
  annotations: {}

rbac:
  create: true
  # Serve only these namespaces, with rights only in them. ClusterConnections are then not served.
  restrictWatchNamespaces: []

workerResourceTemplate:
  # What a template may copy. In each entry, give one resource for each kind, in the same order.
  allowedResources:
  - kinds: [HorizontalPodAutoscaler]
    apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
  hpaMatchLabelsStripTemporalPrefix: false

# A cluster has one copy of these, so a second installation turns both off.
crds:
  # They are upgraded with the chart, and stay when it is removed.
  install: true
shared:
  # The admission policies, the view and edit roles, and the role that gathers the dependencies' kinds.
  install: true

monitoring:
  # The first two need the Prometheus Operator's CRDs.
  serviceMonitor: {enabled: false, labels: {}}
  alerts: {enabled: false, labels: {}}
  # A ConfigMap for Grafana's sidecar.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}
