{{- if and .Values.bridge.enabled .Values.kueue.resources }}
{{- $bridge := printf "%s-bridge" (include "fairlog.name" .) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $bridge }}-kueue
  labels: {{- include "fairlog.labels" . | nindent 4 }}
rules:
  - apiGroups: [kueue.x-k8s.io]
    resources:
      [admissionchecks, clusterqueues, cohorts, localqueues, provisioningrequestconfigs, resourceflavors, topologies,
       workloadpriorityclasses]
    verbs: [list, watch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests]
    verbs: [list, watch]
  {{- if include "fairlog.inCharge" . }}
  - apiGroups: [kueue.x-k8s.io]
    resources:
      [admissionchecks/status, clusterqueues/status, cohorts/status, localqueues/status,
       provisioningrequestconfigs/status, resourceflavors/status, topologies/status, workloadpriorityclasses/status]
    verbs: [patch]
  # To take Kueue's finalizer off those that are deleted.
  - apiGroups: [kueue.x-k8s.io]
    resources: [admissionchecks, clusterqueues, resourceflavors, topologies]
    verbs: [patch]
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [create, delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $bridge }}-kueue
  labels: {{- include "fairlog.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $bridge }}-kueue
subjects:
  - kind: ServiceAccount
    name: {{ $bridge }}
    namespace: {{ quote .Release.Namespace }}
{{- end }}
