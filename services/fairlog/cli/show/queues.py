"""Pools, the tree of cohorts and ClusterQueues, and LocalQueues."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import astuple

from fairlog.cli.output import amount, amounts, details, sections, stacked, table
from fairlog.readmodel.reader import ENDED_STATES, HOLDING_STATES
from fairlog.readmodel.views import LocalQueueView, PoolView, QueueView, QuotaView, WorkloadState

_COUNTS = ("WAITING", "INADMISSIBLE", "ADMITTED", "EVICTING")
_QUOTAS = ("RESOURCE", "NOMINAL", "USED", "BORROWED", "LENT")


def pools_table(pools: Sequence[PoolView]) -> str:
    groups: list[Sequence[WorkloadState]] = [("waiting",), HOLDING_STATES, ("suspended",), ENDED_STATES]
    rows = (
        (
            pool.name,
            pool.cluster_queues,
            pool.nodes,
            *(sum(pool.workloads[state] for state in states) for states in groups),
            pool.seq,
            pool.time,
            pool.rules,
        )
        for pool in pools
    )
    headers = ("NAME", "CLUSTERQUEUES", "NODES", "WAITING", "ADMITTED", "SUSPENDED", "ENDED", "SEQ", "TIME", "RULES")
    return table(headers, rows)


def pool_details(pool: PoolView) -> str:
    return details(
        [
            ("Name", pool.name),
            ("Last entry", pool.seq),
            ("Time", pool.time),
            ("Head", pool.head),
            ("ClusterQueues", pool.cluster_queues),
            ("Nodes", pool.nodes),
            *((state.capitalize(), count) for state, count in pool.workloads.items()),
        ]
    )


def queues_tables(queues: Sequence[QueueView | LocalQueueView]) -> str:
    tree = [queue for queue in queues if isinstance(queue, QueueView)]
    local_queues = [queue for queue in queues if isinstance(queue, LocalQueueView)]
    return sections(_tree_table(tree) if tree else "", _local_queues_table(local_queues) if local_queues else "")


def queue_details(queue: QueueView | LocalQueueView, others: Sequence[QueueView | LocalQueueView]) -> str:
    """With what is directly below it: a cohort's children, or the LocalQueues that point to a ClusterQueue."""
    counts = [(title.capitalize(), count) for title, count in zip(_COUNTS, astuple(queue.workloads), strict=True)]
    status = ("Status", queue.inactive or "active")
    if isinstance(queue, LocalQueueView):
        names = [("Name", queue.name), ("Namespace", queue.namespace), ("ClusterQueue", queue.cluster_queue)]
        return details([*names, status, *counts])
    fields = details(
        [
            ("Name", queue.name),
            ("Kind", _kind(queue) + (", made by a placement rule" if queue.created_by_rule else "")),
            ("Cohort", queue.parent),
            ("Strategy", queue.strategy),
            status,
            *counts,
            ("Max", amounts(queue.max)),
            ("Max workloads", queue.max_workloads),
            ("Weight", queue.weight),
            ("Share", queue.share),
        ]
    )
    limits = [(*_quota_cells(quota), quota.borrowing_limit, quota.lending_limit) for quota in queue.quotas]
    below = [other for other in others if _above(other) == (queue.kind, queue.name)]
    return sections(
        fields, table((*_QUOTAS, "BORROWING LIMIT", "LENDING LIMIT"), limits) if limits else "", queues_tables(below)
    )


def _above(queue: QueueView | LocalQueueView) -> tuple[str, str | None]:
    return ("cohort", queue.parent) if isinstance(queue, QueueView) else ("cluster_queue", queue.cluster_queue)


def _tree_table(queues: Sequence[QueueView]) -> str:
    rows = (
        row
        for depth, queue in _depth_first(queues)
        for row in stacked(
            ("  " * depth + queue.name, _kind(queue), *astuple(queue.workloads), queue.share),
            [_quota_cells(quota) for quota in queue.quotas] or [(None,) * len(_QUOTAS)],
            (queue.inactive or "",),
        )
    )
    return table(("NAME", "KIND", *_COUNTS, "SHARE", *_QUOTAS, "NOTE"), rows)


def _depth_first(queues: Sequence[QueueView]) -> Iterator[tuple[int, QueueView]]:
    """A queue whose cohort is not among these is shown as a root."""
    cohorts = {queue.name for queue in queues if queue.kind == "cohort"}
    children: defaultdict[str | None, list[QueueView]] = defaultdict(list)
    for queue in sorted(queues, key=lambda queue: queue.name):
        children[queue.parent if queue.parent in cohorts else None].append(queue)

    def below(parent: str | None, depth: int) -> Iterator[tuple[int, QueueView]]:
        for queue in children[parent]:
            yield depth, queue
            if queue.kind == "cohort":
                yield from below(queue.name, depth + 1)

    return below(None, 0)


def _local_queues_table(queues: Sequence[LocalQueueView]) -> str:
    rows = (
        (queue.namespace, queue.name, queue.cluster_queue, *astuple(queue.workloads), queue.inactive or "")
        for queue in queues
    )
    return table(("NAMESPACE", "LOCALQUEUE", "CLUSTERQUEUE", *_COUNTS, "NOTE"), rows)


def _quota_cells(quota: QuotaView) -> tuple[str, ...]:
    resource = f"{quota.resource} ({quota.flavor})" if quota.flavor else quota.resource
    return resource, *map(amount, (quota.nominal, quota.used, quota.borrowed, quota.lent))


def _kind(queue: QueueView) -> str:
    return "Cohort" if queue.kind == "cohort" else "ClusterQueue"
