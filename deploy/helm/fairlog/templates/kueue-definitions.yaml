{{- /*
Definitions under Kueue's names. They keep whatever a manifest says, in any version, since the bridge checks it with the
rules by which it reads files. So nothing is converted, and they need no webhook. Only a LocalQueue, which a tenant may
write, has its fields listed.
*/}}
{{- if .Values.kueue.definitions }}
{{- $active := list "State" "string" `.status.conditions[?(@.type=="Active")].reason` }}
{{- $counts := list (list "Pending Workloads" "integer" ".status.pendingWorkloads") (list "Admitted Workloads" "integer" ".status.admittedWorkloads") $active }}
{{- $verdict := list
  (list "Accepted" "string" `.status.conditions[?(@.type=="Accepted")].status`)
  (list "Message" "string" `.status.conditions[?(@.type=="Accepted")].message`) }}
{{- $kinds := list
  (dict "kind" "AdmissionCheck" "plural" "admissionchecks" "columns" (list $active))
  (dict "kind" "ClusterQueue" "plural" "clusterqueues" "short" (list "cq") "columns" (prepend $counts (list "Cohort" "string" ".status.cohortName")))
  (dict "kind" "Cohort" "plural" "cohorts" "columns" (list (list "Parent" "string" ".spec.parentName")))
  (dict "kind" "LocalQueue" "plural" "localqueues" "short" (list "queue" "queues" "lq") "scope" "Namespaced" "columns" (prepend $counts (list "ClusterQueue" "string" ".spec.clusterQueue")))
  (dict "kind" "ProvisioningRequestConfig" "plural" "provisioningrequestconfigs" "columns" (list (list "Class" "string" ".spec.provisioningClassName")))
  (dict "kind" "ResourceFlavor" "plural" "resourceflavors" "short" (list "flavor" "flavors" "rf") "columns" list)
  (dict "kind" "Topology" "plural" "topologies" "alpha" true "columns" list)
  (dict "kind" "WorkloadPriorityClass" "plural" "workloadpriorityclasses" "columns" (list (list "Value" "integer" ".value"))) }}
{{- range $each := $kinds }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ .plural }}.kueue.x-k8s.io
  labels: {{- include "fairlog.labels" $ | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep  # deleting a definition deletes every object of its kind
spec:
  group: kueue.x-k8s.io
  scope: {{ .scope | default "Cluster" }}
  names:
    kind: {{ .kind }}
    listKind: {{ .kind }}List
    plural: {{ .plural }}
    singular: {{ lower .kind }}
    {{- with .short }}
    shortNames: {{ toJson . }}
    {{- end }}
  versions:
    {{- range concat (list "v1beta1" "v1beta2") (ternary (list "v1alpha1") list (hasKey . "alpha")) }}
    - name: {{ . }}
      served: true
      storage: {{ eq . "v1beta2" }}
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          description: A {{ $each.kind }} as Kueue has it. fairlog says in the condition Accepted whether it can use it.
          type: object
          {{- if not $each.scope }}
          x-kubernetes-preserve-unknown-fields: true
          {{- end }}
          properties:
            {{- if $each.scope }}
            spec:
              type: object
              properties:
                clusterQueue: {type: string}
                stopPolicy: {type: string}
                fairSharing: {type: object, properties: {weight: {x-kubernetes-int-or-string: true}}}
            {{- end }}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [type]
                    properties: {type: {type: string}}
      additionalPrinterColumns:
        {{- range concat $each.columns $verdict }}
        - {name: {{ index . 0 }}, type: {{ index . 1 }}, jsonPath: {{ index . 2 | quote }}}
        {{- end }}
    {{- end }}
{{- end }}
---
# Whoever may look at a namespace may see its LocalQueues.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "fairlog.name" . }}-view-queues
  labels:
    {{- include "fairlog.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources: [localqueues]
    verbs: [get, list, watch]
{{- end }}
