"""Prometheus metrics. They are read from the projections at each scrape, so what is gone has no series."""

import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate

from prometheus_client import REGISTRY, Metric
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from fairlog.projector.projection import Projection
from fairlog.readmodel.balances import budgets_at
from fairlog.readmodel.keys import Position
from fairlog.readmodel.rollup import rolled_up
from fairlog.readmodel.viewed import ViewedPool
from fairlog.readmodel.views import QueueView
from fairlog_schemas.decisions import Admitted
from fairlog_schemas.ledger import Entry

_WAIT_BOUNDS_S = (0.1, 1, 10, 60, 300, 900, 3600, 4 * 3600, 86_400, 7 * 86_400)
_QUEUE = ["pool", "cluster_queue"]
_CELL = [*_QUEUE, "flavor", "resource"]


class _Waits:
    def __init__(self) -> None:
        self.counts = [0] * (len(_WAIT_BOUNDS_S) + 1)
        self.sum_s = 0.0


class Metrics(Collector):
    def __init__(self) -> None:
        self.stopped: set[int] = set()
        self._shown: dict[int, tuple[Projection, Position]] = {}
        self._waits: dict[str, dict[str, _Waits]] = {}  # by pool and ClusterQueue

    def show(self, partition: int, projection: Projection, position: Position) -> None:
        self._shown[partition] = projection, position
        for pool, viewed in projection.pools.items():
            waits, queues = self._waits.get(pool, {}), viewed.pool.state.queues  # the view may lack the newest
            if len(waits) > len(queues):
                self._waits[pool] = {name: waits[name] for name in waits if ("cluster_queue", name) in queues}

    def forget(self, partition: int) -> None:
        if shown := self._shown.pop(partition, None):
            for pool in shown[0].pools:
                self._waits.pop(pool, None)

    def observe(self, viewed: ViewedPool, entry: Entry) -> None:
        """Call it straight after the entry is applied."""
        for decision in entry.decisions:
            if type(decision) is Admitted and decision.attempt == 1 and not decision.adopted:
                wait_s = viewed.age_ms(decision.workload) / 1000
                by_queue = self._waits.setdefault(entry.pool, {})
                waits = by_queue.get(decision.cluster_queue) or by_queue.setdefault(decision.cluster_queue, _Waits())
                waits.counts[bisect_left(_WAIT_BOUNDS_S, wait_s)] += 1
                waits.sum_s += wait_s

    def collect(self) -> Iterator[Metric]:
        queues = [
            (pool, queue)
            for projection, _ in self._shown.values()
            for pool, writer in list(projection.writers.items())
            for queue in rolled_up([queue for _, queue in sorted(writer.queues.copy().items())])
            if queue.kind == "cluster_queue"
        ]
        yield from _workload_counts(queues)
        yield from _quotas(queues)
        yield self._wait_times(queues)
        yield from self._budgets()
        lag = GaugeMetricFamily("fairlog_projector_lag", "Ledger records not yet in the view.", labels=["partition"])
        for partition, (_, position) in self._shown.items():
            lag.add_metric([str(partition)], max(0, position.end_offset - position.offset))
        yield lag
        stopped = GaugeMetricFamily("fairlog_projector_stopped", "1 if damage or a bug stops it.", labels=["partition"])
        for partition in self.stopped | self._shown.keys():
            stopped.add_metric([str(partition)], partition in self.stopped)
        yield stopped

    def _budgets(self) -> Iterator[Metric]:
        now_ms = time.time_ns() // 10**6
        budgets = [
            (pool, budget)
            for projection, _ in self._shown.values()
            for pool, writer in list(projection.writers.items())
            for budget in budgets_at(writer.budgets.copy().values(), max(now_ms, writer.viewed.pool.time_ms))
        ]
        for field, what in (("hours", "allows"), ("spent", "has spent"), ("committed", "has committed")):
            name = "fairlog_budget_hours" if field == "hours" else f"fairlog_budget_{field}_hours"
            family = GaugeMetricFamily(name, f"The hours that a budget {what}.", labels=["pool", "budget", "resource"])
            for pool, budget in budgets:
                family.add_metric([pool, budget.name, budget.resource], getattr(budget, field).milli / 1000)
            yield family

    def _wait_times(self, queues: list[tuple[str, QueueView]]) -> Metric:
        family = HistogramMetricFamily(
            "fairlog_admission_wait_seconds", "Time from submission to first admission.", labels=_QUEUE
        )
        for pool, queue in queues:
            if waits := self._waits.get(pool, {}).get(queue.name):
                bounds = [*(str(float(bound)) for bound in _WAIT_BOUNDS_S), "+Inf"]
                family.add_metric(
                    [pool, queue.name], [*zip(bounds, accumulate(waits.counts), strict=True)], waits.sum_s
                )
        return family


def _workload_counts(queues: list[tuple[str, QueueView]]) -> Iterator[Metric]:
    pending = GaugeMetricFamily("fairlog_pending_workloads", "Workloads that wait.", labels=[*_QUEUE, "status"])
    admitted = GaugeMetricFamily("fairlog_admitted_workloads", "Workloads admitted and not evicted.", labels=_QUEUE)
    evicting = GaugeMetricFamily("fairlog_evicting_workloads", "Workloads evicted and not released.", labels=_QUEUE)
    for pool, queue in queues:
        counts = queue.workloads
        pending.add_metric([pool, queue.name, "active"], counts.waiting - counts.inadmissible)
        pending.add_metric([pool, queue.name, "inadmissible"], counts.inadmissible)
        admitted.add_metric([pool, queue.name], counts.admitted)
        evicting.add_metric([pool, queue.name], counts.evicting)
    yield from (pending, admitted, evicting)


def _quotas(queues: list[tuple[str, QueueView]]) -> Iterator[Metric]:
    for field in ("nominal", "used", "borrowed", "lent"):
        family = GaugeMetricFamily(f"fairlog_quota_{field}", f"A queue's {field} amount of a resource.", labels=_CELL)
        for pool, queue in queues:
            for quota in queue.quotas:
                family.add_metric([pool, queue.name, quota.flavor, quota.resource], getattr(quota, field).milli / 1000)
        yield family


@contextmanager
def exported_metrics() -> Iterator[Metrics]:
    """In the default registry, which `--http` serves."""
    REGISTRY.register(metrics := Metrics())
    try:
        yield metrics
    finally:
        REGISTRY.unregister(metrics)
