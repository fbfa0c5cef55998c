"""Whether a workload can start: under caps, quota and nodes together, evicting or displacing others if it may."""

from functools import partial

from fairlog.engine.model.nodes import Node, pods_that_fit
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import Amounts, add_amounts
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import EVICTING, HELD, RESERVED, Claim, Workload
from fairlog.engine.rules import caps, quota
from fairlog.engine.rules.blocked import BACKFILL, UNCLEAR, USAGE_CHANGED, Blocked
from fairlog.engine.rules.empty_pool import choosing_order
from fairlog.engine.rules.flavors import Plan, plan_to_start
from fairlog.engine.rules.large_pools import is_large
from fairlog.engine.rules.nomination import Nomination
from fairlog.engine.rules.partial_admission import greatest, supposing
from fairlog.engine.rules.placement import NodePlacer


def nominate(
    state: State,
    workload: Workload,
    queue: Queue,
    preempts: bool = False,
    leftover: Overlay | None = None,
    contested: Claim | None = None,
) -> Nomination | list[Blocked]:
    """Its owner's limits are not looked at here. What blocks it is what keeps it from fitting without victims."""
    found = _nominate_as_it_is(state, workload, queue, preempts, leftover, contested)
    flexible = workload.shape.flexible
    if flexible is None or workload.is_preempting or not isinstance(found, Nomination):
        return found
    return greatest(
        state,
        found,
        flexible,
        partial(_nominate_as_it_is, state, workload, queue, preempts, leftover, contested, False),
    )


def _nominate_as_it_is(
    state: State,
    workload: Workload,
    queue: Queue,
    preempts: bool,
    leftover: Overlay | None,
    contested: Claim | None,
    may_use_its_claim: bool = True,
) -> Nomination | list[Blocked]:
    outranks = outranks_a_reservation(state, workload)
    found = _nominate(state, workload, queue, preempts and not outranks, False, leftover, contested)
    if isinstance(found, Nomination):
        return found
    claim = workload.claim if may_use_its_claim else None
    if claim is not None and (on_its_claim := nominate_for_claim(state, claim)) is not None:
        return on_its_claim
    return _nominate(state, workload, queue, preempts, True, leftover, contested) if outranks else found


def nominate_for_claim(state: State, claim: Claim) -> Nomination | None:
    """Exactly the room that is held or reserved for it, which a fresh search might not find."""
    for name, amounts in claim.on_nodes.items() if claim.kind == HELD else ():
        node = state.cluster.nodes[name]
        for resource, amount in amounts.items():
            if node.free.get(resource, 0) - node.leaving.get(resource, 0) < amount:
                return None  # its victims are still there; the overlay would say so too, at ten times the cost
    overlay = Overlay(state).without([claim])
    if not has_its_room(overlay, claim):
        return None
    height = quota.borrowing_height(overlay, claim.queue, claim.charges)
    return Nomination(claim.workload, claim.queue, height, claim.assignments, claim.charges)


def has_its_room(overlay: Overlay, claim: Claim) -> bool:
    nodes = overlay.state.cluster.nodes
    for name, amounts in claim.on_nodes.items():
        if not pods_that_fit(overlay.free_capacity(nodes[name]), amounts):
            return False
    if not quota.fits(overlay, claim.queue, claim.charges):
        return False
    with supposing(claim.workload, claim.shape):
        return caps.passes(overlay, claim.workload, claim.queue)


def may_preempt(workload: Workload, queue: Queue) -> bool:
    return queue.preempts and workload.cooldown_end_ms is None


def outranks_a_reservation(state: State, workload: Workload) -> bool:
    return bool(state.reserved_priorities) and min(state.reserved_priorities) < workload.priority


def overlay_for(state: State, workload: Workload, queue: Queue, displaces: bool) -> Overlay:
    """Usage without the workload's own claim and, if it `displaces`, without reservations of lower priority."""
    overlay = Overlay(state)
    if not displaces and workload.claim is None:
        return overlay
    lower = state.claims[queue.root].reservations.below(workload.priority) if displaces else []
    return overlay.without(lower if workload.claim is None else [workload.claim, *lower])


def plan_for(state: State, workload: Workload, queue: Queue, displaces: bool) -> Plan:
    return plan_to_start(overlay_for(state, workload, queue, displaces), workload, queue, displaces)


def displaced_reservations(overlay: Overlay, plan: Plan, ending: list[Claim]) -> list[Claim]:
    """Those `ending` anyway, and the worst of the excluded whose quota it needs. The overlay has its charges."""
    workload, queue = plan.workload, plan.queue
    displaced, nothing_more = dict.fromkeys(ending), dict.fromkeys(plan.charges, 0)
    for claim in sorted(overlay.excluded, key=lambda each: each.workload.rank):
        if claim.kind == RESERVED and claim.workload is not workload and claim not in displaced:
            overlay.add(claim, 1)
            if not (quota.fits(overlay, queue, nothing_more) and caps.passes(overlay, workload, queue)):
                overlay.add(claim, -1)
                displaced[claim] = None
    return sorted(displaced, key=lambda each: each.workload.rank)


def _nominate(
    state: State,
    workload: Workload,
    queue: Queue,
    preempts: bool,
    displaces: bool,
    leftover: Overlay | None,
    contested: Claim | None,
) -> Nomination | list[Blocked]:
    plan, pod_sets = plan_for(state, workload, queue, displaces), choosing_order(state, workload, queue)
    plan.leftover = leftover
    plan.keeps_reasons = displaces or not outranks_a_reservation(state, workload)  # else a freer try follows
    over_a_cap = caps.check(plan.overlay, workload, queue)[:1] if queue.capped_path else None
    if not over_a_cap and leftover is not None and not caps.passes(leftover, workload, queue):
        return [Blocked(BACKFILL, (USAGE_CHANGED, queue.root), workload.shape.total)]
    fits = not over_a_cap and plan.make(pod_sets)
    if fits and not (preempts and (queue.weighs_preempting or workload.failed_flavors)):
        return _fitting(plan)
    blockers = over_a_cap or plan.blocked or [Blocked(UNCLEAR)]
    if not preempts:
        return blockers

    bolder, found = plan_for(state, workload, queue, displaces), None
    bolder.preempts, bolder.contested, bolder.keeps_reasons = True, contested, False
    if bolder.make(pod_sets):
        found = _fitting(bolder) if bolder.fits and not over_a_cap else _preempting(bolder)
    # As in Kueue, a queue that stops at preempting does not go back to a flavor that fits.
    return found or (_fitting(plan) if fits and not queue.stops_at_preempting else blockers)


def _fitting(plan: Plan) -> Nomination:
    nomination = Nomination(plan.workload, plan.queue, plan.height, plan.in_written_order(), plan.charges)
    if plan.displaces:
        plan.overlay.add_charges(plan.queue, plan.charges, 1)
        _displace(nomination, plan, plan.overlay, NodePlacer(plan.overlay, plan.workload))
    return nomination


def _preempting(plan: Plan) -> Nomination | None:
    search = plan.victims()
    if search is None:
        return None
    height = plan.height
    if is_large(plan.overlay.state):  # the scan has not measured each resource without its victims
        height = quota.borrowing_height(search.overlay, plan.queue, dict.fromkeys(plan.charges, 0))
    nomination = Nomination(plan.workload, plan.queue, height, plan.in_written_order(search.sites()), plan.charges)
    nomination.victims = search.taken
    if plan.displaces:
        _displace(nomination, plan, search.overlay, search.placer)
    return nomination


def _displace(nomination: Nomination, plan: Plan, overlay: Overlay, placer: NodePlacer) -> None:
    crowded_out = []
    for name, amounts in Claim(HELD, plan.workload, plan.queue, nomination.assignments).on_nodes.items():
        node = overlay.state.cluster.nodes[name]
        reservation = node.reservation
        if reservation is not None and not placer.is_open(node) and _crowds_out(nomination, node, amounts, reservation):
            crowded_out.append(reservation)
    nomination.displaced = displaced_reservations(overlay, plan, crowded_out)


def _crowds_out(nomination: Nomination, node: Node, amounts: Amounts, reservation: Claim) -> bool:
    """Whether the node is too small for its holder beside these pods and the rest that outranks the holder."""
    free = dict(node.allocatable)
    add_amounts(free, amounts, -1)
    for claim in node.claims:
        if claim.priority > reservation.priority and claim.kind != EVICTING and claim not in nomination.victims:
            add_amounts(free, claim.on_nodes[node.name], -1)
    return not pods_that_fit(free, reservation.on_nodes[node.name])
