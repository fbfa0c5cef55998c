# The same quotas as cluster.yaml, but with no cohort: no team can borrow.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: language}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [gpu]
    flavors:
    - name: a100
      resources: [{name: gpu, nominalQuota: 16}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: robotics}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [gpu]
    flavors:
    - name: a100
      resources: [{name: gpu, nominalQuota: 8}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: vision}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [gpu]
    flavors:
    - name: a100
      resources: [{name: gpu, nominalQuota: 8}]
