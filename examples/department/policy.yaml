- {type: pool.set, nodes: true, usage_half_life_s: 604800}
- {type: node.set, name: n1, capacity: {gpu: 4}}
- {type: node.set, name: n2, capacity: {gpu: 4}}

- amend: cluster_queue
  name: gpus
  default_runtime_s: 14400
  max_runtime_s: 86400
  min_runtime_s: 600
  max_priority: 10
  order_by_usage: user

- type: limits.set
  cluster_queue: gpus
  limits: [{users: ["*"], max_waiting: 50}]

- type: budget.set
  name: biology
  account: bio
  hours: {gpu: 150}
  period: month
  comment: allocation round 12

- type: window.set
  name: course
  from: 2040-03-07T09:00:00Z
  until: 2040-03-07T12:00:00Z
  nodes: [n2]
  groups: [students]
  reason: deep learning lab
