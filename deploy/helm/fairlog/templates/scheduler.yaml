{{- $args := list "scheduler" "--http" "0.0.0.0:9100" }}
{{- include "fairlog.deployment" (dict "root" . "component" "scheduler" "args" $args "port" 9100) }}
