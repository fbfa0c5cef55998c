{{- /* These let manifests stay as they are. Nothing rests on them: policy-jobs.yaml checks the result. */}}
{{- if and (include "fairlog.inCharge" .) (include "fairlog.mutatingVersion" .) }}
{{ include "fairlog.policy" (dict "root" . "name" "new-jobs" "mutating" true "rule" "apiGroups: [batch], resources: [jobs], operations: [CREATE, UPDATE]") }}
  matchConditions:
    - name: joins-a-queue-or-is-a-copy
      expression: >-
        ({{ include "fairlog.jobEnters" . }})
        || (oldObject == null && size({{ include "fairlog.bridgeAnnotations" "object" }}) > 0)
  variables:
    {{- include "fairlog.callerVariables" (dict "root" . "job" "object") | nindent 4 }}
    - name: enters
      expression: {{ include "fairlog.jobEnters" . }}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: "variables.enters ? [JSONPatch{op: 'add', path: '/spec/suspend', value: true}] : []"
    {{- include "fairlog.callerMutation" (dict "unless" "!variables.enters" "path" "/metadata/annotations") | nindent 4 }}
    # A copy of an admitted Job is a new one.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          {{ include "fairlog.bridgeAnnotations" "object" }}
          .map(key, JSONPatch{op: 'remove', path: '/metadata/annotations/' + jsonpatch.escapeKey(key)})
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          {{ include "fairlog.hasGate" "object.spec.template" }} ? [JSONPatch{
            op: 'remove',
            path: '/spec/template/spec/schedulingGates/'
              + string(object.spec.template.spec.schedulingGates.map(gate, string(gate.name)).indexOf('fairlog.io/placement'))
          }] : []
{{- /* `kubectl apply` sets back whatever differs from the manifest, which here is the bridge's work. */}}
{{ include "fairlog.policy" (dict "root" . "name" "applied-again" "mutating" true "rule" "apiGroups: [batch], resources: [jobs], operations: [UPDATE]") }}
  matchConditions:
    - name: queued
      expression: {{ include "fairlog.hasQueue" "oldObject" }}
    - name: kubectl-apply
      expression: request.?options.?fieldManager.orValue('') == 'kubectl-client-side-apply'
  variables:
    - name: manifest
      expression: object.metadata.?annotations[?'kubectl.kubernetes.io/last-applied-configuration'].orValue('')
    - name: oldManifest
      expression: oldObject.metadata.?annotations[?'kubectl.kubernetes.io/last-applied-configuration'].orValue('')
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.manifest.contains('"suspend":true') == variables.oldManifest.contains('"suspend":true')
          ? [JSONPatch{op: 'add', path: '/spec/suspend', value: oldObject.spec.suspend}] : []
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.manifest == variables.oldManifest && 'fairlog.io/admission' in oldObject.metadata.?annotations.orValue({})
          ? [JSONPatch{op: 'replace', path: '/spec/template', value: oldObject.spec.template}] : []
{{- end }}
