# Two racks of GPU nodes, in Kueue's and Kubernetes' own words. Rack a has two nodes, and rack b three.
apiVersion: kueue.x-k8s.io/v1beta2
kind: Topology
metadata: {name: racks}
spec:
  levels: [{nodeLabel: example.com/rack}, {nodeLabel: kubernetes.io/hostname}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: gpu}
spec:
  nodeLabels: {example.com/kind: gpu}
  topologyName: racks
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: training}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [nvidia.com/gpu]
    flavors:
    - name: gpu
      resources: [{name: nvidia.com/gpu, nominalQuota: 40}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: training}
spec: {clusterQueue: training}
---
apiVersion: v1
kind: NodeList
items:
- metadata: {name: a1, labels: {example.com/kind: gpu, example.com/rack: a, kubernetes.io/hostname: a1}}
  status: {allocatable: {nvidia.com/gpu: 8}}
- metadata: {name: a2, labels: {example.com/kind: gpu, example.com/rack: a, kubernetes.io/hostname: a2}}
  status: {allocatable: {nvidia.com/gpu: 8}}
- metadata: {name: b1, labels: {example.com/kind: gpu, example.com/rack: b, kubernetes.io/hostname: b1}}
  status: {allocatable: {nvidia.com/gpu: 8}}
- metadata: {name: b2, labels: {example.com/kind: gpu, example.com/rack: b, kubernetes.io/hostname: b2}}
  status: {allocatable: {nvidia.com/gpu: 8}}
- metadata: {name: b3, labels: {example.com/kind: gpu, example.com/rack: b, kubernetes.io/hostname: b3}}
  status: {allocatable: {nvidia.com/gpu: 8}}
