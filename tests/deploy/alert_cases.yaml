# Series have a value a minute, in promtool's notation. A case changes the healthy ones, and "" removes one.
healthy:
  fairlog_scheduler_lag{partition="0"}: 3x200
  fairlog_scheduler_lag{partition="1"}: 0x200
  fairlog_scheduler_held_back{partition="0"}: 0x200
  fairlog_projector_lag{partition="0"}: 5x200
  fairlog_projector_lag{partition="1"}: 0x200
  fairlog_dead_records_total: 7x200
  fairlog_scheduler_stopped{partition="0"}: 0x200
  fairlog_topic_problems: 0x200
  fairlog_retimed_events_total: 0x200
  fairlog_api_request_seconds_count{route="/v1/events",status="200"}: 0+100x200
  fairlog_api_request_seconds_count{route="/v1/events",status="504"}: 0+1x200
  fairlog_executors{pool="lab",state="up"}: 9x200
  fairlog_executors{pool="lab",state="off"}: 1x200
  fairlog_kubernetes_backlog: 2x200
  fairlog_kubernetes_refused_resources: 0x200
  fairlog_kubernetes_api_errors_total{code="409"}: 0+50x200
  kube_deployment_status_replicas_unavailable{namespace="f",deployment="fairlog-bridge"}: 0x200
  kube_deployment_status_replicas_unavailable{namespace="f",deployment="shop-api"}: 1x200

cases:
  - name: all is well
    firing: []
  - name: a burst, a takeover and a short transaction
    series:
      fairlog_scheduler_lag{partition="0"}: 0x26 90000x3
      fairlog_scheduler_lag{partition="1"}: 0x28 stale
      fairlog_scheduler_held_back{partition="0"}: 0x28 4 4
    firing: []
  - name: no scheduler
    series: {'fairlog_scheduler_lag{partition="0"}': 0x5 stale, 'fairlog_scheduler_lag{partition="1"}': ""}
    firing: ['{alertname="FairlogSchedulersDown"}']
  - name: a partition without a scheduler
    series: {'fairlog_scheduler_lag{partition="1"}': ""}
    firing: ['{alertname="FairlogPartitionUndecided",partition="1"}']
  - name: a partition stops
    series: {'fairlog_scheduler_stopped{partition="0"}': 0x29 1}
    firing: ['{alertname="FairlogPartitionStopped",partition="0"}']
  - name: a partition's view stops
    series: {'fairlog_projector_stopped{partition="1"}': 0x29 1}
    firing: ['{alertname="FairlogPartitionStopped",partition="1"}']
  - name: retention is set
    series: {fairlog_topic_problems: 0x29 1}
    firing: ['{alertname="FairlogHistoryAtRisk"}']
  - name: a stamp from the future
    series: {fairlog_retimed_events_total: 0x25 1x5}
    firing: ['{alertname="FairlogClockWrong"}']
  - name: no projector
    series: {'fairlog_projector_lag{partition="0"}': "", 'fairlog_projector_lag{partition="1"}': ""}
    firing: ['{alertname="FairlogProjectorsDown"}']
  - name: an unready pod
    series: {'kube_deployment_status_replicas_unavailable{namespace="f",deployment="fairlog-bridge"}': 1x30}
    firing: ['{alertname="FairlogNotReady",namespace="f",deployment="fairlog-bridge"}']
  - name: events pile up
    series: {'fairlog_scheduler_lag{partition="1"}': 0+1000x30}
    firing: ['{alertname="FairlogSchedulerBehind",partition="1"}']
  - name: an open transaction
    series: {'fairlog_scheduler_held_back{partition="0"}': 1x30}
    firing: ['{alertname="FairlogTransactionOpen",partition="0"}']
  - name: the view falls behind
    series: {'fairlog_projector_lag{partition="0"}': 0+1000x30}
    firing: ['{alertname="FairlogViewBehind",partition="0"}']
  - name: the first engine failure
    series: {'fairlog_engine_failures_total{pool="gpu"}': _x20 1x10}
    firing: ['{alertname="FairlogEngineFailed",pool="gpu"}']
  - name: an engine failure long ago
    series: {'fairlog_engine_failures_total{pool="gpu"}': 1x200}
    at: 2h
    firing: []
  - name: a second engine failure
    series: {'fairlog_engine_failures_total{pool="gpu"}': 1x100 2x100}
    at: 2h
    firing: ['{alertname="FairlogEngineFailed",pool="gpu"}']
  - name: a dead record
    series: {fairlog_dead_records_total: 7x25 8x5}
    firing: ['{alertname="FairlogDeadRecords"}']
  - name: the API fails
    series: {'fairlog_api_request_seconds_count{route="/v1/events",status="504"}': 0+10x30}
    firing: ['{alertname="FairlogApiFailing"}']
  - name: the bridge is refused
    series: {'fairlog_kubernetes_api_errors_total{code="403"}': 0+1x30}
    firing: ['{alertname="FairlogBridgeRefused",code="403"}']
  - name: a ClusterQueue is refused
    series: {fairlog_kubernetes_refused_resources: 1x30}
    firing: ['{alertname="FairlogResourceRefused"}']
  - name: a machine is dead, and work waits for it
    series: {'fairlog_executors{pool="lab",state="given_up"}': 1x30, 'fairlog_unserved_workloads{pool="lab"}': 3x30}
    firing: ['{alertname="FairlogExecutorSilent",pool="lab"}', '{alertname="FairlogWorkUnserved",pool="lab"}']
  - name: the bridge falls behind
    series: {fairlog_kubernetes_backlog: 500x30}
    firing: ['{alertname="FairlogBridgeBehind"}']
  - name: a budget is nearly spent
    series:
      'fairlog_budget_hours{pool="gpu",budget="bio",resource="gpu"}': 100x30
      'fairlog_budget_spent_hours{pool="gpu",budget="bio",resource="gpu"}': 91x30
      'fairlog_budget_hours{pool="gpu",budget="cs",resource="gpu"}': 100x30
      'fairlog_budget_spent_hours{pool="gpu",budget="cs",resource="gpu"}': 89x30
    firing: ['{alertname="FairlogBudgetNearlySpent",pool="gpu",budget="bio",resource="gpu"}']
  - name: the archive cannot be written
    series: {'fairlog_archiver_stopped{partition="0"}': 1x30}
    firing: ['{alertname="FairlogArchivingStopped",partition="0"}']
  - name: signed heads are not taken
    series: {fairlog_archiver_unposted_heads: 2x30}
    firing: ['{alertname="FairlogHeadsNotPosted"}']
