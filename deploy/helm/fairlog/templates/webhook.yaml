{{- /*
Where the cluster serves no MutatingAdmissionPolicy, this makes the same changes. The validating policies check the
result, so while it is away a request is refused with what to add, and nothing gets past the queue.
*/}}
{{- if include "fairlog.servesWebhook" . }}
{{- $name := printf "%s-webhook" (include "fairlog.name" .) }}
{{- $secret := .Values.webhook.tlsSecret | default $name }}
{{- $authority := .Values.webhook.caBundle }}
{{- $root := . }}
{{- if not .Values.webhook.tlsSecret }}
{{- $files := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $files }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $ca := genCA "fairlog-webhook-authority" 3650 }}
{{- $leaf := genSignedCert "fairlog-webhook" nil (list $host) 3650 $ca }}
{{- $files = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
{{- $authority = get $files "ca.crt" }}
{{- $values := mergeOverwrite (deepCopy .Values) (dict "webhook" (dict "podAnnotations" (dict "checksum/authority" (sha256sum $authority)))) }}
{{- $root = dict "Values" $values "Release" .Release "Chart" .Chart }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "fairlog.labels" . | nindent 4 }}
data: {{ toJson $files }}
---
{{- end }}
{{- $http := include "fairlog.httpAddress" . }}
{{- $args := list "webhook" "--listen" (replace ":9100" ":9443" $http) "--http" $http }}
{{- $args = concat $args (list "--tls-cert" "/etc/fairlog/tls/tls.crt" "--tls-key" "/etc/fairlog/tls/tls.key") }}
{{- range .Values.policy.trustedUsers }}
{{- $args = concat $args (list "--trusted-user" .) }}
{{- end }}
{{ include "fairlog.deployment" (dict
  "root" $root "component" "webhook" "args" $args "port" 9100 "drainSeconds" 5 "isOffline" true
  "secretFiles" (dict "tls" (dict "name" $secret "keys" (list "tls.crt" "tls.key")))
) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "fairlog.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "fairlog.selector" . | nindent 4 }}
    app.kubernetes.io/component: webhook
  ports:
    - {name: https, port: 443, targetPort: 9443}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{- include "fairlog.labels" . | nindent 4 }}
  {{- with .Values.webhook.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  {{- range list "default-queue" "queued" }}
  - name: {{ . }}.fairlog.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: {namespace: {{ quote $.Release.Namespace }}, name: {{ $name }}, path: /{{ . }}}
      {{- with $authority }}
      caBundle: {{ . }}
      {{- end }}
    rules: {{- include "fairlog.rules" (list "all" "CREATE" "UPDATE") | nindent 6 }}
    {{- if eq . "default-queue" }}
    namespaceSelector: {{ include "fairlog.defaultNamespaces" $ }}
    matchConditions:
      - name: names-no-queue
        expression: {{ include "fairlog.takesTheDefault" $ | quote }}
    {{- else }}
    matchConditions:
      - name: neither-the-bridge-nor-a-child
        expression: >-
          !{{ include "fairlog.isBridge" $ }} && !{{ include "fairlog.isChild" $ }}
      - name: queued-or-a-copy
        expression: >-
          (request.kind.kind != 'Pod' || oldObject == null) && ({{ include "fairlog.namesAQueue" $ }}
          || (request.kind.kind != 'Pod' && oldObject == null && size({{ include "fairlog.bridgeAnnotations" "object" }}) > 0))
    {{- end }}
  {{- end }}
{{- end }}
