{{/* The keys that this chart does not know, as a JSON list, unless their value is empty. A key of a section is written as section.key. */}}
{{- define "rollcall.unknownValues" -}}
{{- $sections := dict
  "image" (list "repository" "tag" "digest" "pullPolicy" "pullSecrets")
  "serviceAccount" (list "create" "name" "annotations")
  "rbac" (list "create" "restrictWatchNamespaces" "createEndUserRoles")
  "workerResourceTemplate" (list "allowedResources" "hpaMatchLabelsStripTemporalPrefix")
  "metrics" (list "enabled" "port" "disableAuth")
  "prometheus" (list "enabled" "labels")
  "namespace" (list "create")
  "securityContext" (list "seccompProfile")
  "defaultPodAntiAffinity" (list "enabled") }}
{{- $known := list "replicas" "resources" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints"
  "podAnnotations" "podLabels" "podSecurityContext" "containerSecurityContext" "priorityClassName" "priority"
  "terminationGracePeriodSeconds" "extraArgs" "extraEnv" "extraVolumes" "extraVolumeMounts" "managerIdentity"
  "clusterOperator" "credentials" "allowOutbound" "move" "crds" "shared" "monitoring" "global" }}
{{- $unknown := dict }}
{{- range $key, $value := .Values }}
{{- if hasKey $sections $key }}
{{- range $inner, $innerValue := kindIs "map" $value | ternary $value dict }}
{{- if and (or $innerValue (kindIs "bool" $innerValue)) (not (has $inner (get $sections $key))) }}
{{- $_ := set $unknown (print $key "." $inner) true }}
{{- end }}
{{- end }}
{{- else if and $value (not (has $key $known)) }}
{{- $_ := set $unknown $key true }}
{{- end }}
{{- end }}
{{- keys $unknown | sortAlpha | toJson }}
{{- end }}

{{/* Fails for an unknown key that is meant to change the controller's objects: one inside a section, or one whose name
is usual for such a setting. Other keys, such as those for a webhook or for YAML anchors, mean nothing here. */}}
{{- define "rollcall.checkValues" -}}
{{- $usual := list "extraContainers" "extraInitContainers" "initContainers" "sidecars" "extraObjects" "extraManifests"
  "volumes" "volumeMounts" "hostNetwork" "hostAliases" "dnsConfig" "dnsPolicy" "imagePullSecrets" "replicaCount"
  "nameOverride" "fullnameOverride" "networkPolicy" "serviceMonitor" "podDisruptionBudget" "runtimeClassName"
  "schedulerName" "livenessProbe" "readinessProbe" }}
{{- $lost := list }}
{{- range include "rollcall.unknownValues" . | fromJsonArray }}
{{- if or (contains "." .) (has . $usual) }}
{{- $lost = append $lost . }}
{{- end }}
{{- end }}
{{- with $lost }}
{{- fail (printf "This chart does not have these values, so they would have no effect: %s. Remove them. \"helm show values\" lists the values that exist." (join ", " .)) }}
{{- end }}
{{- end }}
