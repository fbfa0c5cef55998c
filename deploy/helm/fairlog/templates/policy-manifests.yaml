{{- /* These let manifests stay as they are. Nothing rests on them: policy-jobs.yaml checks the result. */}}
{{- if and (include "fairlog.inCharge" .) (include "fairlog.mutatingVersion" .) }}
{{ include "fairlog.policy" (dict "root" . "name" "new-jobs" "mutating" true "rules" (list "suspended" "CREATE" "UPDATE")) }}
  matchConditions:
    - name: not-a-child
      expression: >-
        !{{ include "fairlog.isChild" . }}
    - name: is-new-or-joins-a-queue
      expression: oldObject == null || {{ include "fairlog.jobEnters" . }}
  variables:
    {{- include "fairlog.callerVariables" (dict "root" . "job" "object") | nindent 4 }}
    - name: enters
      expression: {{ include "fairlog.jobEnters" . }}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: "variables.enters ? {{ include "fairlog.suspending" "true" }} : []"
    {{- include "fairlog.callerMutation" (dict "unless" "!variables.enters" "path" "/metadata/annotations") | nindent 4 }}
    {{- include "fairlog.copyMutation" . | nindent 4 }}
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          request.kind.kind == 'Job' && {{ include "fairlog.hasGate" "object.spec.template" }} ? [JSONPatch{
            op: 'remove',
            path: '/spec/template/spec/schedulingGates/'
              + string(object.spec.template.spec.schedulingGates.map(gate, string(gate.name)).indexOf('fairlog.io/placement'))
          }] : []
{{ include "fairlog.policy" (dict "root" . "name" "changed-jobs" "mutating" true "rules" (list "suspended" "UPDATE")) }}
  matchConditions:
    - name: queued
      expression: {{ include "fairlog.hasQueue" "oldObject" }}
    - name: neither-the-bridge-nor-a-child
      expression: >-
        !{{ include "fairlog.isBridge" . }} && !{{ include "fairlog.isChild" . }}
  variables:
    - name: isApplied
      expression: request.?options.?fieldManager.orValue('') == 'kubectl-client-side-apply'
    - name: manifest
      expression: object.metadata.?annotations[?'kubectl.kubernetes.io/last-applied-configuration'].orValue('')
    - name: oldManifest
      expression: oldObject.metadata.?annotations[?'kubectl.kubernetes.io/last-applied-configuration'].orValue('')
    - name: wasSuspended
      expression: {{ include "fairlog.isSuspended" "oldObject" | quote }}
  mutations:
    # `kubectl apply` sets back whatever differs from the manifest, which here is the bridge's work. Any other
    # resumption becomes a request to the bridge.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.isApplied && variables.manifest == variables.oldManifest
            && 'fairlog.io/admission' in oldObject.metadata.?annotations.orValue({})
          ? [JSONPatch{op: 'replace', path: '/spec', value: oldObject.spec}]
          : variables.isApplied
            && variables.manifest.contains('"suspend":true') == variables.oldManifest.contains('"suspend":true')
          ? {{ include "fairlog.suspending" "variables.wasSuspended" }}
          : variables.wasSuspended && !{{ include "fairlog.isSuspended" "object" }}
          ? {{ include "fairlog.suspending" "true" }}
            + (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}])
            + [JSONPatch{op: 'add', path: '/metadata/annotations/fairlog.io~1resume', value: 'true'}]
          : []
{{- end }}
