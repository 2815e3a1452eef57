{{- include "rollcall.checkValues" . }}
{{- $metricsPort := include "rollcall.metricsPort" . }}
{{- $probePort := eq $metricsPort "8081" | ternary 8082 8081 -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "rollcall.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "rollcall.text" (merge (include "rollcall.selector" . | fromYaml) (.Values.podLabels | default dict)) | trim | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- include "rollcall.text" . | trim | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "rollcall.account" . | quote }}
      securityContext:
        {{- merge (dict "runAsNonRoot" true) (.Values.podSecurityContext | default dict) (dict "seccompProfile" (dict "type" "RuntimeDefault")) | toYaml | nindent 8 }}
      containers:
      - name: controller
        image: {{ include "rollcall.image" . | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - controller
        - --leader-elect
        - --metrics-bind-address={{ with $metricsPort }}:{{ . }}{{ else }}0{{ end }}
        - --health-probe-bind-address=:{{ $probePort }}
        {{- with .Values.rbac.restrictWatchNamespaces }}
        - --watch-namespaces={{ join "," . }}
        {{- end }}
        {{- with .Values.managerIdentity }}
        - {{ printf "--manager-identity=%s" . | quote }}
        {{- end }}
        {{- with .Values.clusterOperator }}
        - {{ printf "--cluster-operator=%s" . | quote }}
        {{- end }}
        {{- if .Values.workerResourceTemplate.hpaMatchLabelsStripTemporalPrefix }}
        - --wrt-hpa-match-labels-strip-temporal-prefix
        {{- end }}
        {{- /* After "helm upgrade --reuse-values" from an earlier release, there is no value "move". */}}
        {{- if not (dig "move" "enabled" true .Values.AsMap) }}
        - --disable-move
        {{- end }}
        {{- if dig "move" "allowReset" false .Values.AsMap }}
        - --allow-reset
        {{- end }}
        {{- range .Values.allowOutbound }}
        - {{ printf "--allow-outbound=%s" . | quote }}
        {{- end }}
        {{- range .Values.credentials }}
        - {{ printf "--credential=%s" (toJson .) | quote }}
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - name: CONTROLLER_IDENTITY
          value: {{ printf "%s/%s" .Release.Name .Release.Namespace | quote }}
        - name: ALLOWED_KINDS
          # A single comma allows no kinds. An empty value would select the default list.
          {{- $kinds := list }}
          {{- range .Values.workerResourceTemplate.allowedResources }}
          {{- $kinds = concat $kinds .kinds }}
          {{- end }}
          value: {{ $kinds | uniq | sortAlpha | join "," | default "," | quote }}
        - name: POD_NAMESPACE
          valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
        - name: POD_NAME
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        {{- with .Values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        {{- with $metricsPort }}
        - {name: metrics, containerPort: {{ . }}}
        {{- end }}
        - {name: probes, containerPort: {{ $probePort }}}
        livenessProbe:
          httpGet: {path: /healthz, port: probes}
          periodSeconds: 20
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: probes}
          periodSeconds: 5
        resources:
          {{- .Values.resources | default dict | toYaml | nindent 10 }}
        securityContext:
          {{- $security := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
          {{- mergeOverwrite $security (.Values.containerSecurityContext | default dict) | toYaml | nindent 10 }}
        {{- with .Values.extraVolumeMounts }}
        volumeMounts:
          {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.extraVolumes }}
      volumes:
        {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
      {{- range . }}
      - {{ kindIs "string" . | ternary (dict "name" .) . | toJson }}
      {{- end }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.priority }}
      priority: {{ int . }}
      {{- end }}
      {{- if not (has .Values.terminationGracePeriodSeconds (list nil "")) }}
      terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- include "rollcall.text" . | trim | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- $spread := .Values.defaultPodAntiAffinity }}
      {{- if kindIs "map" $spread }}
      {{- $spread = $spread.enabled }}
      {{- end }}
      {{- if .Values.affinity }}
      affinity:
        {{- toYaml .Values.affinity | nindent 8 }}
      {{- else if ne (toString $spread) "false" }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "rollcall.selector" . | nindent 18 }}
      {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "rollcall.selector" . | nindent 6 }}
{{- end }}
{{- with .Values.clusterOperator }}
---
# The chart creates this object so that uninstalling removes it. The controller writes its status.
apiVersion: config.openshift.io/v1
kind: ClusterOperator
metadata:
  name: {{ quote . }}
spec: {}
{{- end }}
