{{- /* On an upgrade, Helm deletes every object that the previous chart had and this chart lacks. The chart of
temporal-worker-controller can also install a Namespace and cert-manager. This file keeps them from being deleted. */}}
{{- $create := dig "namespace" "create" false .Values.AsMap }}
{{- /* Skip the lookup if rbac.create is false: such an installer may also lack permission to read Namespaces. */}}
{{- if and .Release.IsUpgrade .Values.rbac.create }}
{{- $owner := dig "metadata" "annotations" dict (lookup "v1" "Namespace" "" .Release.Name) }}
{{- $create = and (eq (get $owner "meta.helm.sh/release-name") .Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") .Release.Namespace) }}
{{- end }}
{{- if $create }}
{{- /* That chart names the Namespace after the release, regardless of the release's own namespace. */}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Release.Name | quote }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{- if dig "install" false (.Values.certmanager | default dict) }}
{{- $advice := "If anything else uses cert-manager, first make it a release of its own. Then set certmanager.install=false." }}
{{- $deployments := lookup "apps/v1" "Deployment" .Release.Namespace "" }}
{{- /* A lookup gives nothing under "helm template", which is how Argo CD renders a chart. */}}
{{- if not $deployments }}
{{- fail (print "certmanager.install is true, but this chart does not install cert-manager, so a sync would remove it. " $advice) }}
{{- end }}
{{- range $deployments.items }}
{{- if and (contains "cert-manager" .metadata.name) (eq (dig "annotations" "meta.helm.sh/release-name" "" .metadata) $.Release.Name) }}
{{- fail (print "This release also installed cert-manager, which the upgrade would remove. " $advice) }}
{{- end }}
{{- end }}
{{- end }}
