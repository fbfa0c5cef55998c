{{/* Parts of the admission policies. Those that take an object or its metadata take it as CEL. */}}

{{/* The version in which to make mutating policies, or nothing. */}}
{{- define "fairlog.mutatingVersion" -}}
{{- if or (not .Values.policy.mutating) .Values.webhook.always }}
{{- else if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1
{{- else if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1beta1
{{- end }}
{{- end }}

{{- define "fairlog.servesWebhook" -}}
{{- if and (include "fairlog.inCharge" .) .Values.policy.mutating (not (include "fairlog.mutatingVersion" .)) }}true{{ end }}
{{- end }}

{{/*
A binding, and its policy up to the first lines of `spec`. Takes `root`, `name`, and either one `rule` or the `rules` that
fairlog.rules takes; and perhaps `versions`, `mutating` and `namespaces`.
*/}}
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
  # Policies run in any order, and only those that matched run again. So each also matches what may yet get the default
  # queue's label.
  reinvocationPolicy: IfNeeded
  {{- end }}
  matchConstraints:
    resourceRules:
      {{- if .rule }}
      - {apiVersions: [{{ .versions | default "v1" }}], {{ .rule }}}
      {{- else }}
      {{- include "fairlog.rules" .rules | trim | nindent 6 }}
      {{- end }}
{{- end }}

{{- define "fairlog.isBridge" -}}
(request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "fairlog.name" . }}-bridge')
{{- end }}

{{/* Users can get the tokens of their own namespace's accounts, so those do not count. */}}
{{- define "fairlog.isController" -}}
(request.userInfo.username in {{ toJson .Values.policy.trustedUsers }} || (request.userInfo.username.startsWith('system:') && !request.userInfo.username.startsWith('system:serviceaccount:' + request.namespace + ':')))
{{- end }}

{{/* Whether its owner makes it a part of something that is queued as a whole, or whose template was checked. */}}
{{- define "fairlog.isEnclosed" -}}
object.metadata.?ownerReferences.orValue([]).filter(owner, owner.?controller.orValue(false)).map(owner, string(owner.apiVersion) + '/' + string(owner.kind)).exists(owner, owner in {{ include "fairlog.enclosingKinds" . }} || (request.kind.kind == 'Pod' && owner == 'batch/v1/Job') || 'workload.codeflare.dev/appwrapper' in object.metadata.?labels.orValue({}) || (request.kind.group == 'apps' && owner in ['apps/v1/Deployment', 'leaderworkerset.x-k8s.io/v1/LeaderWorkerSet', 'v1/Pod']))
{{- end }}

{{/* Only a controller is believed about that. */}}
{{- define "fairlog.isChild" -}}
({{ include "fairlog.isController" . }} && {{ include "fairlog.isEnclosed" . }})
{{- end }}

{{/* The bridge cannot see who made an object, so it would take this one for a child, and never start it. Takes `unless`. */}}
{{- define "fairlog.ownerValidation" -}}
- expression: >-
    {{ .unless }} || !{{ include "fairlog.isEnclosed" . }}
  messageExpression: >-
    'only a controller may make a part of another job; if ' + request.userInfo.username
    + ' is one, add it to policy.trustedUsers in the Helm chart of fairlog, or else leave out metadata.ownerReferences'
{{- end }}

{{/* Whether the object has a queue label, or passes one on from its template. */}}
{{- define "fairlog.namesAQueue" -}}
({{ include "fairlog.hasQueue" "object" }}
{{- range list "?template" "?jobTemplate" "?leaderWorkerTemplate.?workerTemplate" "?leaderWorkerTemplate.?leaderTemplate" }} || {{ include "fairlog.hasQueue" (printf "object.?spec.%s" .) }}{{ end }})
{{- end }}

{{/* A pod with a controller goes by its template. An older CronJob joins when it is next changed, as that names its user. */}}
{{- define "fairlog.takesTheDefault" -}}
(oldObject == null || request.kind.kind == 'CronJob') && !{{ include "fairlog.namesAQueue" . }} && !{{ include "fairlog.isChild" . }} && !(request.kind.kind == 'Pod' && {{ include "fairlog.isController" . }} && size(object.metadata.?ownerReferences.orValue([])) > 0)
{{- end }}

{{- define "fairlog.defaultNamespaces" -}}
{matchLabels: {fairlog.io/default-queue: "true"}, matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ quote .Release.Namespace }}]}]}
{{- end }}

{{/* The labels that a template gets from its owner. The bridge reads a set's priority from the set, so its pods run on. */}}
{{- define "fairlog.passedLabels" -}}
(['fairlog.io/queue', 'kueue.x-k8s.io/queue-name'] + (request.kind.kind in ['StatefulSet', 'LeaderWorkerSet'] ? [] : ['kueue.x-k8s.io/priority-class']))
{{- end }}

{{- define "fairlog.isSuspended" -}}
(request.kind.group == 'kubeflow.org' ? {{ . }}.?spec.?runPolicy.?suspend : {{ . }}.?spec.?suspend).orValue(false)
{{- end }}

{{/* The patches that set `suspend` to this CEL value. */}}
{{- define "fairlog.suspending" -}}
(request.kind.group != 'kubeflow.org' ? [JSONPatch{op: 'add', path: '/spec/suspend', value: {{ . }}}] : (has(object.spec.runPolicy) ? [] : [JSONPatch{op: 'add', path: '/spec/runPolicy', value: {}}]) + [JSONPatch{op: 'add', path: '/spec/runPolicy/suspend', value: {{ . }}}])
{{- end }}

{{- define "fairlog.hasQueue" -}}
{{ . }}.?metadata.?labels.orValue({}).exists(key, key in ['fairlog.io/queue', 'kueue.x-k8s.io/queue-name'])
{{- end }}

{{- define "fairlog.bridgeAnnotations" -}}
{{ . }}.metadata.?annotations.orValue({}).filter(key, key.startsWith('fairlog.io/') && !(key in ['fairlog.io/user', 'fairlog.io/groups', 'fairlog.io/resume']))
{{- end }}

{{- define "fairlog.bridgeFinalizers" -}}
{{ . }}.metadata.?finalizers.orValue([]).filter(name, name.startsWith('fairlog.io/'))
{{- end }}

{{- define "fairlog.hasGate" -}}
{{ . }}.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'fairlog.io/placement')
{{- end }}

{{/* Whether a job is given its user by this request. */}}
{{- define "fairlog.jobEnters" -}}
{{ include "fairlog.hasQueue" "object" }} && (oldObject == null || !{{ include "fairlog.hasQueue" "oldObject" }})
{{- end }}

{{/* The same for the template at this path: it is queued, and either it or its owner's labels are new. */}}
{{- define "fairlog.templateEnters" -}}
has(object.{{ . }}) && {{ include "fairlog.namesAQueue" . }} && (oldObject == null || oldObject.{{ replace "." ".?" . }} != optional.of(object.{{ . }}) || {{ include "fairlog.passedLabels" . }}.exists(key, object.?metadata.?labels[?key] != oldObject.?metadata.?labels[?key]))
{{- end }}

{{/* Variables about the caller. Takes `root`, and `job`: where the Job's metadata is. */}}
{{- define "fairlog.callerVariables" -}}
{{- $controllers := list "system:kube-controller-manager" }}
{{- range list "cronjob" "replicaset" "statefulset" }}
{{- $controllers = append $controllers (printf "system:serviceaccount:kube-system:%s-controller" .) }}
{{- end -}}
- name: annotations
  expression: {{ .job }}.?metadata.?annotations.orValue({})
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

{{/* A copy of admitted work is new work. */}}
{{- define "fairlog.copyMutation" -}}
- patchType: JSONPatch
  jsonPatch:
    expression: >-
      {{ include "fairlog.bridgeAnnotations" "object" }}
      .map(key, JSONPatch{op: 'remove', path: '/metadata/annotations/' + jsonpatch.escapeKey(key)})
{{- end }}
