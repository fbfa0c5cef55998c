"""The small phrases that messages are made of."""

from collections.abc import Sequence

from fairlog.engine.queries import WORKLOADS, Amounts, Diagnosis, Pods, Queue
from fairlog_schemas.decisions import Assignment, Evicted
from fairlog_schemas.parts import Taint
from fairlog_schemas.quantity import Quantity
from fairlog_schemas.times import LATEST_MS, format_time

MOST_LISTED = 5
_RULES = {
    "within_queue": "it ranks higher in the same ClusterQueue",
    "reclaim": "its queue took back quota that was borrowed",
    "borrow": "it has higher priority, and its queue may preempt in order to borrow",
    "fair_sharing": "this workload's queue had more than its fair share",
}
_EVICTIONS = {
    "drained": "evicted because its queue was set to HoldAndDrain",
    "node_deleted": "evicted because one of its nodes was deleted",
    "suspended": "evicted because it was suspended",
    "cancelled": "evicted because it was cancelled",
    "time_limit": "evicted because it ran longer than its max_runtime_s",
    "start_timeout": "evicted because its executor did not start it within start_timeout_s",
    "budget": "evicted because it has no max_runtime_s and its budget is spent",
    "window": "evicted because a window keeps one of its nodes for others",
    "displaced": "evicted because its displaced pods had no other place",
    "lost": "reported lost by its executor",
}


def quantity(resource: str, amount: int) -> Quantity:
    """Workloads are counted whole, and all else in thousandths."""
    return Quantity.from_milli(max(0, amount) * (1000 if resource == WORKLOADS else 1))


def amount_of(resource: str, amount: int) -> str:
    return counted(amount, "workload") if resource == WORKLOADS else f"{quantity(resource, amount)} {resource}"


def amounts_of(amounts: Amounts) -> str:
    return listed([amount_of(resource, amount) for resource, amount in amounts.items()])


def asked_by(pods: Pods) -> str:
    """Each pod's own requests, without what the pool counts besides."""
    return amounts_of({name: amount for name, amount in pods.each.items() if name in pods.spec.requests})


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str]) -> str:
    """`a, b and c`, with a count in place of all but the first few."""
    if len(items) > MOST_LISTED:
        items = [*items[:MOST_LISTED], f"{len(items) - MOST_LISTED:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def taint_words(taints: Sequence[Taint]) -> str:
    return listed([f"{taint.key}{'=' * bool(taint.value)}{taint.value}:{taint.effect}" for taint in taints])


def of_pod_set(diagnosis: Diagnosis, pods: Pods) -> str:
    """Nothing, for a workload that has only one."""
    if len(diagnosis.workload.shape.pod_sets) == 1:
        return ""
    beside = f", beside {listed(diagnosis.placed_before)}" if diagnosis.placed_before else ""
    return f" (pod set {pods.name}{beside})"


def titled(queue: Queue) -> str:
    return f"{'cohort' if queue.is_cohort else 'ClusterQueue'} {queue.name}"


def moment(time_ms: int) -> str:
    """Time limits can add up to more than the calendar holds."""
    return format_time(min(time_ms, LATEST_MS))


def whereabouts(cluster_queue: str, assignments: Sequence[Assignment]) -> str:
    flavors = sorted({flavor for each in assignments for flavor in each.flavors.values()})
    nodes = sorted({node for each in assignments for node in each.nodes})
    parts = [f"ClusterQueue {cluster_queue}"]
    for lead, names in (("with flavor", flavors), ("on node", nodes)):
        if names:
            parts.append(f"{lead}{'s' * (len(names) > 1)} {listed(names)}")
    return " ".join(parts)


def how_evicted(decision: Evicted) -> str:
    if decision.reason != "preempted":
        return _EVICTIONS.get(decision.reason, f"evicted ({decision.reason})")
    why = _RULES.get(decision.rule or "")
    return f"preempted by {decision.by} under the rule {decision.rule}" + (f": {why}" if why else "")
