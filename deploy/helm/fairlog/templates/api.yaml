{{- if .Values.api.enabled }}
{{- $api := .Values.api }}
{{- $identity := required "set api.identitySecret to a Secret with the key identity.yaml, or api.enabled to false" $api.identitySecret }}
{{- $args := list "api" "--host" (include "fairlog.anyHost" .) "--port" "8470" "--identity" "/etc/fairlog/identity/identity.yaml" }}
{{- $files := dict "identity" (dict "name" $identity "keys" (list "identity.yaml")) }}
{{- if $api.oidcCaSecret }}
{{- $args = concat $args (list "--oidc-ca" "/etc/fairlog/oidc-ca/ca.crt") }}
{{- $_ := set $files "oidc-ca" (dict "name" $api.oidcCaSecret "keys" (list "ca.crt")) }}
{{- end }}
{{- if $api.tlsSecret }}
{{- $args = concat $args (list "--tls-cert" "/etc/fairlog/tls/tls.crt" "--tls-key" "/etc/fairlog/tls/tls.key") }}
{{- $_ := set $files "tls" (dict "name" $api.tlsSecret "keys" (list "tls.crt" "tls.key")) }}
{{- end }}
{{- /* Once it has reached Kafka and Redis it stays in the Service: without one of them it still answers much. */}}
{{- $probes := dict "startup" "/readyz" "liveness" "/healthz" "readiness" "/healthz" }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $api.tlsSecret) }}
{{- include "fairlog.deployment" (dict
  "root" . "component" "api" "args" $args "port" 8470 "usesRedis" true
  "secretFiles" $files "probes" $probes "scheme" $scheme "drainSeconds" 5
) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "fairlog.name" . }}-api
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "fairlog.labels" . | nindent 4 }}
  {{- with $api.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $api.service.type }}
  selector:
    {{- include "fairlog.selector" . | nindent 4 }}
    app.kubernetes.io/component: api
  ports:
    - {name: {{ lower $scheme }}, port: {{ int $api.service.port }}, targetPort: http}
{{- end }}
