{{/*
One service. Takes `root`, `component` (its key in the values), `args` and `port`, and perhaps:
`usesRedis`, `secretFiles`, `probes` (paths), `scheme`, `drainSeconds`, `isOffline` (it needs no Kafka) and `isBridge`.
*/}}
{{- define "fairlog.deployment" -}}
{{- $root := .root }}
{{- $own := get $root.Values .component }}
{{- $name := printf "%s-%s" (include "fairlog.name" $root) .component }}
{{- $selector := printf "%s\napp.kubernetes.io/component: %s" (include "fairlog.selector" $root) .component }}
{{- $labels := printf "%s\napp.kubernetes.io/component: %s" (include "fairlog.labels" $root) .component }}
{{- $kafka := mergeOverwrite (deepCopy $root.Values.kafka) ($own.kafka | default dict) }}
{{- $hasArchive := and (not .isBridge) (not (empty $root.Values.archive.location)) }}
{{- $archive := mergeOverwrite (deepCopy $root.Values.archive) (dict "credentialsSecret" ($own.credentialsSecret | default $root.Values.archive.credentialsSecret)) }}
{{- $servers := dict "kafka" $kafka "archive" (ternary $archive dict $hasArchive) "redis" (ternary $root.Values.redis dict (.usesRedis | default false)) }}
{{- $files := merge (ternary dict (include "fairlog.secretFiles" $servers | fromYaml) (.isOffline | default false)) (.secretFiles | default dict) }}
{{- $probes := .probes | default (dict "startup" "/healthz" "liveness" "/healthz" "readiness" "/readyz") }}
{{- $scheme := .scheme | default "HTTP" }}
{{- $image := $root.Values.image }}
{{- $repository := required "set image.repository to where you pushed the image of deploy/Dockerfile" $image.repository -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote $root.Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  {{- if .isBridge }}
  replicas: 1
  strategy: {type: Recreate}
  {{- else }}
  replicas: {{ int $own.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- end }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      {{- with $own.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- if .isBridge }}
      serviceAccountName: {{ $name }}
      {{- end }}
      automountServiceAccountToken: {{ .isBridge | default false }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        {{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
        {{- merge $restricted ($root.Values.podSecurityContext | default dict) | toYaml | nindent 8 }}
      {{- with $image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with pick $own "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
      containers:
        - name: {{ .component }}
          image: {{ printf "%s:%s" $repository ($image.tag | default $root.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $image.pullPolicy }}
          args: {{ concat .args ($own.extraArgs | default list) | toJson }}
          env:
            {{- if not .isOffline }}
            {{- include "fairlog.env" $servers | nindent 12 }}
            {{- end }}
            {{- with $own.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ .port }}}
          startupProbe:
            httpGet: {path: {{ $probes.startup }}, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          # One long decision or snapshot keeps a healthy service from answering, so it gets five minutes.
          livenessProbe:
            httpGet: {path: {{ $probes.liveness }}, port: http, scheme: {{ $scheme }}}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 15
          readinessProbe:
            httpGet: {path: {{ $probes.readiness }}, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- with .drainSeconds }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ . }}}
          {{- end }}
          resources: {{- toYaml $own.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- with $files }}
          volumeMounts:
            {{- range $folder, $_ := . }}
            - {name: {{ $folder }}, mountPath: /etc/fairlog/{{ $folder }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $folder, $secret := . }}
        - name: {{ $folder }}
          secret:
            secretName: {{ quote $secret.name }}
            items:
              {{- range $secret.keys }}
              - {key: {{ . }}, path: {{ . }}}
              {{- end }}
        {{- end }}
          {{- end }}
{{- if gt (int $own.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ quote $root.Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow  # or an outage of Kafka would block every drain
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
{{- end }}
