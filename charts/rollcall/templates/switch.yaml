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
{{- end }}

{{- if and .Release.IsUpgrade (dig "certmanager" "install" false .Values.AsMap) }}
{{- range (lookup "apps/v1" "Deployment" .Release.Namespace "").items }}
{{- if and (contains "cert-manager" .metadata.name) (eq (dig "annotations" "meta.helm.sh/release-name" "" .metadata) $.Release.Name) }}
{{- fail "This release also installed cert-manager, which the upgrade would remove. If anything else uses it, first make it a release of its own. Then set certmanager.install=false." }}
{{- end }}
{{- end }}
{{- end }}
