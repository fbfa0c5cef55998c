{{- if .Values.bridge.enabled }}
{{- $name := printf "%s-bridge" (include "fairlog.name" .) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "fairlog.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "fairlog.labels" . | nindent 4 }}
rules:
  {{- $verbs := ternary "get, list, watch" "get, list, watch, patch" .Values.bridge.shadow }}
  {{- range include "fairlog.suspendedKinds" . | fromYamlArray }}
  - {apiGroups: {{ toJson .apiGroups }}, resources: {{ toJson .resources }}, verbs: [{{ $verbs }}]}
  {{- end }}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [get, list, watch]}
  - {apiGroups: [trainer.kubeflow.org], resources: [clustertrainingruntimes, trainingruntimes], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaimtemplates, resourceslices], verbs: [list, watch]}
  - apiGroups: [""]
    resources: [limitranges, namespaces, nodes, pods]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  {{- if include "fairlog.inCharge" . }}
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, patch, delete]  # policy-pods.yaml narrows the last two
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [patch]  # policy-namespaces.yaml narrows this
  - apiGroups: [""]
    resources: [events, pods/eviction]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "fairlog.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ quote .Release.Namespace }}
{{- end }}
