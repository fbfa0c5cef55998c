# Each Job needs whole nodes of one rack. tune takes the rack that it fills. sweep wants four nodes, and makes do with three.
apiVersion: batch/v1
kind: Job
metadata:
  name: tune
  labels: {kueue.x-k8s.io/queue-name: training}
spec:
  parallelism: 2
  template:
    metadata:
      annotations: {kueue.x-k8s.io/podset-required-topology: example.com/rack}
    spec:
      restartPolicy: Never
      containers: [{name: train, image: train, resources: {limits: {nvidia.com/gpu: 8}}}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
  labels: {kueue.x-k8s.io/queue-name: training}
  annotations: {kueue.x-k8s.io/job-min-parallelism: "2"}
spec:
  parallelism: 4
  template:
    metadata:
      annotations: {kueue.x-k8s.io/podset-required-topology: example.com/rack}
    spec:
      restartPolicy: Never
      containers: [{name: train, image: train, resources: {limits: {nvidia.com/gpu: 8}}}]
