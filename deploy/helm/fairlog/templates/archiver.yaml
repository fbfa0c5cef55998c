{{- if .Values.archive.location }}
{{- $args := list "archiver" "--http" (include "fairlog.httpAddress" .) }}
{{- $files := dict }}
{{- with .Values.archiver.keySecret }}
{{- $args = concat $args (list "--key" "/etc/fairlog/archive-key/key.pem") }}
{{- $_ := set $files "archive-key" (dict "name" . "keys" (list "key.pem")) }}
{{- end }}
{{- include "fairlog.deployment" (dict "root" . "component" "archiver" "args" $args "port" 9100 "secretFiles" $files) }}
{{- end }}
