# Where Rollcall's kinds refer to other objects by name. Kustomize updates these fields when it renames an object.
nameReference:
- kind: ConfigMap
  version: v1
  fieldSpecs:
  - {group: temporal.io, kind: WorkerDeployment, path: spec/template/spec/containers/env/valueFrom/configMapKeyRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/template/spec/containers/envFrom/configMapRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/template/spec/initContainers/env/valueFrom/configMapKeyRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/template/spec/initContainers/envFrom/configMapRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/template/spec/volumes/configMap/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/template/spec/volumes/projected/sources/configMap/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/deployment/template/spec/containers/env/valueFrom/configMapKeyRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/deployment/template/spec/containers/envFrom/configMapRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/deployment/template/spec/initContainers/env/valueFrom/configMapKeyRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/deployment/template/spec/initContainers/envFrom/configMapRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/deployment/template/spec/volumes/configMap/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/deployment/template/spec/volumes/projected/sources/configMap/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerGroups/deployment/template/spec/containers/env/valueFrom/configMapKeyRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerGroups/deployment/template/spec/containers/envFrom/configMapRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerGroups/deployment/template/spec/initContainers/env/valueFrom/configMapKeyRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerGroups/deployment/template/spec/initContainers/envFrom/configMapRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerGroups/deployment/template/spec/volumes/configMap/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerGroups/deployment/template/spec/volumes/projected/sources/configMap/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/rollout/gate/inputFrom/configMapKeyRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/rollout/steps/gate/inputFrom/configMapKeyRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/configuration/name}
- kind: Secret
  version: v1
  fieldSpecs:
  - {group: temporal.io, kind: WorkerDeployment, path: spec/template/spec/containers/env/valueFrom/secretKeyRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/template/spec/containers/envFrom/secretRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/template/spec/initContainers/env/valueFrom/secretKeyRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/template/spec/initContainers/envFrom/secretRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/template/spec/volumes/secret/secretName}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/template/spec/volumes/projected/sources/secret/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/template/spec/imagePullSecrets/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/deployment/template/spec/containers/env/valueFrom/secretKeyRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/deployment/template/spec/containers/envFrom/secretRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/deployment/template/spec/initContainers/env/valueFrom/secretKeyRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/deployment/template/spec/initContainers/envFrom/secretRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/deployment/template/spec/volumes/secret/secretName}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/deployment/template/spec/volumes/projected/sources/secret/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/deployment/template/spec/imagePullSecrets/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerGroups/deployment/template/spec/containers/env/valueFrom/secretKeyRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerGroups/deployment/template/spec/containers/envFrom/secretRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerGroups/deployment/template/spec/initContainers/env/valueFrom/secretKeyRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerGroups/deployment/template/spec/initContainers/envFrom/secretRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerGroups/deployment/template/spec/volumes/secret/secretName}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerGroups/deployment/template/spec/volumes/projected/sources/secret/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerGroups/deployment/template/spec/imagePullSecrets/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/rollout/gate/inputFrom/secretKeyRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/rollout/steps/gate/inputFrom/secretKeyRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/configuration/name}
  - {group: temporal.io, kind: Connection, path: spec/mutualTLSSecretRef/name}
  - {group: temporal.io, kind: Connection, path: spec/apiKeySecretRef/name}
  - {group: temporal.io, kind: Connection, path: spec/tls/caCertSecretRef/name}
  - {group: temporal.io, kind: Connection, path: spec/workers/mutualTLSSecretRef/name}
  - {group: temporal.io, kind: Connection, path: spec/workers/apiKeySecretRef/name}
  - {group: temporal.io, kind: Connection, path: spec/workers/tls/caCertSecretRef/name}
  - {group: temporal.io, kind: ClusterConnection, path: spec/mutualTLSSecretRef/name}
  - {group: temporal.io, kind: ClusterConnection, path: spec/apiKeySecretRef/name}
  - {group: temporal.io, kind: ClusterConnection, path: spec/tls/caCertSecretRef/name}
  - {group: temporal.io, kind: ClusterConnection, path: spec/workers/mutualTLSSecretRef/name}
  - {group: temporal.io, kind: ClusterConnection, path: spec/workers/apiKeySecretRef/name}
  - {group: temporal.io, kind: ClusterConnection, path: spec/workers/tls/caCertSecretRef/name}
  - {group: rollcall.dev, kind: CheckProvider, path: spec/secretRef/name}
  - {group: rollcall.dev, kind: Notifier, path: spec/secretRef/name}
- kind: ServiceAccount
  version: v1
  fieldSpecs:
  - {group: temporal.io, kind: WorkerDeployment, path: spec/template/spec/serviceAccountName}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/deployment/template/spec/serviceAccountName}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerGroups/deployment/template/spec/serviceAccountName}
- kind: PersistentVolumeClaim
  version: v1
  fieldSpecs:
  - {group: temporal.io, kind: WorkerDeployment, path: spec/template/spec/volumes/persistentVolumeClaim/claimName}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/deployment/template/spec/volumes/persistentVolumeClaim/claimName}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerGroups/deployment/template/spec/volumes/persistentVolumeClaim/claimName}
- kind: PriorityClass
  group: scheduling.k8s.io
  fieldSpecs:
  - {group: temporal.io, kind: WorkerDeployment, path: spec/template/spec/priorityClassName}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/deployment/template/spec/priorityClassName}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerGroups/deployment/template/spec/priorityClassName}
- kind: Connection
  group: temporal.io
  fieldSpecs:
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerOptions/connectionRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerOptions/connectionRef/objectRef/name}
- kind: ClusterConnection
  group: temporal.io
  fieldSpecs:
  - {group: temporal.io, kind: WorkerDeployment, path: spec/workerOptions/connectionRef/objectRef/name}
- kind: WorkerDeployment
  group: temporal.io
  fieldSpecs:
  - {group: temporal.io, kind: WorkerResourceTemplate, path: spec/workerDeploymentRef/name}
  - {group: temporal.io, kind: WorkerResourceTemplate, path: spec/temporalWorkerDeploymentRef/name}
  - {group: temporal.io, kind: WorkerDeployment, path: spec/dependsOn/name}
- kind: Job
  group: batch
  fieldSpecs:
  - {group: temporal.io, kind: WorkerDeployment, path: spec/dependsOn/name}
- kind: CheckProvider
  group: rollcall.dev
  fieldSpecs:
  - {group: temporal.io, kind: WorkerDeployment, path: spec/rollout/analysis/checks/providerRef/name}
- kind: ClusterCheckProvider
  group: rollcall.dev
  fieldSpecs:
  - {group: temporal.io, kind: WorkerDeployment, path: spec/rollout/analysis/checks/providerRef/name}
