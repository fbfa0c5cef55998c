{{- $args := list "projector" "--http" "0.0.0.0:9100" }}
{{- include "fairlog.deployment" (dict "root" . "component" "projector" "args" $args "port" 9100 "usesRedis" true) }}
