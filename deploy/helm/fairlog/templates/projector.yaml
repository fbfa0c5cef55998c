{{- $args := list "projector" "--http" (include "fairlog.httpAddress" .) }}
{{- include "fairlog.deployment" (dict "root" . "component" "projector" "args" $args "port" 9100 "usesRedis" true) }}
