{{/* The kinds that the bridge queues, as rules for roles and policies. formats/kubernetes has their adapters. */}}

{{- define "fairlog.suspendedKinds" -}}
- {apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
- {apiGroups: [jobset.x-k8s.io], apiVersions: [v1alpha2], resources: [jobsets]}
- {apiGroups: [kubeflow.org], apiVersions: [v1], resources: [pytorchjobs, tfjobs, xgboostjobs, paddlejobs, jaxjobs]}
- {apiGroups: [kubeflow.org], apiVersions: [v2beta1], resources: [mpijobs]}
- {apiGroups: [trainer.kubeflow.org], apiVersions: [v1alpha1], resources: [trainjobs]}
- {apiGroups: [ray.io], apiVersions: [v1], resources: [rayjobs, rayclusters]}
- {apiGroups: [workload.codeflare.dev], apiVersions: [v1beta2], resources: [appwrappers]}
{{- end }}

{{- define "fairlog.cronKinds" -}}
- {apiGroups: [batch], apiVersions: [v1], resources: [cronjobs]}
{{- end }}

{{- define "fairlog.appKinds" -}}
- {apiGroups: [apps], apiVersions: [v1], resources: [deployments, replicasets, statefulsets]}
{{- end }}

{{- define "fairlog.leaderKinds" -}}
- {apiGroups: [leaderworkerset.x-k8s.io], apiVersions: [v1], resources: [leaderworkersets]}
{{- end }}

{{- define "fairlog.podKinds" -}}
- {apiGroups: [""], apiVersions: [v1], resources: [pods]}
{{- end }}

{{- define "fairlog.allKinds" -}}
{{- range list "suspended" "cron" "app" "leader" "pod" }}
{{ include (printf "fairlog.%sKinds" .) $ }}
{{- end }}
{{- end }}

{{/* Takes the name of one of those lists, and then the operations. */}}
{{- define "fairlog.rules" -}}
{{- range include (printf "fairlog.%sKinds" (first .)) . | fromYamlArray }}
- {{ merge (dict "operations" (rest $)) . | toJson }}
{{- end }}
{{- end }}

{{/* What these own is part of their workload. Of a batch Job, that holds for pods alone. */}}
{{- define "fairlog.enclosingKinds" -}}
{{- list
  "jobset.x-k8s.io/v1alpha2/JobSet" "kubeflow.org/v1/PyTorchJob" "kubeflow.org/v1/TFJob" "kubeflow.org/v1/XGBoostJob"
  "kubeflow.org/v1/PaddleJob" "kubeflow.org/v1/JAXJob" "kubeflow.org/v2beta1/MPIJob" "trainer.kubeflow.org/v1alpha1/TrainJob"
  "ray.io/v1/RayJob" "ray.io/v1/RayCluster" "workload.codeflare.dev/v1beta2/AppWrapper"
  | toJson | replace "\"" "'"
}}
{{- end }}
