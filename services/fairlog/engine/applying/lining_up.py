"""Keeps each workload on its route, in its line and on its timer, whatever has changed about it."""

from collections.abc import Iterable

from fairlog.engine.lifecycle import TRANSITIONS, Phase
from fairlog.engine.routes import Route, resolve, retarget, why_out_of_line
from fairlog.engine.state import State
from fairlog.engine.threads import let_other_threads_run
from fairlog.engine.tree import QueueId
from fairlog.engine.workloads import Workload

EMPTY_QUEUE_LIFE_MS = 60_000
PREEMPTIONS_BEFORE_CALM = 5
PREEMPTION_MEMORY_MS = 3_600_000


def advance(workload: Workload, cause: str) -> None:
    phase = TRANSITIONS[cause][workload.phase]
    if phase is not workload.phase and workload.route is not None:
        workload.route.phases[workload.phase] -= 1
        workload.route.phases[phase] += 1
    workload.phase = phase


def join_route(state: State, workload: Workload) -> None:
    if workload.route is not None:
        leave_route(state, workload)
    placed_in = workload.placed_in
    key = (workload.namespace, workload.queue if placed_in is None else placed_in, placed_in is not None)
    route = state.routes.get(key)
    if route is None:
        route = state.routes[key] = Route(key)
        resolve(state, route)
        note_use(state, route.target)
    workload.route = route
    route.workloads[workload.uid] = workload
    route.phases[workload.phase] += 1


def leave_route(state: State, workload: Workload) -> None:
    route, workload.route = workload.route, None
    if route is None:
        return
    del route.workloads[workload.uid]
    route.phases[workload.phase] -= 1
    _note_local_queue(state, route)
    if not route.workloads:
        target = route.target
        retarget(state, route, None)
        del state.routes[route.key]
        note_use(state, target)


def review_routes(state: State, routes: Iterable[Route]) -> None:
    for route in list(routes):
        target = route.target
        if resolve(state, route):
            for workload in route.workloads.values():
                line_up(state, workload)
        if route.target != target:
            note_use(state, target)
            note_use(state, route.target)


def line_up(state: State, workload: Workload, *, afresh: bool = False) -> None:
    """`afresh` says that something changed by which its twins are told."""
    before, route = workload.line, workload.route
    in_line = route is not None and workload.phase is Phase.WAITING and why_out_of_line(workload) is None
    line = route.line if route is not None and in_line else None
    if line is not before or afresh:
        if before is not None:
            before.remove(workload)
        if line is not None:
            line.add(workload)
    if line is not before:
        state.agenda.joined.setdefault(workload.uid, (workload, before))
        if workload.claim is not None:
            state.agenda.workloads[workload.uid] = workload
    retimed = state.agenda.retimed
    if not retimed or retimed[-1] is not workload:
        if retimed:  # most entries move one workload
            let_other_threads_run()
        retimed.append(workload)
    if (changes := state.changes) is not None:
        changes.workloads[workload.uid] = workload
        if before is not None:
            changes.queues.add(before.queue.id)
        if line is not None:
            changes.queues.add(line.queue.id)
        if route is not None:
            _note_local_queue(state, route)


def set_timers(state: State) -> None:
    """Once for an entry, in which a workload often passes through several phases."""
    for workload in state.agenda.retimed:
        state.workload_timers.set(workload.uid, _next_deadline_ms(state, workload))
    state.agenda.retimed.clear()


def start_deadline_ms(state: State, workload: Workload) -> int | None:
    timeout_s, attempt = state.catalog.settings.start_timeout_s, workload.attempt
    if timeout_s is None or attempt is None or attempt.started_ms is not None:
        return None
    return attempt.admitted_ms + timeout_s * 1000


def _next_deadline_ms(state: State, workload: Workload) -> int | None:
    deadlines: list[int] = []
    attempt, settings = workload.attempt, state.catalog.settings
    if attempt is None:
        if workload.not_before_ms is not None:
            deadlines.append(workload.not_before_ms)
        if state.catalog.has_nodes and workload.line is not None and not state.has_waited_long(workload):
            deadlines.append(workload.submitted_ms + settings.reservation_delay_s * 1000)
    elif attempt.eviction is not None:
        deadlines.append(attempt.grace_end_ms)
    elif workload.max_runtime_s is not None or settings.start_timeout_s is not None:
        # These two are broken only by taking longer.
        deadlines += [limit + 1 for limit in (attempt.end_ms, start_deadline_ms(state, workload)) if limit is not None]
    if not workload.may_preempt:
        deadlines.append(workload.preempted_ms[0] + PREEMPTION_MEMORY_MS)
    return min(deadlines) if deadlines else None


def note_use(state: State, cluster_queue: str | None) -> None:
    if cluster_queue is not None and state.catalog.created:
        note_emptiness(state, ("cluster_queue", cluster_queue))


def note_emptiness(state: State, key: QueueId) -> None:
    """Start or stop the clock of a queue that a rule made."""
    queue = state.queues.get(key)
    in_use = queue is None or queue.children or queue.claims or (not queue.is_cohort and key[1] in state.routes_to)
    if key in state.catalog.created and not in_use:
        since_ms = state.empty_since_ms.setdefault(key, state.time_ms)
        state.queue_timers.set(key, since_ms + EMPTY_QUEUE_LIFE_MS)
    elif state.empty_since_ms.pop(key, None) is not None:
        state.queue_timers.set(key, None)


def _note_local_queue(state: State, route: Route) -> None:
    if state.changes is not None and not route.key[2]:
        state.changes.local_queues.add((route.key[0], route.key[1]))
