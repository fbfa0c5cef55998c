{{- if include "fairlog.inCharge" . }}
{{- /* The bridge labels each namespace that has a LocalQueue named `default`. It may change nothing else there. */}}
{{ include "fairlog.policy" (dict "root" . "name" "namespaces" "rule" "apiGroups: [''], resources: [namespaces], operations: [UPDATE]") }}
  matchConditions:
    - name: the-bridge
      expression: {{ include "fairlog.isBridge" . }}
  validations:
    - expression: >-
        [object, oldObject].all(each, each.metadata.labels.all(key,
          key == 'fairlog.io/default-queue' || object.metadata.labels[?key] == oldObject.metadata.labels[?key]))
        && object.metadata.?annotations == oldObject.metadata.?annotations
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
      message: the bridge may only change a namespace's label fairlog.io/default-queue
{{- $policy := dict "root" . "name" "default-queue" "rules" (list "all" "CREATE" "UPDATE") "namespaces" (include "fairlog.defaultNamespaces" . | fromYaml) }}
{{ include "fairlog.policy" $policy }}
  matchConditions:
    - name: names-no-queue
      expression: {{ include "fairlog.takesTheDefault" . | quote }}
  validations:
    - expression: "false"
      message: "work in this namespace goes to a queue; add to metadata.labels: {kueue.x-k8s.io/queue-name: default}"
{{- if include "fairlog.mutatingVersion" . }}
{{ include "fairlog.policy" (merge (dict "mutating" true) $policy) }}
  matchConditions:
    - name: names-no-queue
      expression: {{ include "fairlog.takesTheDefault" . | quote }}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.metadata.labels) ? [] : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}])
          + [JSONPatch{op: 'add', path: '/metadata/labels/kueue.x-k8s.io~1queue-name', value: 'default'}]
{{- end }}
{{- with .Values.policy.requireQueueIn }}
{{- $rule := "apiGroups: [batch], resources: [jobs, cronjobs], operations: [CREATE]" }}
{{ include "fairlog.policy" (dict "root" $ "name" "queue-required" "rule" $rule "namespaces" .) }}
  matchConditions:
    - name: not-a-child
      expression: >-
        !{{ include "fairlog.isChild" $ }}
  validations:
    - expression: request.kind.kind != 'Job' || {{ include "fairlog.hasQueue" "object" }}
      message: a Job in this namespace needs a queue; add the label fairlog.io/queue
    - expression: request.kind.kind != 'CronJob' || {{ include "fairlog.hasQueue" "object.spec.jobTemplate" }}
      message: a Job in this namespace needs a queue; add the label fairlog.io/queue to spec.jobTemplate.metadata
{{ include "fairlog.policy" (dict "root" $ "name" "queue-required-of-others" "rules" (list "suspended" "CREATE") "namespaces" .) }}
  matchConditions:
    - name: not-a-child
      expression: >-
        request.kind.kind != 'Job' && !{{ include "fairlog.isChild" $ }}
  validations:
    - expression: {{ include "fairlog.hasQueue" "object" }}
      message: a job in this namespace needs a queue; add the label fairlog.io/queue
{{- end }}
{{- end }}
