# Prometheus alert rules, for one fairlog in a Prometheus. `docs` is a page in fairlog's repository.
groups:
  - name: fairlog
    rules:
      - alert: FairlogSchedulersDown
        expr: absent(fairlog_scheduler_lag)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No scheduler works, so nothing is admitted or evicted.
          description: Run `fairlog status`, and start a scheduler. Events wait in Kafka, so do not send them again.
          docs: docs/operations.md#when-something-fails

      - alert: FairlogPartitionUndecided
        expr: (max by (partition) (fairlog_projector_lag) unless on (partition) fairlog_scheduler_lag) and on () fairlog_scheduler_lag
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No scheduler decides the pools of partition {{ $labels.partition }}.
          description: Run `fairlog status`, and search the schedulers' logs for `this partition is stopped`.
          docs: docs/operations.md#when-something-fails

      - alert: FairlogPartitionStopped
        expr: max by (partition) (fairlog_scheduler_stopped > 0 or fairlog_projector_stopped > 0)
        labels: {severity: critical}
        annotations:
          summary: Damage or a bug has stopped the pools or the view of partition {{ $labels.partition }}.
          description: Run `fairlog status`, which names the cause. Its events wait in Kafka, so do not send them again.
          docs: docs/operations.md#repairing-a-damaged-ledger

      - alert: FairlogHistoryAtRisk
        expr: max(fairlog_topic_problems) > 0
        labels: {severity: critical}
        annotations:
          summary: A topic has a setting that could lose history, or has lost some.
          description: Run `fairlog status`, and the command that it prints. Until then no scheduler or projector can start.
          docs: docs/operations.md#when-something-fails

      - alert: FairlogClockWrong
        expr: sum(increase(fairlog_retimed_events_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A broker, a scheduler or a pool is minutes ahead of the others.
          description: Search the schedulers' logs for `far ahead`, and set the wrong clock right.
          docs: docs/operations.md#clocks

      - alert: FairlogProjectorsDown
        expr: absent(fairlog_projector_lag)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No projector works, so `fairlog get` and the dashboard show the past.
          description: Run `fairlog status`, and start a projector. Scheduling goes on meanwhile.
          docs: docs/operations.md#when-something-fails

      - alert: FairlogArchivingStopped
        expr: max by (partition) (fairlog_archiver_stopped) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The pools of partition {{ $labels.partition }} are not being archived or signed.
          description: Read the archiver's /readyz, which names the cause. Nothing is lost, as a trim keeps those entries.
          docs: docs/archive.md#what-is-in-it

      - alert: FairlogHeadsNotPosted
        expr: max(fairlog_archiver_unposted_heads) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The outside address does not take the signed heads, so nobody else can vouch for recent history.
          description: Read the archiver's /readyz, and check its --post.
          docs: docs/archive.md#signatures

      # The lag stands still while Kafka is away. Readiness comes from kube-state-metrics.
      - alert: FairlogNotReady
        expr: max by (namespace, deployment) (kube_deployment_status_replicas_unavailable{deployment=~".*fairlog.*-(scheduler|projector|archiver|api|bridge)"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A pod of {{ $labels.deployment }} is not ready.
          description: Read its /readyz, which names what it waits for. A restart does not help while Kafka or Redis is away.
          docs: docs/operations.md#what-to-watch

      - alert: FairlogSchedulerBehind
        expr: max by (partition) (fairlog_scheduler_lag) > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Events come to partition {{ $labels.partition }} faster than they are decided.
          description: Add schedulers if several pools are busy. One busy pool needs a faster core, or to be split.
          docs: docs/operations.md#scaling

      - alert: FairlogTransactionOpen
        expr: max by (partition) (fairlog_scheduler_held_back) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A producer's open transaction holds back the events of partition {{ $labels.partition }}.
          description: End that producer's transaction, or wait for its timeout.
          docs: docs/operations.md#when-something-fails

      - alert: FairlogViewBehind
        expr: max by (partition) (fairlog_projector_lag) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The view of partition {{ $labels.partition }} is far behind the ledger.
          description: See that Redis is up and has memory, and add projectors.
          docs: docs/operations.md#scaling

      # The series begins at 1, which `increase` alone would miss.
      - alert: FairlogEngineFailed
        expr: |
          sum by (pool) (
            increase(fairlog_engine_failures_total[1h]) > 0
            or (fairlog_engine_failures_total unless last_over_time(fairlog_engine_failures_total[1h] offset 1h))
          )
        labels: {severity: critical}
        annotations:
          summary: The engine met a bug in pool {{ $labels.pool }}.
          description: Report it with the scheduler's log, and send again any event that was rejected with `internal_error`.
          docs: docs/operations.md#when-something-fails

      - alert: FairlogDeadRecords
        expr: sum(increase(fairlog_dead_records_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A producer sends records that cannot be read, and they are skipped.
          description: Run `fairlog get dead`, and mend the producer.
          docs: docs/operations.md#when-something-fails

      - alert: FairlogApiFailing
        expr: |
          sum(rate(fairlog_api_request_seconds_count{route=~"/v1/.*", status=~"5.."}[5m]))
          / sum(rate(fairlog_api_request_seconds_count{route=~"/v1/.*"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the API's requests fail.
          description: Run `fairlog status`. A 503 means that Kafka or Redis is away, and a 504 that no scheduler decided in time.
          docs: docs/api.md#errors-and-limits

      - alert: FairlogExecutorSilent
        expr: max by (pool) (fairlog_executors{state=~"silent|given_up"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: An executor of pool {{ $labels.pool }} sends no heartbeats.
          description: Run `fairlog status`, which names it. Start it again, or cordon or delete its node.
          docs: docs/machines.md#when-a-machine-falls-silent

      - alert: FairlogWorkUnserved
        expr: max by (pool) (fairlog_unserved_workloads) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Work in pool {{ $labels.pool }} waits for an executor that is not there.
          description: Run `fairlog status`, which names the executor. Start it, or cancel the work.
          docs: docs/machines.md#what-to-watch

      # Conflicts, vanished objects and expired watches are the bridge's daily work.
      - alert: FairlogBridgeRefused
        expr: sum by (code) (rate(fairlog_kubernetes_api_errors_total{code!~"404|409|410"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The bridge's requests to Kubernetes keep failing with status {{ $labels.code }}.
          description: Read the bridge's log. 0 is no answer, 403 its role or a webhook, 422 a policy, and 429 the API server's limits.
          docs: docs/deployment.md#the-bridge

      - alert: FairlogResourceRefused
        expr: max(fairlog_kubernetes_refused_resources) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The pool is not configured as one of Kueue's resources in the cluster says.
          description: Run `kubectl get events -A --field-selector reason=Refused`, or read the bridge's log.
          docs: docs/kueue-resources.md#status

      - alert: FairlogBridgeBehind
        expr: sum(fairlog_kubernetes_backlog) > 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Jobs change faster than the bridge follows them, so they start and stop late.
          description: Give the bridge more CPU, and see whether the API server is slow or throttles it.
          docs: docs/deployment.md#the-bridge

      - alert: FairlogBudgetNearlySpent
        expr: max by (pool, budget, resource) (fairlog_budget_spent_hours / (fairlog_budget_hours > 0)) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Budget {{ $labels.budget }} of pool {{ $labels.pool }} has spent over 90% of its {{ $labels.resource }} hours.
          description: Run `fairlog get budgets`. Once it is spent, its work waits for the next period, or for more hours.
          docs: docs/time.md#budgets
