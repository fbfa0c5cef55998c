"""Looks after the room that is held for preemptors and reserved for long waiters."""

from fairlog.engine.deciding.docket import Docket
from fairlog.engine.deciding.flavors import flavor_options
from fairlog.engine.deciding.heads import first_in_line
from fairlog.engine.deciding.offers import Offer, admission_offer, claimed_room_offer, has_its_room
from fairlog.engine.deciding.settling import give_up
from fairlog.engine.nodes import pods_that_fit
from fairlog.engine.predicates import NodeFilter
from fairlog.engine.shapes import Shape
from fairlog.engine.state import State
from fairlog.engine.trial import Trial
from fairlog.engine.waiting.lines import Line
from fairlog.engine.workloads import HELD, Claim, Rank
from fairlog_schemas.decisions import NO_FLAVOR
from fairlog_schemas.parts import PodSet, Toleration

_ANY_NODE = NodeFilter(PodSet(tolerations=(Toleration(operator="Exists"),)), ())


def end_a_void_reservation(docket: Docket, lines: list[Line]) -> bool:
    """One at a time and the worst first, since the end of one may be enough for another."""
    claims = [line.reservation for line in lines if line.reservation is not None]
    for claim in sorted(claims, key=_rank, reverse=True):
        if not _still_qualifies(docket.state, claim):
            give_up(docket, claim)
            return True
    return False


def review_holds(docket: Docket) -> Offer | None:
    """Give up the holds that can no longer be honoured, and find a preemptor that can start there or elsewhere."""
    state = docket.state
    if state.wakeups.holds_in_doubt:
        for claim in sorted(state.holds, key=_rank, reverse=True):
            if not (
                _is_allowed(state, claim) and has_its_room(Trial(state, planned_only=True).without([claim]), claim)
            ):
                give_up(docket, claim)
        state.wakeups.holds_in_doubt = False
        state.wakeups.choosy_holds = {claim: None for claim in state.holds if claim.has_linked_choices}
        state.wakeups.eased_trees.update((claim.queue.root, None) for claim in state.holds)
    holds = sorted(_promising_holds(state), key=_rank)
    for claim in holds:
        if offer := claimed_room_offer(state, claim):
            return offer
    has_room: dict[bytes, bool] = {}
    for claim in holds:
        if claim.shape.key not in has_room:
            has_room[claim.shape.key] = not claim.on_nodes or _some_node_has_room(state, claim.shape)
        if has_room[claim.shape.key] and (offer := admission_offer(state, claim.workload, claim.queue, preempts=False)):
            return offer
    return None


def _rank(claim: Claim) -> Rank:
    return claim.workload.rank


def _promising_holds(state: State) -> list[Claim]:
    """Nodes are shared by all trees, whereas only a change in its own tree can bring a hold its quota."""
    trial = Trial(state)
    tables = [state.holds] if state.catalog.has_nodes else [root.holds for root in state.wakeups.eased_trees]
    return [claim for holds in tables for claim in holds if not _lacks_its_only_flavor(trial, claim)]


def _lacks_its_only_flavor(trial: Trial, claim: Claim) -> bool:
    queue = claim.queue
    if queue.flavors_of is None or queue.root.reservations.rungs:
        return False
    for cell, amount in claim.cells.items():
        if amount > trial.free_at_present(queue.account(cell)) and len(queue.flavors_of.get(cell[1], ())) == 1:
            return True
    return False


def _some_node_has_room(state: State, shape: Shape) -> bool:
    return any(state.cluster.first_with_room(_ANY_NODE, pods.each) for pods in shape.pod_sets)


def _still_qualifies(state: State, claim: Claim) -> bool:
    workload, queue, nodes = claim.workload, claim.queue, state.cluster.nodes
    if not (state.catalog.has_nodes and state.has_waited_long(workload) and _is_allowed(state, claim)):
        return False
    if not all(pods_that_fit(nodes[name].allocatable, amounts) for name, amounts in claim.on_nodes.items()):
        return False
    trial = Trial(state, planned_only=True).without([claim])
    if not (trial.fits(queue, claim.cells) and trial.passes_caps(workload, queue)):
        return False
    if queue.strategy == "BestEffortFIFO" or queue.line is None:
        return True
    first = first_in_line(state, queue.line)
    return first is not None and first.first is workload


def _is_allowed(state: State, claim: Claim) -> bool:
    """By its queue, its owner's limits, its flavors and its nodes, as they are configured now."""
    workload, queue, is_hold = claim.workload, claim.queue, claim.kind == HELD
    if not queue.active or bool(claim.on_nodes) != state.catalog.has_nodes:
        return False
    if is_hold and claim.group != state.owners.group_for(workload, queue):
        return False
    if any(state.owners.shortfalls(workload, queue, charged=is_hold)):
        return False
    for pods, assignment in zip(claim.shape.pod_sets, claim.assignments, strict=True):
        chosen = []
        for resources, flavors in flavor_options(state, queue, pods):
            taken = {assignment.flavors.get(resource, NO_FLAVOR) for resource in resources}
            if len(taken) > 1 or not taken <= set(flavors):
                return False
            chosen.append(taken.pop())
        wanted = state.node_filter(pods, tuple(chosen))
        if not all(state.cluster.nodes[name].passes(wanted) for name in assignment.nodes):
            return False
    return True
