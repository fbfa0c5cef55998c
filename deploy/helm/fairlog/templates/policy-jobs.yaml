{{- /* What anyone but the bridge may do to a job that can be suspended. */}}
{{- if include "fairlog.inCharge" . }}
{{ include "fairlog.policy" (dict "root" . "name" "jobs" "rules" (list "suspended" "CREATE" "UPDATE")) }}
  matchConditions:
    - name: not-the-bridge
      expression: "!{{ include "fairlog.isBridge" . }}"
    - name: not-a-child
      expression: >-
        !{{ include "fairlog.isChild" . }}
  variables:
    {{- include "fairlog.callerVariables" (dict "root" . "job" "object") | nindent 4 }}
    - name: oldAnnotations
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: enters
      expression: {{ include "fairlog.jobEnters" . }}
    - name: wasQueued
      expression: oldObject != null && {{ include "fairlog.hasQueue" "oldObject" }}
    - name: suspended
      expression: {{ include "fairlog.isSuspended" "object" | quote }}
    - name: wasSuspended
      expression: "oldObject == null || {{ include "fairlog.isSuspended" "oldObject" }}"
    - name: isJob
      expression: request.kind.kind == 'Job'
    - name: templates
      expression: >-
        variables.isJob ? [object.spec.template]
        : request.kind.kind == 'JobSet' ? object.spec.?replicatedJobs.orValue([]).map(each, each.template)
          + object.spec.?replicatedJobs.orValue([]).map(each, each.template.spec.template)
        : request.kind.kind == 'AppWrapper' ? object.spec.?components.orValue([]).map(each, each.template)
        : request.kind.group == 'ray.io' ? [object.spec.?rayClusterSpec.orValue(object.spec)].map(cluster,
          [cluster.?headGroupSpec.orValue({})] + cluster.?workerGroupSpecs.orValue([]))[0].map(each, each.?template.orValue({}))
        : (object.spec.filter(key, key.endsWith('ReplicaSpecs')).map(key,
          object.spec[key].map(role, object.spec[key][role].?template.orValue({}))) + [[]])[0]
    - name: wasAdmitted
      expression: variables.wasQueued && (!variables.wasSuspended || 'fairlog.io/admission' in variables.oldAnnotations)
    - name: reserved
      expression: {{ include "fairlog.bridgeAnnotations" "object" }}
    # What a Job got before it had a queue was not the bridge's.
    - name: oldReserved
      expression: >-
        oldObject == null || variables.enters ? [] : {{ include "fairlog.bridgeAnnotations" "oldObject" }}
  validations:
    {{- include "fairlog.ownerValidation" (dict "unless" "!variables.enters") | nindent 4 }}
    - expression: "!variables.enters || variables.wasSuspended"
      message: a running Job cannot join a queue; suspend it first
    - expression: "!variables.enters || variables.suspended"
      messageExpression: >-
        'a queued Job must begin suspended; add to spec' + (request.kind.group == 'kubeflow.org' ? '.runPolicy' : '')
        + ': {suspend: true}'
    - expression: >-
        oldObject != null || variables.enters || !variables.templates.exists(each, {{ include "fairlog.hasQueue" "each" }})
      message: a job is queued as a whole, so a queue label in its template is not enough; add that label to metadata.labels
    {{- include "fairlog.callerValidation" (dict "unless" "!variables.enters" "where" "metadata.annotations") | nindent 4 }}
    # Pods that outlive their Job keep its quota only by this label.
    - expression: >-
        !variables.enters || !variables.isJob
        || object.spec.?selector.?matchLabels[?'batch.kubernetes.io/controller-uid'].orValue('') == object.metadata.uid
      message: a queued Job needs the selector that Kubernetes makes; leave out spec.manualSelector and spec.selector
    - expression: "!variables.wasQueued || variables.suspended || !variables.wasSuspended"
      messageExpression: >-
        'only fairlog starts a queued Job; if you suspended it, run `fairlog resume '
        + request.namespace + '/' + request.name + '`'
    - expression: >-
        !variables.wasQueued || {{ include "fairlog.hasQueue" "object" }}
      message: a Job cannot leave its queue; delete it, and make one without the label
    - expression: >-
        !variables.wasQueued || ['fairlog.io/user', 'fairlog.io/groups'].all(key,
          variables.annotations[?key] == variables.oldAnnotations[?key])
      message: a queued Job's fairlog.io/user and fairlog.io/groups cannot change; leave them as they are
    - expression: >-
        sets.equivalent(variables.reserved, variables.oldReserved)
        && variables.reserved.all(key, variables.annotations[key] == variables.oldAnnotations[key])
      message: only fairlog writes fairlog.io/ annotations other than user and groups; leave them out of a manifest, and unchanged on a Job
    - expression: >-
        sets.equivalent(
          {{ include "fairlog.bridgeFinalizers" "object" }},
          oldObject == null ? [] : {{ include "fairlog.bridgeFinalizers" "oldObject" }})
      message: only fairlog writes fairlog.io/ finalizers; leave them out of a manifest, and unchanged on a Job
    - expression: >-
        !variables.isJob || !{{ include "fairlog.hasGate" "object.spec.template" }}
        || (oldObject != null && {{ include "fairlog.hasGate" "oldObject.spec.template" }})
      message: only fairlog sets the scheduling gate fairlog.io/placement; leave it out
    - expression: >-
        !variables.wasAdmitted || ['fairlog.io/queue', 'kueue.x-k8s.io/queue-name'].all(key,
          object.metadata.?labels[?key] == oldObject.metadata.?labels[?key])
      message: an admitted Job cannot change its queue; suspend it, and try again when its pods are gone
    - expression: "!variables.isJob || !variables.wasAdmitted || object.spec.template == oldObject.spec.template"
      message: an admitted Job cannot change its template; suspend it, and try again when its pods are gone
    # A controller that writes the whole object may fill in defaults.
    - expression: >-
        variables.isJob || !variables.wasAdmitted || {{ include "fairlog.isController" . }}
        || [object, oldObject].all(each, each.spec.all(key,
          key in ['suspend', 'runPolicy', 'ttlSecondsAfterFinished'] || object.spec[?key] == oldObject.spec[?key]))
      message: an admitted job cannot change its spec; suspend it, and try again when its pods are gone
    # A Job runs the lesser of the two, so more completions may mean more pods.
    - expression: >-
        !variables.wasQueued || variables.wasSuspended || (
          object.spec.?parallelism.orValue(1) <= oldObject.spec.?parallelism.orValue(1)
          && object.spec.?completions.orValue(0) <= oldObject.spec.?completions.orValue(0))
      messageExpression: >-
        'a running Job cannot grow; suspend it first, raise it, then run `fairlog resume '
        + request.namespace + '/' + request.name + '`'
{{- end }}
