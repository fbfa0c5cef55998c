"""Keeps each workload on its route, in its line and on its timer, whatever has changed about it."""

from collections.abc import Iterable
from typing import Final

from fairlog.engine.model.lifecycle import TRANSITIONS, Phase
from fairlog.engine.model.routes import Route
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue, QueueId
from fairlog.engine.model.workloads import Checking, Workload
from fairlog.engine.threads import let_other_threads_run

EMPTY_QUEUE_LIFE_MS: Final = 60_000


def advance(workload: Workload, cause: str) -> None:
    phase = TRANSITIONS[cause][workload.phase]
    if phase is not workload.phase and workload.route is not None:
        _count(workload.route, workload, workload.phase, -1)
        _count(workload.route, workload, phase, 1)
    workload.phase = phase


def _count(route: Route, workload: Workload, phase: Phase, sign: int) -> None:
    route.phases[phase] += sign
    if route.headcount is not None and phase is Phase.WAITING:
        route.headcount.add(workload.user, workload.limited_groups, sign)


def join_route(state: State, workload: Workload) -> None:
    if workload.route is not None:
        leave_route(state, workload)
    placed_in = workload.placed_in
    key = (workload.namespace, workload.queue if placed_in is None else placed_in, placed_in is not None)
    route = state.routes.get(key)
    if route is None:
        route = state.routes[key] = Route(key)
        _retarget(state, route, _target_of(state, route))
    workload.route = route
    route.uids[workload.uid] = None
    _count(route, workload, workload.phase, 1)


def leave_route(state: State, workload: Workload) -> None:
    route, workload.route = workload.route, None
    if route is None:
        return
    del route.uids[workload.uid]
    _count(route, workload, workload.phase, -1)
    _note_local_queue(state, route)
    if not route.uids:
        del state.routes[route.key]
        _retarget(state, route, None)


def review_routes(state: State, routes: Iterable[Route]) -> None:
    """Their queues, namespaces or ACLs have changed."""
    for route in list(routes):
        state.agenda.routes.setdefault(route, route.destination)
        route.destination = None
        _retarget(state, route, _target_of(state, route))
        if state.changes is not None and route.phases[Phase.WAITING]:  # work may now be out of line for another reason
            on_route = [state.by_uid[uid] for uid in route.uids]
            state.changes.workloads.update({w.uid: w for w in on_route if w.queued_in is None and w.attempt is None})


def move_to_line(state: State, workload: Workload, queue: Queue | None) -> None:
    before, workload.queued_in = workload.queued_in, queue
    for line, sign in ((before, -1), (queue, 1)):
        if line is not None:
            line.waiting += sign
            if state.changes is not None:
                state.changes.queues.add(line.id)
    _note(state, workload)


def note_change(state: State, workload: Workload) -> None:
    """Call it after any change of a workload. One that cannot wait leaves its line; the routing rule does the rest."""
    if workload.can_wait:
        state.agenda.to_route[workload.uid] = workload
    elif workload.queued_in is not None:
        state.agenda.left.setdefault(workload.uid, workload.queued_in)
        move_to_line(state, workload, None)
        return
    _note(state, workload)


def set_timers(state: State) -> None:
    """Once for an entry, in which a workload often passes through several phases."""
    for workload in state.agenda.retimed:
        state.workload_timers.set(workload.uid, _next_deadline_ms(state, workload))
    state.agenda.retimed.clear()


def _note(state: State, workload: Workload) -> None:
    retimed, journal = state.agenda.retimed, state.journal
    if not retimed or retimed[-1] is not workload:
        if retimed:  # most entries move one workload
            let_other_threads_run()
        retimed.append(workload)
    if journal is not None and (not journal.workloads or journal.workloads[-1] is not workload):
        journal.workloads.append(workload)
        journal.is_blank = False
    if state.changes is not None:
        state.changes.workloads[workload.uid] = workload
        if workload.route is not None:
            _note_local_queue(state, workload.route)


def _target_of(state: State, route: Route) -> str | None:
    namespace, name, is_direct = route.key
    local = None if is_direct else state.catalog.local_queues.get((namespace, name))
    return name if is_direct else local.cluster_queue if local else None


def _retarget(state: State, route: Route, target: str | None) -> None:
    before, route.target = route.target, target
    if before == target:
        return
    if before is not None:
        del state.routes_to[before][route]
        if not state.routes_to[before]:
            del state.routes_to[before]
    if target is not None:
        state.routes_to.setdefault(target, {})[route] = None
    for name in (before, target) if state.catalog.created else ():
        if name is not None:
            note_emptiness(state, ("cluster_queue", name))


def start_deadline_ms(state: State, workload: Workload) -> int | None:
    timeout_s, attempt = state.catalog.settings.start_timeout_s, workload.attempt
    if timeout_s is None or attempt is None or attempt.started_ms is not None:
        return None
    return attempt.admitted_ms + timeout_s * 1000


def _next_deadline_ms(state: State, workload: Workload) -> int | None:
    deadlines: list[int] = []
    attempt = workload.attempt
    if attempt is None:
        if workload.not_before_ms is not None:
            deadlines.append(workload.not_before_ms)
        if state.catalog.has_nodes and workload.queued_in is not None and not state.has_waited_long(workload):
            deadlines.append(state.reserves_from_ms(workload))
        if isinstance(workload.claim, Checking):
            deadlines += [due_ms + 1 for due_ms in workload.claim.awaited.values()]
        if state.windows and workload.claim is not None:
            windows = [each for name in workload.claim.on_nodes for each in state.cluster.nodes[name].windows]
            deadlines += [window.closes_ms(workload) for window in windows if not window.is_for(workload)]
    elif attempt.eviction is not None:
        deadlines.append(attempt.grace_end_ms)
    elif workload.max_runtime_s is not None or state.catalog.settings.start_timeout_s is not None:
        # These two are broken only by taking longer.
        deadlines += [limit + 1 for limit in (attempt.end_ms, start_deadline_ms(state, workload)) if limit is not None]
    if attempt is not None and attempt.eviction is None and state.is_protected(attempt):
        deadlines.append(attempt.protected_until_ms)
    if workload.cooldown_end_ms is not None:
        deadlines.append(workload.cooldown_end_ms)
    return min(deadlines) if deadlines else None


def note_emptiness(state: State, key: QueueId) -> None:
    """Start or stop the clock of a queue that a rule made."""
    queue = state.queues.get(key)
    is_named = key[0] == "cluster_queue" and key[1] in state.routes_to
    in_use = queue is None or queue.children or state.claims[queue].own or is_named
    if key in state.catalog.created and not in_use:
        since_ms = state.empty_since_ms.setdefault(key, state.time_ms)
        state.queue_timers.set(key, since_ms + EMPTY_QUEUE_LIFE_MS)
    elif state.empty_since_ms.pop(key, None) is not None:
        state.queue_timers.set(key, None)


def _note_local_queue(state: State, route: Route) -> None:
    if state.changes is not None and not route.key[2]:
        state.changes.local_queues.add((route.key[0], route.key[1]))
