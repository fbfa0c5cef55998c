{{/* Parts of the admission policies. Those that take an object or its metadata take it as CEL. */}}

{{/* The version in which to make mutating policies, or nothing. */}}
{{- define "fairlog.mutatingVersion" -}}
{{- if not .Values.policy.mutating }}
{{- else if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1
{{- else if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1beta1
{{- end }}
{{- end }}

{{/* A binding, and its policy up to the first lines of `spec`. Takes `root`, `name`, `rule`, and perhaps `mutating` and `namespaces`. */}}
{{- define "fairlog.policy" -}}
{{- $name := printf "%s-%s" (include "fairlog.name" .root) .name }}
{{- $version := ternary (include "fairlog.mutatingVersion" .root) "admissionregistration.k8s.io/v1" (.mutating | default false) }}
{{- $kind := ternary "MutatingAdmissionPolicy" "ValidatingAdmissionPolicy" (.mutating | default false) -}}
---
apiVersion: {{ $version }}
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  labels: {{- include "fairlog.labels" .root | nindent 4 }}
spec:
  policyName: {{ $name }}
  {{- if not .mutating }}
  validationActions: [Deny]
  {{- end }}
  {{- with .namespaces }}
  matchResources:
    namespaceSelector: {{ toJson . }}
  {{- end }}
---
apiVersion: {{ $version }}
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  labels: {{- include "fairlog.labels" .root | nindent 4 }}
spec:
  failurePolicy: Fail
  {{- if .mutating }}
  reinvocationPolicy: IfNeeded  # a webhook may add the queue label
  {{- end }}
  matchConstraints:
    resourceRules:
      - {apiVersions: [v1], {{ .rule }}}
{{- end }}

{{- define "fairlog.isBridge" -}}
(request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "fairlog.name" . }}-bridge')
{{- end }}

{{- define "fairlog.hasQueue" -}}
{{ . }}.?metadata.?labels.orValue({}).exists(key, key in ['fairlog.io/queue', 'kueue.x-k8s.io/queue-name'])
{{- end }}

{{- define "fairlog.bridgeAnnotations" -}}
{{ . }}.metadata.?annotations.orValue({}).filter(key, key.startsWith('fairlog.io/') && !(key in ['fairlog.io/user', 'fairlog.io/groups']))
{{- end }}

{{- define "fairlog.bridgeFinalizers" -}}
{{ . }}.metadata.?finalizers.orValue([]).filter(name, name.startsWith('fairlog.io/'))
{{- end }}

{{- define "fairlog.hasGate" -}}
{{ . }}.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'fairlog.io/placement')
{{- end }}

{{/* Whether a Job, or the Job that a CronJob makes, is given its user by this request. */}}
{{- define "fairlog.jobEnters" -}}
{{ include "fairlog.hasQueue" "object" }} && (oldObject == null || !{{ include "fairlog.hasQueue" "oldObject" }})
{{- end }}

{{- define "fairlog.cronJobEnters" -}}
{{ include "fairlog.hasQueue" "object.spec.jobTemplate" }} && (oldObject == null || oldObject.spec.jobTemplate != object.spec.jobTemplate)
{{- end }}

{{/* Variables about the caller. Takes `root`, and `job`: where the Job's metadata is. */}}
{{- define "fairlog.callerVariables" -}}
{{- $controllers := list "system:serviceaccount:kube-system:cronjob-controller" "system:kube-controller-manager" -}}
- name: annotations
  expression: {{ .job }}.metadata.?annotations.orValue({})
- name: namesAnother
  expression: >-
    request.userInfo.username in {{ concat $controllers .root.Values.policy.trustedUsers | toJson }}
    && variables.annotations[?'fairlog.io/user'].orValue('') != ''
# A name with a comma would be read as two other groups.
- name: groups
  expression: request.userInfo.?groups.orValue([]).filter(name, name != 'system:authenticated' && !name.contains(','))
{{- end }}

{{/* Takes `unless`, and `where` for the message. */}}
{{- define "fairlog.callerValidation" -}}
- expression: >-
    {{ .unless }} || variables.namesAnother || (
      variables.annotations[?'fairlog.io/user'].orValue('') == request.userInfo.username
      && sets.equivalent(variables.annotations[?'fairlog.io/groups'].orValue('').split(',').filter(name, name != ''), variables.groups)
    )
  messageExpression: >-
    'a queued Job must say whose it is; add to {{ .where }}: {fairlog.io/user: "'
    + request.userInfo.username + '", fairlog.io/groups: "' + variables.groups.join(',') + '"}'
  message: a queued Job must say whose it is; set fairlog.io/user and fairlog.io/groups in {{ .where }} as `kubectl auth whoami` shows them
{{- end }}

{{/* Takes `unless`, and the `path` of the annotations. */}}
{{- define "fairlog.callerMutation" -}}
- patchType: JSONPatch
  jsonPatch:
    expression: >-
      {{ .unless }} || variables.namesAnother ? [] :
      (size(variables.annotations) > 0 ? [] : [JSONPatch{op: 'add', path: '{{ .path }}', value: {}}]) + [
        JSONPatch{op: 'add', path: '{{ .path }}/fairlog.io~1user', value: request.userInfo.username},
        JSONPatch{op: 'add', path: '{{ .path }}/fairlog.io~1groups', value: variables.groups.join(',')}
      ]
{{- end }}
