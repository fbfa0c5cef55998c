{{- /* A role cannot say which pods may be patched, and a new image in any pod would be the keys to the cluster. */}}
{{- if include "fairlog.inCharge" . }}
{{ include "fairlog.policy" (dict "root" . "name" "pods" "rule" "apiGroups: [''], resources: [pods], operations: [UPDATE]") }}
  matchConditions:
    - name: the-bridge
      expression: {{ include "fairlog.isBridge" . }}
  validations:
    - expression: >-
        {{ include "fairlog.hasGate" "oldObject" }}
        && object.spec.containers == oldObject.spec.containers
        && object.spec.?initContainers == oldObject.spec.?initContainers
      message: the bridge may only place a pod that waits at the gate fairlog.io/placement
{{- end }}
