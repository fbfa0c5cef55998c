{{- if include "fairlog.inCharge" . }}
{{- /* A pod that names a queue waits at a gate, unless it is part of a job that is queued as a whole. */}}
{{ include "fairlog.policy" (dict "root" . "name" "queued-pods" "rules" (list "pod" "CREATE" "UPDATE")) }}
  matchConditions:
    - name: not-the-bridge
      expression: "!{{ include "fairlog.isBridge" . }}"
    - name: queued-or-gated
      expression: >-
        oldObject == null ? {{ include "fairlog.hasQueue" "object" }} && !{{ include "fairlog.isChild" . }}
        : {{ include "fairlog.hasQueue" "object" }} || {{ include "fairlog.hasQueue" "oldObject" }}
          || {{ include "fairlog.hasGate" "oldObject" }}
  variables:
    {{- include "fairlog.callerVariables" (dict "root" . "job" "object") | nindent 4 }}
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
  validations:
    {{- include "fairlog.ownerValidation" (dict "unless" "oldObject != null") | nindent 4 }}
    - expression: oldObject != null || {{ include "fairlog.hasGate" "object" }}
      message: "a queued pod must begin at a gate; add to spec: {schedulingGates: [{name: fairlog.io/placement}]}"
    {{- include "fairlog.callerValidation" (dict "unless" "oldObject != null" "where" "metadata.annotations") | nindent 4 }}
    - expression: >-
        oldObject == null ? size({{ include "fairlog.bridgeAnnotations" "object" }}) == 0
        : [variables.annotations, variables.oldAnnotations].all(some, some.all(key,
          !key.startsWith('fairlog.io/') || variables.annotations[?key] == variables.oldAnnotations[?key]))
      message: only fairlog writes a queued pod's fairlog.io/ annotations; leave them out of a manifest, and unchanged on a pod
    - expression: oldObject == null || !{{ include "fairlog.hasGate" "oldObject" }} || {{ include "fairlog.hasGate" "object" }}
      message: only fairlog removes the scheduling gate fairlog.io/placement; wait for it, or delete the pod
    - expression: >-
        oldObject == null || {{ include "fairlog.hasQueue" "object" }} == {{ include "fairlog.hasQueue" "oldObject" }}
      message: a pod cannot join or leave a queue; delete it, and make another
    - expression: >-
        oldObject == null || {{ include "fairlog.hasGate" "oldObject" }}
        || ['fairlog.io/queue', 'kueue.x-k8s.io/queue-name', 'kueue.x-k8s.io/pod-group-name'].all(key,
          object.metadata.?labels[?key] == oldObject.metadata.?labels[?key])
      message: an admitted pod cannot change its queue or group; delete it, and make another
{{- if include "fairlog.mutatingVersion" . }}
{{ include "fairlog.policy" (dict "root" . "name" "new-pods" "mutating" true "rules" (list "pod" "CREATE")) }}
  matchConditions:
    - name: may-be-queued
      expression: >-
        ({{ include "fairlog.hasQueue" "object" }} && !{{ include "fairlog.isChild" . }})
        || ({{ include "fairlog.takesTheDefault" . }})
  variables: {{- include "fairlog.callerVariables" (dict "root" . "job" "object") | nindent 4 }}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          !{{ include "fairlog.hasQueue" "object" }} || {{ include "fairlog.hasGate" "object" }} ? [] :
          (has(object.spec.schedulingGates) ? [] : [JSONPatch{op: 'add', path: '/spec/schedulingGates', value: []}])
          + [JSONPatch{op: 'add', path: '/spec/schedulingGates/-', value: {'name': 'fairlog.io/placement'}}]
    {{- include "fairlog.callerMutation" (dict "unless" (printf "!%s" (include "fairlog.hasQueue" "object")) "path" "/metadata/annotations") | nindent 4 }}
    {{- include "fairlog.copyMutation" . | nindent 4 }}
{{- end }}
{{- /* A role cannot say which pods may be patched, and a new image in any pod would be the keys to the cluster. */}}
{{ include "fairlog.policy" (dict "root" . "name" "pods" "rules" (list "pod" "UPDATE" "DELETE")) }}
  matchConditions:
    - name: the-bridge
      expression: {{ include "fairlog.isBridge" . }}
  validations:
    - expression: object != null || {{ include "fairlog.hasQueue" "oldObject" }}
      message: the bridge may only delete a pod that names a queue
    - expression: >-
        object == null || (
          object.spec.containers == oldObject.spec.containers
          && object.spec.?initContainers == oldObject.spec.?initContainers
          && object.metadata.?labels == oldObject.metadata.?labels
          && (
            oldObject.spec.?schedulingGates.orValue([]).exists(gate,
              gate.name in ['fairlog.io/placement', 'kueue.x-k8s.io/admission', 'kueue.x-k8s.io/topology'])
            || ({{ include "fairlog.hasQueue" "oldObject" }} && object.spec == oldObject.spec)))
      message: the bridge may only place a pod that waits at its gate, and annotate one that names a queue
{{- end }}
