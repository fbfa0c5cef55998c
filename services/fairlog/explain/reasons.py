"""Every check that keeps a waiting workload out, in the order in which the scheduler makes them."""

from collections.abc import Iterator
from itertools import takewhile

from fairlog.engine.queries import (
    EVICTING,
    Attempt,
    Blocked,
    Checking,
    Claim,
    Diagnosis,
    Queue,
    State,
    Workload,
    beyond_bounds,
    blocked,
    could_ever_start,
    destination_of,
    why_out_of_line,
)
from fairlog.explain.order import order_reason
from fairlog.explain.preemption import preemption_reason
from fairlog.explain.results import Reason
from fairlog.explain.shortages import by_group, ceiling_reason, room_reasons
from fairlog.explain.time_reasons import bound_reason, budget_reasons, dependency_reason
from fairlog.explain.words import MOST_LISTED, listed, moment, titled, whereabouts
from fairlog_schemas.diagnosis import suggest

READY = Reason(
    code="ready", message="nothing is in its way; the last pass did not finish, and the next event starts it"
)
_OUT_OF_LINE = {
    "suspended": "it is suspended, and stays out of line until it is resumed",
    "backing_off": "{failure}, so it is backing off until {until}",
    "no_queue_named": "it names no queue, and no placement rule gave it one",
    "no_local_queue": "LocalQueue {local_queue} does not exist",
    "local_queue_stopped": "LocalQueue {local_queue} is stopped",
    "no_cluster_queue": "its ClusterQueue {cluster_queue} does not exist",
    "namespace_not_selected": "the namespace_selector of ClusterQueue {cluster_queue} leaves out namespace {namespace}",
    "access_denied": "no submit_acl or admin_acl of ClusterQueue {cluster_queue} or above lists its user or groups",
}


def reasons_for(state: State, workload: Workload) -> tuple[Reason, ...]:
    return tuple(_reasons(state, workload)) or (READY,)


def first_reason(state: State, workload: Workload) -> Reason:
    """Cheaper than all of them, and it needs no copy of the pool."""
    return next(_reasons(state, workload), READY)


def telling_reason(state: State, workload: Workload) -> Reason:
    """The first, unless that is of a flavor of which its whole tree has none, and another flavor follows."""
    reasons, queue = _reasons(state, workload), workload.queued_in

    def is_hopeless(reason: Reason) -> bool:
        key = (reason.flavor or "", reason.resource or "")
        return reason.code == "quota" and queue is not None and not queue.root.account(key).total

    if not is_hopeless(first := next(reasons, READY)):
        return first
    of_flavors = takewhile(lambda reason: reason.flavor is not None, reasons)
    return next((each for each in of_flavors if each.flavor != first.flavor and not is_hopeless(each)), first)


def limit_reason(state: State, workload: Workload, queue: Queue) -> Reason | None:
    """The first user or group limit that holds a workload of this line, whatever else does."""
    diagnosis = Diagnosis(state, workload, queue)
    return next((ceiling_reason(diagnosis, each) for each in _limits(diagnosis)), None)


def victims_in_the_way(state: State, hold: Claim) -> list[Attempt]:
    """The evicted attempts of its tree and on its nodes, or only those that it evicted, if there are any."""
    near = state.claims_below(hold.queue.root) + [c for name in hold.on_nodes for c in state.cluster.nodes[name].claims]
    leaving = {claim.order: claim for claim in near if isinstance(claim, Attempt) and claim.kind == EVICTING}
    attempts = [leaving[order] for order in sorted(leaving)]
    return [each for each in attempts if each.eviction and each.eviction.by == hold.workload.key] or attempts


def _reasons(state: State, workload: Workload) -> Iterator[Reason]:
    queue, route = workload.queued_in, workload.route
    if isinstance(workload.claim, Checking):
        yield _checking(workload.claim)
        return
    if queue is None:
        code, destination = why_out_of_line(state, workload), route and destination_of(state, route)
        beyond = beyond_bounds(destination, workload) if destination else None
        if code == "awaiting_dependency":
            yield dependency_reason(state, workload)
        elif beyond is None or beyond.reason != code:
            yield _out_of_line(state, workload, code)
        if beyond is not None and route is not None:
            yield bound_reason(beyond, route.target or "")
        if destination and destination.obstacle not in (None, code):
            yield _out_of_line(state, workload, destination.obstacle or code)
        elif destination and destination.queue is not None:
            yield from _once_back_in_line(Diagnosis(state, workload, destination.queue, emptied=True))
        return
    if workload.claim is not None and workload.is_preempting:
        yield _held(state, workload.claim)
        return
    if not queue.active:
        yield from _inactive(state, queue)
        return
    diagnosis = Diagnosis(state, workload, queue)
    limits = _limits(diagnosis)
    if not diagnosis.has_room and not could_ever_start(state, workload, queue):
        yield from room_reasons(Diagnosis(state, workload, queue, emptied=True))
        yield from (ceiling_reason(diagnosis, each) for each in limits)
        return
    yield from (ceiling_reason(diagnosis, each) for each in limits)
    yield from budget_reasons(diagnosis)
    if behind := order_reason(diagnosis):
        yield behind
    if not diagnosis.has_room:
        yield from room_reasons(diagnosis)
        if not (limits or diagnosis.budgets or behind):
            yield from _reservation(diagnosis)
        yield preemption_reason(diagnosis, is_behind=behind is not None)


def _limits(diagnosis: Diagnosis) -> list[Blocked]:
    """Those that it could never pass come first."""
    return sorted(diagnosis.limits, key=lambda each: each.needed <= each.limit)


def _once_back_in_line(emptied: Diagnosis) -> Iterator[Reason]:
    """What would then keep it out for good."""
    if not emptied.queue.active:
        yield from _inactive(emptied.state, emptied.queue)
        return
    if not could_ever_start(emptied.state, emptied.workload, emptied.queue):
        yield from room_reasons(emptied)
    yield from (ceiling_reason(emptied, each) for each in emptied.limits if each.needed > each.limit)
    yield from (each for each in budget_reasons(emptied) if each.permanent)


def _out_of_line(state: State, workload: Workload, code: str) -> Reason:
    until = moment(workload.not_before_ms or 0) if code == "backing_off" else None
    target = workload.route.target if workload.route else None
    message = _OUT_OF_LINE.get(code, "it is in no line").format(
        failure=_failure(workload),
        until=until,
        local_queue=f"{workload.namespace}/{workload.queue}",
        cluster_queue=target,
        namespace=workload.namespace,
    )
    if code == "no_local_queue":
        known = sorted(name for namespace, name in state.catalog.local_queues if namespace == workload.namespace)
        message += (
            f"; {suggest(workload.queue, known)}" if known else f", nor any other in namespace {workload.namespace}"
        )
    return Reason(code=code, message=message, permanent=until is None, until=until)


def _failure(workload: Workload) -> str:
    if not workload.check_failures:
        return f"attempt {workload.attempts} failed"
    return "an admission check did not pass" + (", or an attempt failed" if workload.failures else "")


def _inactive(state: State, queue: Queue) -> Iterator[Reason]:
    if queue.policy.stop_policy != "None":
        message = f"{titled(queue)} is stopped: its stop_policy is {queue.policy.stop_policy}"
        yield Reason(code="queue_stopped", message=message, permanent=True, queue_kind=queue.id[0], queue=queue.name)
    for kind, name in state.catalog.missing_for(queue.policy):
        message = f"{titled(queue)} admits nothing, because its {kind.replace('_', ' ')} {name} does not exist"
        yield Reason(code=f"{kind}_missing", message=message, permanent=True, flavor=name if kind == "flavor" else None)


def _checking(claim: Checking) -> Reason:
    names, until = list(claim.awaited), moment(min(claim.awaited.values()))
    message = f"room is kept for it in {whereabouts(claim.queue.name, claim.assignments)}, and it awaits admission "
    message += (
        f"check{'s' * (len(names) > 1)} {listed(names)}; with no answer by {until}, it will back off and try again"
    )
    return Reason(code="awaiting_checks", message=message, until=until, checks=tuple(names))


def _held(state: State, hold: Claim) -> Reason:
    victims = victims_in_the_way(state, hold)
    names = [attempt.workload.key for attempt in victims]
    until = moment(max((attempt.grace_end_ms for attempt in victims), default=state.time_ms))
    return Reason(
        code="awaiting_victims",
        message=f"room is held for it until evicted work has stopped ({listed(names)}), by {until} at the latest",
        until=until,
        count=len(names),
        workloads=tuple(names[:MOST_LISTED]),
    )


def _reservation(diagnosis: Diagnosis) -> Iterator[Reason]:
    """Nothing, unless nodes are all that it lacks."""
    state, workload = diagnosis.state, diagnosis.workload
    if (claim := workload.claim) is not None:
        until = moment(claim.expected_start_ms) if claim.expected_start_ms else None
        when = f"time limits clear them by {until}" if until else "it is not known when the work on them ends"
        message = f"it has reserved {listed(sorted(claim.on_nodes))} and its quota; {when}"
        yield Reason(code="has_reservation", message=message, until=until)
        return
    for blockers in by_group(diagnosis).values():
        short_of_quota = {each.flavor for each in blockers if each.reason == blocked.QUOTA}
        if all(each.flavor is None or each.flavor in short_of_quota for each in blockers):
            return
    if diagnosis.caps:
        return
    other = state.claims[diagnosis.queue].reservation
    if not state.has_waited_long(workload):
        until = moment(state.reserves_from_ms(workload))
        yield Reason(code="cannot_reserve", message=f"it may reserve nodes from {until}", until=until)
    elif (against := diagnosis.against_reserving()) and other and against[0].reason == blocked.RESERVATION_TAKEN:
        message = f"it cannot reserve nodes: {other.workload.key} is ahead of it, and has its queue's one reservation"
        yield Reason(code="cannot_reserve", message=message, workloads=(other.workload.key,))
    elif against:
        message = "it cannot reserve nodes: other work has reserved the nodes, or holds the quota, that it would need"
        yield Reason(code="cannot_reserve", message=message)
