{{- if .Values.bridge.enabled }}
{{- $args := list "kubernetes" "--pool" .Values.bridge.pool "--http" (include "fairlog.httpAddress" .) }}
{{- if .Values.bridge.shadow }}
{{- $args = append $args "--shadow" }}
{{- end }}
{{- if .Values.kueue.resources }}
{{- $args = append $args "--kueue-resources" }}
{{- end }}
{{- include "fairlog.deployment" (dict "root" . "component" "bridge" "args" $args "port" 9100 "isBridge" true) }}
{{- end }}
