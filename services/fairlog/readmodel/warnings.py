"""Configuration that is valid, and seldom meant."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from fairlog.readmodel.views import QueueView
from fairlog_schemas import events as ev

_MOST_NAMED = 5


def policy_warnings(pool: str, events: Sequence[ev.ConfigEvent]) -> Iterator[str]:
    queues = [event for event in events if isinstance(event, ev.ClusterQueueSet)]
    cohorts = {event.name: event for event in events if isinstance(event, ev.CohortSet)}
    limited = {
        (event.cohort, event.cluster_queue)
        for event in events
        if isinstance(event, ev.LimitsSet)
        and any("*" in limit.users and limit.max_priority is not None for limit in event.limits)
    }

    def is_capped(queue: ev.ClusterQueueSet) -> bool:
        if queue.max_priority is not None or (None, queue.name) in limited:
            return True
        name = queue.cohort
        while name is not None:
            cohort = cohorts.get(name) or ev.CohortSet(name=name)
            if cohort.max_priority is not None or (name, None) in limited:
                return True
            name = cohort.parent
        return False

    if names := [queue.name for queue in queues if _preempts_by_priority(queue) and not is_capped(queue)]:
        yield f"in pool {pool}, any user of {_some(names)} can evict others with a higher priority; set max_priority"
    remembers = any(isinstance(event, ev.PoolSet) and event.usage_half_life_s for event in events)
    if not remembers and (names := [queue.name for queue in queues if queue.order_by_usage]):
        yield f"in pool {pool}, order_by_usage does nothing in {_some(names)}; give pool.set a usage_half_life_s"


def lack_warnings(pool: str, queues: Sequence[QueueView]) -> Iterator[str]:
    """Of queues whose flavors, topologies or admission checks do not exist."""
    lacking: defaultdict[str, list[str]] = defaultdict(list)
    for queue in queues:
        if queue.inactive is not None and queue.inactive.startswith("missing "):
            lacking[queue.inactive].append(queue.name)
    for cause, names in lacking.items():
        yield f"in pool {pool}, nothing is admitted to {_some(names)}: {cause}; create what is missing"


def _preempts_by_priority(queue: ev.ClusterQueueSet) -> bool:
    policy = queue.preemption
    return policy.within_queue != "Never" or "LowerPriority" in (policy.reclaim, policy.borrow)


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return f"ClusterQueue{'s' * (len(names) > 1)} {', '.join(names[:_MOST_NAMED])}{more}"
