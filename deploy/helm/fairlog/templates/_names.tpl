{{- define "fairlog.name" -}}
{{- ternary .Release.Name (printf "%s-fairlog" .Release.Name) (contains "fairlog" .Release.Name) | trunc 53 | trimSuffix "-" }}
{{- end }}

{{- define "fairlog.selector" -}}
app.kubernetes.io/name: fairlog
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "fairlog.labels" -}}
{{ include "fairlog.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Empty unless the bridge is in charge of the cluster's Jobs. */}}
{{- define "fairlog.inCharge" -}}
{{- if and .Values.bridge.enabled (not .Values.bridge.shadow) }}true{{ end }}
{{- end }}

{{/* Where the services listen: on every address of the pod's primary family, which probes and Services use. */}}
{{- define "fairlog.anyHost" -}}
{{- ternary "::" "0.0.0.0" (eq (toString .Values.ipFamily) "IPv6") }}
{{- end }}

{{- define "fairlog.httpAddress" -}}
{{- include "fairlog.anyHost" . | replace "::" "[::]" }}:9100
{{- end }}
