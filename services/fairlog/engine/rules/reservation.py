"""A workload that has waited long and lacks only nodes reserves some, and holds its quota meanwhile."""

from operator import itemgetter

from fairlog.engine.model.nodes import pods_that_fit
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import add_amounts
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Claim, Workload
from fairlog.engine.rules import caps, quota
from fairlog.engine.rules.admission import displaced_reservations, overlay_for
from fairlog.engine.rules.blocked import RESERVATION_ENDED, RESERVATION_TAKEN, UNCLEAR, Blocked
from fairlog.engine.rules.claims import is_still_allowed
from fairlog.engine.rules.empty_pool import choosing_order
from fairlog.engine.rules.flavors import Plan
from fairlog.engine.rules.nomination import RESERVING_HEIGHT, Nomination
from fairlog.engine.rules.ordering import is_ahead
from fairlog.engine.rules.reservable_nodes import ReservationPlacer


def may_reserve(state: State, workload: Workload) -> bool:
    return state.catalog.has_nodes and workload.claim is None and state.has_waited_long(workload)


def nominate(state: State, workload: Workload, queue: Queue) -> Nomination | list[Blocked]:
    """A ClusterQueue has one reservation, which only a better workload takes over."""
    own = state.claims[queue].reservation
    if own is not None and is_ahead(state, own.workload, workload, queue):
        return [Blocked(RESERVATION_TAKEN, (RESERVATION_ENDED, queue))]
    found = _nominate(state, workload, queue, False)
    return _nominate(state, workload, queue, True) if state.reservations and isinstance(found, list) else found


def still_stands(state: State, claim: Claim) -> bool:
    """Its place in line aside."""
    workload, queue, nodes = claim.workload, claim.queue, state.cluster.nodes
    if not (state.catalog.has_nodes and state.has_waited_long(workload) and is_still_allowed(state, claim)):
        return False
    if not all(pods_that_fit(nodes[name].allocatable, amounts) for name, amounts in claim.on_nodes.items()):
        return False
    overlay = Overlay(state, planned_only=True).without([claim])
    return quota.fits(overlay, queue, claim.charges) and caps.passes(overlay, workload, queue)


def update_expected_starts(state: State) -> None:
    """Backfill on reserved nodes goes by these, so call it before any rule that places pods."""
    for claim in state.touched_reservations:
        claim.expected_start_ms = _expected_start_ms(state, claim)
    state.touched_reservations.clear()


def _nominate(state: State, workload: Workload, queue: Queue, displaces: bool) -> Nomination | list[Blocked]:
    overlay = overlay_for(state, workload, queue, displaces)
    placer = ReservationPlacer(state, workload, displaces=displaces)
    plan = Plan(overlay, workload, queue, placer)
    plan.takes_the_last = True
    if over_a_cap := caps.check(overlay, workload, queue):
        return over_a_cap[:1]
    if not plan.make(choosing_order(state, workload, queue)):
        return plan.blocked
    if not plan.on_nodes:  # all its flavors are autoscaled
        return [Blocked(UNCLEAR)]
    assignments = plan.in_written_order(placer.trimmed_sites())
    ending = [state.cluster.nodes[name].reservation for assignment in assignments for name in assignment.nodes]
    ending.append(state.claims[queue].reservation)
    overlay.add_charges(queue, plan.charges, 1)
    nomination = Nomination(workload, queue, RESERVING_HEIGHT, assignments, plan.charges)
    nomination.displaced = displaced_reservations(overlay, plan, [claim for claim in ending if claim is not None])
    return nomination


def _expected_start_ms(state: State, reservation: Claim) -> int | None:
    """When time limits will have cleared enough of each reserved node, if they will."""
    start_ms = 0
    for name, needed in reservation.on_nodes.items():
        node = state.cluster.nodes[name]
        free = dict(node.allocatable)
        for claim in node.claims:
            add_amounts(free, claim.on_nodes[name], -1)
        endings = [(end_ms, claim) for claim in node.claims if (end_ms := claim.end_ms)]
        endings.sort(key=itemgetter(0), reverse=True)
        while not pods_that_fit(free, needed):
            if not endings:
                return None
            cleared_ms, next_to_go = endings.pop()
            add_amounts(free, next_to_go.on_nodes[name], 1)
            start_ms = max(start_ms, cleared_ms)
    return start_ms
