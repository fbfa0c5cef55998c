{{- if and (include "fairlog.inCharge" .) .Values.policy.requireQueueIn }}
{{- $rule := "apiGroups: [batch], resources: [jobs, cronjobs], operations: [CREATE]" }}
{{ include "fairlog.policy" (dict "root" . "name" "queue-required" "rule" $rule "namespaces" .Values.policy.requireQueueIn) }}
  validations:
    - expression: request.kind.kind != 'Job' || {{ include "fairlog.hasQueue" "object" }}
      message: a Job in this namespace needs a queue; add the label fairlog.io/queue
    - expression: request.kind.kind != 'CronJob' || {{ include "fairlog.hasQueue" "object.spec.jobTemplate" }}
      message: a Job in this namespace needs a queue; add the label fairlog.io/queue to spec.jobTemplate.metadata
{{- end }}
