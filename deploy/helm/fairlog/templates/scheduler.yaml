{{- $args := list "scheduler" "--http" (include "fairlog.httpAddress" .) }}
{{- include "fairlog.deployment" (dict "root" . "component" "scheduler" "args" $args "port" 9100) }}
