apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: default
  labels: {fairlog.io/queue: main}
spec:
  suspend: true
  parallelism: 2
  completions: 2
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: busybox
        command: [sleep, "30"]
        resources:
          requests: {cpu: 1, memory: 200Mi}
