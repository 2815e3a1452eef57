{{- if .Values.shared.install }}
{{- if .Values.rbac.create }}
{{- /* "helm lint --strict" wants a name for every document, also for a List. */}}
{{ .Files.Get "generated/rbac/dependencies.yaml" | replace "kind: List" "kind: List\nmetadata: {name: deleted-last}" }}
---
{{ .Files.Get "generated/rbac/users.yaml" }}
{{- end }}
---
{{ .Files.Get "generated/policy/dependency-annotation.yaml" }}
---
{{ .Files.Get "generated/policy/requester.yaml" }}
---
{{ .Files.Get "generated/policy/revision-author.yaml" }}
---
{{ regexReplaceAllLiteral "\\{'horizontalpodautoscaler'[^}]*\\}" (.Files.Get "generated/policy/template-author.yaml") (include "rollcall.allowed" .) }}
{{- end }}
{{- if dig "move" "restricted" false .Values.AsMap }}
{{- if not .Values.shared.install }}
{{- fail "move.restricted needs shared.install; set it on the installation that has the shared objects" }}
{{- end }}
---
{{ .Files.Get "generated/policy/optional/move-requester.yaml" }}
{{- end }}
