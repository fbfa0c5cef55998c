"""Every check that keeps a waiting workload out, in the order in which the scheduler makes them."""

from collections.abc import Iterator

from fairlog.engine.deciding.offers import is_its_turn_to_reserve, reservation_offer
from fairlog.engine.routes import why_out_of_line
from fairlog.engine.state import State
from fairlog.engine.tree import Queue
from fairlog.engine.workloads import EVICTING, HELD, Attempt, Claim, Workload
from fairlog.explain.order import order_reason
from fairlog.explain.preemption import preemption_reason
from fairlog.explain.results import Reason
from fairlog.explain.shortages import ceiling_reason, room_reasons
from fairlog.explain.situation import Situation, expected_starts
from fairlog.explain.words import MOST_LISTED, listed, moment, titled
from fairlog_schemas.diagnosis import suggest

READY = Reason(
    code="ready", message="nothing is in its way; the last pass did not finish, and the next event starts it"
)
_OUT_OF_LINE = {
    "suspended": "it is suspended, and stays out of line until it is resumed",
    "backing_off": "attempt {attempt} failed, so it is backing off until {until}",
    "no_queue_named": "it names no queue, and no placement rule gave it one",
    "no_local_queue": "LocalQueue {local_queue} does not exist",
    "local_queue_stopped": "LocalQueue {local_queue} is stopped",
    "no_cluster_queue": "its ClusterQueue {cluster_queue} does not exist",
    "namespace_not_selected": "the namespace_selector of ClusterQueue {cluster_queue} leaves out namespace {namespace}",
    "access_denied": "no submit_acl or admin_acl of ClusterQueue {cluster_queue} or above lists its user or groups",
}


def reasons_for(state: State, workload: Workload) -> tuple[Reason, ...]:
    with expected_starts(state):
        return tuple(_reasons(state, workload)) or (READY,)


def first_reason(state: State, workload: Workload) -> Reason:
    """Cheaper than all of them, and it needs no copy of the pool."""
    with expected_starts(state):
        return next(_reasons(state, workload), READY)


def missing_flavors(state: State, queue: Queue) -> list[str]:
    return [quota.flavor for quota in queue.policy.quotas or () if quota.flavor not in state.catalog.flavors]


def victims_in_the_way(state: State, hold: Claim) -> list[Attempt]:
    """The evicted attempts of its tree and on its nodes, or only those that it evicted, if there are any."""
    near = [*hold.queue.root.claims_below(), *(c for name in hold.on_nodes for c in state.cluster.nodes[name].claims)]
    leaving = {claim.order: claim for claim in near if isinstance(claim, Attempt) and claim.kind == EVICTING}
    attempts = [leaving[order] for order in sorted(leaving)]
    return [each for each in attempts if each.eviction and each.eviction.by == hold.workload.key] or attempts


def _reasons(state: State, workload: Workload) -> Iterator[Reason]:
    line, route = workload.line, workload.route
    if line is None:
        code = why_out_of_line(workload) or "not_placed"
        yield _out_of_line(state, workload, code)
        if route is not None and route.obstacle not in (None, code):
            yield _out_of_line(state, workload, route.obstacle or code)
        elif route is not None and route.line is not None:
            yield from _once_back_in_line(Situation(state, workload, route.line, emptied=True))
        return
    if workload.claim is not None and workload.claim.kind == HELD:
        yield _held(state, workload.claim)
        return
    situation = Situation(state, workload, line)
    if not line.queue.active:
        yield from _inactive(state, line.queue)
        return
    limits = sorted(situation.limits, key=lambda each: each.need <= each.limit)
    if not situation.has_room and not situation.fits_an_empty_pool(workload):
        yield from room_reasons(Situation(state, workload, line, emptied=True))
        yield from (ceiling_reason(situation, shortfall) for shortfall in limits)
        return
    yield from (ceiling_reason(situation, shortfall) for shortfall in limits)
    if behind := order_reason(situation):
        yield behind
    if not situation.has_room:
        yield from room_reasons(situation)
        if not limits and not behind:
            yield from _reservation(situation)
        yield preemption_reason(situation)


def _once_back_in_line(emptied: Situation) -> Iterator[Reason]:
    """What would then keep it out for good."""
    if not emptied.queue.active:
        yield from _inactive(emptied.state, emptied.queue)
        return
    if not emptied.fits_an_empty_pool(emptied.workload):
        yield from room_reasons(emptied)
    yield from (ceiling_reason(emptied, each) for each in emptied.limits if each.need > each.limit)


def _out_of_line(state: State, workload: Workload, code: str) -> Reason:
    until = moment(workload.not_before_ms or 0) if code == "backing_off" else None
    target = workload.route.target if workload.route else None
    message = _OUT_OF_LINE.get(code, "it is in no line").format(
        attempt=workload.attempts,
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


def _inactive(state: State, queue: Queue) -> Iterator[Reason]:
    if queue.policy.stop_policy != "None":
        message = f"{titled(queue)} is stopped: its stop_policy is {queue.policy.stop_policy}"
        yield Reason(code="queue_stopped", message=message, permanent=True, queue_kind=queue.id[0], queue=queue.name)
    for flavor in missing_flavors(state, queue):
        message = f"{titled(queue)} admits nothing, because its flavor {flavor} does not exist"
        yield Reason(code="flavor_missing", message=message, permanent=True, flavor=flavor)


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


def _reservation(situation: Situation) -> Iterator[Reason]:
    """Nothing, unless nodes are all that it lacks."""
    state, workload = situation.state, situation.workload
    if (claim := workload.claim) is not None:
        until = moment(claim.expected_start_ms) if claim.expected_start_ms else None
        when = f"time limits clear them by {until}" if until else "it is not known when the work on them ends"
        message = f"it has reserved {listed(sorted(claim.on_nodes))} and its quota; {when}"
        yield Reason(code="has_reservation", message=message, until=until)
        return
    options = [dead_end.options for dead_end in situation.dead_ends]
    if situation.caps or not all(any(not option.short for option in each) for each in options):
        return
    other = situation.line.reservation
    if not state.has_waited_long(workload):
        until = moment(workload.submitted_ms + state.catalog.settings.reservation_delay_s * 1000)
        yield Reason(code="cannot_reserve", message=f"it may reserve nodes from {until}", until=until)
    elif other is not None and not is_its_turn_to_reserve(workload):
        message = f"it cannot reserve nodes: {other.workload.key} is ahead of it, and has its queue's one reservation"
        yield Reason(code="cannot_reserve", message=message, workloads=(other.workload.key,))
    elif reservation_offer(state, workload, situation.queue) is None:
        message = "it cannot reserve nodes: other work has reserved the nodes, or holds the quota, that it would need"
        yield Reason(code="cannot_reserve", message=message)
