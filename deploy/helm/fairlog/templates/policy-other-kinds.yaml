{{- /* Work of a kind that the bridge does not queue would run at once, while its label says that it is charged. */}}
{{- if include "fairlog.inCharge" . }}
{{- $podless := list
  "" "policy" "autoscaling" "autoscaling.x-k8s.io" "coordination.k8s.io" "discovery.k8s.io" "gateway.networking.k8s.io"
  "kueue.x-k8s.io" "monitoring.coreos.com" "networking.k8s.io" "rbac.authorization.k8s.io" "resource.k8s.io"
  "resource.nvidia.com" "trainer.kubeflow.org"
}}
{{- range $name, $label := dict "other-kinds" "fairlog.io/queue" "kueues-other-kinds" "kueue.x-k8s.io/queue-name" }}
{{ include "fairlog.policy" (dict "root" $ "name" $name "rule" "apiGroups: ['*'], resources: ['*'], operations: [CREATE, UPDATE], scope: Namespaced" "versions" "'*'") }}
    excludeResourceRules: {{- include "fairlog.rules" (list "all" "*") | nindent 6 }}
    objectSelector:
      matchExpressions: [{key: {{ $label }}, operator: Exists}]
  matchConditions:
    - name: newly-labelled
      expression: {{ include "fairlog.jobEnters" $ }}
    - name: may-have-pods
      expression: >-
        request.kind.kind == 'ReplicationController'
        || !(request.kind.group in {{ concat $podless $.Values.policy.unqueuedGroups | toJson }})
    # Controllers copy labels to what they make, such as a ControllerRevision or a PodGroup.
    - name: not-a-copy
      expression: >-
        !({{ include "fairlog.isController" $ }} && size(object.metadata.?ownerReferences.orValue([])) > 0)
  validations:
    - expression: "false"
      messageExpression: >-
        'fairlog cannot queue a ' + request.kind.kind + '; put the label {{ $label }} on its pods, or use a Job or a JobSet'
{{- end }}
{{- end }}
