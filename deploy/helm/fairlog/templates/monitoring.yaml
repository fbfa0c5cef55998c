{{- $name := include "fairlog.name" . }}
{{- $labels := merge (include "fairlog.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "fairlog.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      {{- if .Values.api.tlsSecret }}
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_container_name], regex: api, targetLabel: __scheme__, replacement: https}
      tlsConfig: {insecureSkipVerify: true}  # the certificate names no pod, and a scrape sends no secret
      {{- end }}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (dict "grafana_dashboard" "1") $labels | toYaml | nindent 4 }}
data:
  fairlog.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
