{{- if .Values.shared.install }}
{{- if .Values.rbac.create }}
{{ .Files.Get "generated/rbac/dependencies.yaml" }}
---
{{ .Files.Get "generated/rbac/users.yaml" }}
{{- end }}
---
{{ .Files.Get "generated/policy/dependency-annotation.yaml" }}
---
{{ .Files.Get "generated/policy/revision-author.yaml" }}
---
{{ regexReplaceAllLiteral "\\{'HorizontalPodAutoscaler'[^}]*\\}" (.Files.Get "generated/policy/template-author.yaml") (include "rollcall.allowed" .) }}
{{- end }}
