"""Questions about workloads for which the view has no index. A worker answers them from the pool's engine."""

from heapq import nsmallest

from msgspec import Struct
from msgspec.structs import replace

from fairlog.api.engines import Engines
from fairlog.audit.moments import Moment
from fairlog.engine.queries import State, Workload, is_at_a_limit
from fairlog.explain.reasons import limit_reason, telling_reason
from fairlog.explain.results import Reason
from fairlog.readmodel.memory import MemoryReader, freshness_of
from fairlog.readmodel.reader import HOLDING_STATES, QUEUES, Page, WorkloadQuery
from fairlog.readmodel.render.amounts import resources
from fairlog.readmodel.viewed import ViewedPool
from fairlog.readmodel.views import QueueView, WorkloadView
from fairlog_schemas.quantity import Resources
from fairlog_schemas.times import format_time


class HeldUser(Struct, frozen=True, kw_only=True):
    """A user with waiting work that a limit holds back: their own, or their group's. `workload` is one such."""

    user: str
    workload: str
    reason: Reason


class Wait(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A waiting workload, and the reason that says most."""

    workload: str
    user: str | None = None
    requests: Resources
    submitted: str
    reason: Reason


async def found_workloads(
    engines: Engines, pool: str, at: Moment | None, query: WorkloadQuery, node: str | None, is_loose: bool
) -> Page[WorkloadView]:
    """Making a workload's view is what costs, so the node and the name narrow the keys first."""
    viewed = await engines.viewed(pool, at)
    reader, part = MemoryReader([viewed]), query.prefix.casefold() if is_loose else ""
    keys = viewed.workload_keys() if node is None else _keys_on(viewed, node)
    views = [view for key in keys if part in key.partition("/")[2].casefold() and (view := viewed.workload(key))]
    if node is not None:
        views = [view for view in views if view.state in HOLDING_STATES and _has_pods_on(view, node)]
    if is_loose:
        views = _loosely_matched(viewed, query, views, (await reader.rows(pool, QUEUES)).items)
        query = replace(query, prefix="", user=None, queue=None)
    return await reader.workloads(pool, query, views)


def _keys_on(viewed: ViewedPool, name: str) -> set[str]:
    node = viewed.pool.state.cluster.nodes.get(name)
    return {claim.workload.key for claim in node.claims} if node else set()


def _has_pods_on(view: WorkloadView, node: str) -> bool:
    return any(node in each.nodes for each in view.assignments)


def _loosely_matched(
    viewed: ViewedPool, query: WorkloadQuery, views: list[WorkloadView], queues: list[QueueView]
) -> list[WorkloadView]:
    everyone: list[Workload | WorkloadView] = [*viewed.pool.state.workloads.values(), *viewed.ended.values()]
    if query.user is not None:
        users = _meant(query.user, {each.user or "" for each in everyone})
        views = [view for view in views if (view.user or "") in users]
    if query.queue is None:
        return views
    meant = _meant(query.queue, {queue.name for queue in queues} | {each.queue or "" for each in everyone})
    parents = {queue.name: queue.parent for queue in queues if queue.kind == "cohort"}

    def is_meant(cohort: str | None) -> bool:
        return cohort is not None and (cohort in meant or is_meant(parents.get(cohort)))

    below = {queue.name for queue in queues if queue.kind == "cluster_queue" and is_meant(queue.parent)}
    return [view for view in views if view.queue in meant or view.cluster_queue in meant or view.cluster_queue in below]


def _meant(typed: str, names: set[str]) -> set[str]:
    """A whole name means itself alone, so that `u1` does not bring `u10`."""
    return {typed} if typed in names else {name for name in names if typed.casefold() in name.casefold()}


async def longest_waits(engines: Engines, pool: str, at: Moment | None, user: str | None, limit: int) -> Page[Wait]:
    viewed = await engines.viewed(pool, at)
    state = viewed.pool.state
    waiting = [workload for workload in _waiting(state) if user in (None, workload.user)]
    waits = [
        Wait(
            workload=workload.key,
            user=workload.user or None,
            requests=resources(workload.shape.total),
            submitted=format_time(workload.submitted_ms),
            reason=telling_reason(state, workload),
        )
        for workload in nsmallest(limit, waiting, key=lambda workload: workload.uid)
    ]
    return Page(items=waits, total=len(waiting), view=freshness_of(viewed))


async def held_users(engines: Engines, pool: str, at: Moment | None) -> Page[HeldUser]:
    """Of a user's workloads in each line, those that differ in what they ask for are put to the limits."""
    viewed = await engines.viewed(pool, at)
    state = viewed.pool.state
    held: dict[str, HeldUser] = {}
    tried: set[object] = set()
    for workload in sorted(_waiting(state), key=lambda workload: (-workload.priority, workload.uid)):
        user, queue = workload.user, workload.queued_in
        if not user or queue is None or not queue.limited_path or user in held:
            continue
        if (request := (user, queue, workload.limited_groups, workload.application, workload.shape.key)) not in tried:
            tried.add(request)
            if is_at_a_limit(state, workload, queue) and (reason := limit_reason(state, workload, queue)):
                held[user] = HeldUser(user=user, workload=workload.key, reason=reason)
    return Page(items=[held[user] for user in sorted(held)], total=len(held), view=freshness_of(viewed))


def _waiting(state: State) -> list[Workload]:
    return [workload for workload in state.by_uid.values() if workload.attempt is None and workload.active]
