{{- /*
Kinds that make Jobs or pods from a template. The template gets their queue label. Their controllers are believed about
the user, so it also names whoever last changed it.
*/}}
{{- if include "fairlog.inCharge" . }}
{{- range list
  (list "cronjobs" "cron" "jobTemplate")
  (list "apps" "app" "template")
  (list "leaders" "leader" "leaderWorkerTemplate.leaderTemplate")
  (list "workers" "leader" "leaderWorkerTemplate.workerTemplate")
}}
{{- $where := printf "spec.%s" (last .) }}
{{- $path := printf "/%s/metadata" (replace "." "/" $where) }}
{{- $new := printf "object.%s" $where }}
{{- $enters := include "fairlog.templateEnters" $where }}
{{- $policy := dict "root" $ "name" (first .) "rules" (list (index . 1) "CREATE" "UPDATE") }}
{{- range $mutating := ternary (list false) (list false true) (empty (include "fairlog.mutatingVersion" $)) }}
{{ include "fairlog.policy" (merge (dict "mutating" $mutating) $policy) }}
  matchConditions:
    - name: not-a-child
      expression: >-
        !{{ include "fairlog.isChild" $ }}
    - name: new-queued-template
      expression: >-
        ({{ $enters }}){{ if $mutating }} || ({{ include "fairlog.takesTheDefault" $ }}){{ end }}
  variables:
    {{- include "fairlog.callerVariables" (dict "root" $ "job" $new) | nindent 4 }}
    - name: enters
      expression: >-
        {{ $enters }}
    - name: own
      expression: >-
        {{ include "fairlog.hasQueue" "object" }} || request.kind.kind != 'LeaderWorkerSet'
        ? object.metadata.?labels.orValue({})
        : object.spec.leaderWorkerTemplate.?workerTemplate.?metadata.?labels.orValue({})
    - name: lacking
      expression: >-
        {{ include "fairlog.passedLabels" $ }}.filter(key,
          key in variables.own && {{ $new }}.?metadata.?labels[?key] != variables.own[?key])
  {{- if $mutating }}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          !variables.enters ? [] :
          (has({{ $new }}.metadata) ? [] : [JSONPatch{op: 'add', path: '{{ $path }}', value: {}}])
          + ({{ $new }}.?metadata.?labels.hasValue() ? [] : [JSONPatch{op: 'add', path: '{{ $path }}/labels', value: {}}])
          + variables.lacking.map(key,
            JSONPatch{op: 'add', path: '{{ $path }}/labels/' + jsonpatch.escapeKey(key), value: variables.own[key]})
    {{- include "fairlog.callerMutation" (dict "unless" "!variables.enters" "path" (printf "%s/annotations" $path)) | nindent 4 }}
  {{- else }}
  validations:
    - expression: size(variables.lacking) == 0
      messageExpression: >-
        'its template needs its labels too; add to {{ $where }}.metadata.labels: {'
        + variables.lacking.map(key, key + ': "' + string(variables.own[key]) + '"').join(', ') + '}'
    {{- include "fairlog.callerValidation" (dict "unless" "false" "where" (printf "%s.metadata.annotations" $where)) | nindent 4 }}
    {{- if and (eq $policy.name "cronjobs") (not $.Values.policy.mutating) }}
    - expression: object.spec.jobTemplate.spec.?suspend.orValue(false) == true
      message: "a queued Job must begin suspended; add to spec.jobTemplate.spec: {suspend: true}"
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
