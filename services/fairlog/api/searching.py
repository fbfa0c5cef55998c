"""Questions about workloads for which the view has no index. A worker answers them from the pool's engine."""

from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from fairlog.api.engines import Engines
from fairlog.audit.moments import Moment
from fairlog.explain.asking import explain_named
from fairlog.explain.results import Reason
from fairlog.readmodel.memory import MemoryReader, all_workloads
from fairlog.readmodel.reader import HOLDING_STATES, QUEUES, Page, WorkloadQuery
from fairlog.readmodel.views import QueueView, WorkloadView
from fairlog_schemas.codec import encode

Test = Callable[[WorkloadView], bool]
_LIMIT_CODES = ("user_limit", "group_limit")
_MOST_TRIES_EACH = 5


class HeldUser(Struct, frozen=True, kw_only=True):
    """A user with waiting work that a limit holds back: their own, or their group's. `workload` is one such."""

    user: str
    workload: str
    reason: Reason


async def found_workloads(
    engines: Engines, pool: str, at: Moment | None, query: WorkloadQuery, node: str | None, is_loose: bool
) -> Page[WorkloadView]:
    viewed = await engines.viewed(pool, at)
    reader, tests = MemoryReader([viewed]), list[Test]()
    if node is not None:
        tests.append(lambda view: view.state in HOLDING_STATES and any(node in one.nodes for one in view.assignments))
    if is_loose:
        tests += _loose_tests(query, all_workloads(viewed), (await reader.rows(pool, QUEUES)).items)
        query = replace(query, prefix="", user=None, queue=None)
    return await reader.workloads(pool, query, lambda view: all(test(view) for test in tests))


def _loose_tests(query: WorkloadQuery, views: list[WorkloadView], queues: list[QueueView]) -> list[Test]:
    part = query.prefix.casefold()
    tests: list[Test] = [lambda view: part in view.name.casefold()]
    if query.user is not None:
        users = _meant(query.user, {view.user or "" for view in views})
        tests.append(lambda view: (view.user or "") in users)
    if query.queue is not None:
        meant = _meant(query.queue, {queue.name for queue in queues} | {view.queue or "" for view in views})
        parents = {queue.name: queue.parent for queue in queues if queue.kind == "cohort"}

        def is_meant(cohort: str | None) -> bool:
            return cohort is not None and (cohort in meant or is_meant(parents.get(cohort)))

        below = {queue.name for queue in queues if queue.kind == "cluster_queue" and is_meant(queue.parent)}
        tests.append(lambda view: view.queue in meant or view.cluster_queue in meant or view.cluster_queue in below)
    return tests


def _meant(typed: str, names: set[str]) -> set[str]:
    """A whole name means itself alone, so that `u1` does not bring `u10`."""
    return {typed} if typed in names else {name for name in names if typed.casefold() in name.casefold()}


async def held_users(engines: Engines, pool: str, at: Moment | None) -> Page[HeldUser]:
    """Of a user's waiting workloads in each queue, the first few that differ in what they ask for are explained."""
    viewed = await engines.viewed(pool, at)
    waiting = [view for view in all_workloads(viewed) if view.state == "waiting" and view.user]
    held: dict[str, HeldUser] = {}
    tried: dict[tuple[str, str | None], set[bytes]] = {}
    for view in sorted(waiting, key=lambda view: (-view.priority, view.uid)):
        user, key, request = view.user or "", f"{view.namespace}/{view.name}", encode((view.groups, view.requests))
        requests = tried.setdefault((user, view.cluster_queue), set())
        if user not in held and request not in requests and len(requests) < _MOST_TRIES_EACH:
            requests.add(request)
            with suppress(StopIteration):
                reason = next(one for one in explain_named(viewed, key, quick=True).reasons if one.code in _LIMIT_CODES)
                held[user] = HeldUser(user=user, workload=key, reason=reason)
    freshness = (await MemoryReader([viewed]).rows(pool, QUEUES, "")).view
    return Page(items=[held[user] for user in sorted(held)], total=len(held), view=freshness)
