{{- /* The CronJob controller is believed about a Job's user, so its template names whoever last changed that. */}}
{{- if include "fairlog.inCharge" . }}
{{- $rule := "apiGroups: [batch], resources: [cronjobs], operations: [CREATE, UPDATE]" }}
{{- $caller := include "fairlog.callerVariables" (dict "root" . "job" "object.spec.jobTemplate") }}
{{ include "fairlog.policy" (dict "root" . "name" "cronjobs" "rule" $rule) }}
  matchConditions:
    - name: new-queued-template
      expression: {{ include "fairlog.cronJobEnters" . }}
  variables: {{- $caller | nindent 4 }}
  validations:
    {{- include "fairlog.callerValidation" (dict "unless" "false" "where" "spec.jobTemplate.metadata.annotations") | nindent 4 }}
    {{- if not (include "fairlog.mutatingVersion" .) }}
    - expression: object.spec.jobTemplate.spec.?suspend.orValue(false) == true
      message: "a queued Job must begin suspended; add to spec.jobTemplate.spec: {suspend: true}"
    {{- end }}
{{- if include "fairlog.mutatingVersion" . }}
{{ include "fairlog.policy" (dict "root" . "name" "cronjobs" "rule" $rule "mutating" true) }}
  matchConditions:
    - name: new-queued-template
      expression: {{ include "fairlog.cronJobEnters" . }}
  variables: {{- $caller | nindent 4 }}
  mutations:
    {{- include "fairlog.callerMutation" (dict "unless" "false" "path" "/spec/jobTemplate/metadata/annotations") | nindent 4 }}
{{- end }}
{{- end }}
