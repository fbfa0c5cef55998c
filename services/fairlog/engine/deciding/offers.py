"""What one waiting workload can do now: start, preempt or reserve."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from msgspec.structs import replace

from fairlog.engine.deciding.flavors import Plan
from fairlog.engine.deciding.plain import NO_FIT, plain_request
from fairlog.engine.deciding.reserving import VacancySiter
from fairlog.engine.deciding.siting import RoomSiter, Site
from fairlog.engine.deciding.victims import find_victims
from fairlog.engine.nodes import Node, pods_that_fit
from fairlog.engine.shapes import Amounts, Cell, add_amounts
from fairlog.engine.state import State
from fairlog.engine.tree import Queue
from fairlog.engine.trial import Trial
from fairlog.engine.waiting.obstacles import RESERVING_HEIGHT
from fairlog.engine.workloads import EVICTING, HELD, RESERVED, Attempt, Claim, Workload
from fairlog_schemas.decisions import Assignment

_NO_VICTIMS: Final[dict[Attempt, str]] = {}


class Offer:
    __slots__ = ("assignments", "cells", "displaced", "height", "queue", "rank", "victims", "workload")

    def __init__(
        self, workload: Workload, queue: Queue, height: int, assignments: tuple[Assignment, ...], cells: dict[Cell, int]
    ) -> None:
        self.workload = workload
        self.rank = workload.rank
        self.queue = queue
        self.height = height
        self.assignments = assignments
        self.cells = cells
        self.victims = _NO_VICTIMS  # each with the rule that allows its eviction
        self.displaced: Sequence[Claim] = ()  # others' reservations that must end

    @property
    def reserves(self) -> bool:
        return self.height == RESERVING_HEIGHT


def admission_offer(
    state: State, workload: Workload, queue: Queue, *, preempts: bool, also: Trial | None = None
) -> Offer | None:
    """Its owner's limits are not looked at here."""
    outranks = _outranks_a_reservation(state, workload)
    offer = _admission(state, workload, queue, preempts and not outranks, False, also)
    if offer is None and workload.claim is not None:
        offer = claimed_room_offer(state, workload.claim)
    if offer is None and outranks:
        offer = _admission(state, workload, queue, preempts, True, also)
    return offer


def plain_offer(state: State, workload: Workload, queue: Queue) -> Offer | None:
    """What `admission_offer` would give, if that is quickly seen to need no victim. None says nothing."""
    if workload.claim is not None or (request := plain_request(state, queue, workload.shape)) is None:
        return None
    trial = Trial(state)
    height = request.height(trial, queue)
    if height == NO_FIT or not trial.passes_caps(workload, queue):
        return None
    assignments = request.assignments(trial, workload)
    return None if assignments is None else Offer(workload, queue, height, assignments, request.cells)


def claimed_room_offer(state: State, claim: Claim) -> Offer | None:
    """Exactly the room that is held or reserved for it, which a fresh search might not find."""
    for name in claim.on_nodes if claim.kind == HELD else ():
        node = state.cluster.nodes[name]
        for resource in claim.on_nodes[name]:
            if node.free.get(resource, 0) - node.leaving.get(resource, 0) < claim.on_nodes[name][resource]:
                return None  # its victims are still there; the trial would say so too, at ten times the cost
    trial = Trial(state).without([claim])
    if not has_its_room(trial, claim):
        return None
    height = max([trial.height(claim.queue, cell, amount) for cell, amount in claim.cells.items()], default=0)
    return Offer(claim.workload, claim.queue, height, claim.assignments, claim.cells)


def has_its_room(trial: Trial, claim: Claim) -> bool:
    nodes = trial.state.cluster.nodes
    return (
        all(pods_that_fit(trial.room(nodes[name]), amounts) for name, amounts in claim.on_nodes.items())
        and trial.fits(claim.queue, claim.cells)
        and trial.passes_caps(claim.workload, claim.queue)
    )


def may_reserve(state: State, workload: Workload) -> bool:
    return state.catalog.has_nodes and workload.claim is None and state.has_waited_long(workload)


def is_its_turn_to_reserve(workload: Workload) -> bool:
    other = workload.line.reservation if workload.line else None
    return other is None or workload.rank < other.workload.rank


def reservation_offer(state: State, workload: Workload, queue: Queue) -> Offer | None:
    for displaces in (False, True) if state.reservations else (False,):
        trial = Trial(state).without(_lifted(workload, queue, displaces))
        siter = VacancySiter(state, workload, displaces=displaces)
        plan = Plan(trial, workload, queue, siter, False, displaces)
        if trial.passes_caps(workload, queue) and plan.make():
            siter.take(*plan.sitings[-1], plan.assignments[-1].nodes)
            assignments = _on_sites(plan, siter.trimmed_sites())
            nodes = [state.cluster.nodes[name] for assignment in assignments for name in assignment.nodes]
            ending = [node.reservation for node in nodes] + [queue.line.reservation if queue.line else None]
            trial.add_cells(queue, plan.cells, 1)
            offer = Offer(workload, queue, RESERVING_HEIGHT, assignments, plan.cells)
            offer.displaced = _displaced(trial, plan, [claim for claim in ending if claim is not None])
            return offer
    return None


def _outranks_a_reservation(state: State, workload: Workload) -> bool:
    return bool(state.reserved_priorities) and min(state.reserved_priorities) < workload.priority


def _lifted(workload: Workload, queue: Queue, displaces: bool) -> list[Claim]:
    """The claims whose quota it may count as free."""
    lower = queue.root.reservations.claims_below(workload.priority) if displaces else []
    return lower if workload.claim is None else [workload.claim, *lower]


def _admission(
    state: State, workload: Workload, queue: Queue, preempts: bool, displaces: bool, also: Trial | None
) -> Offer | None:
    trial = Trial(state)
    trial.also = also
    if displaces or workload.claim is not None:
        trial.without(_lifted(workload, queue, displaces))
    passes_caps = trial.passes_caps(workload, queue)
    if not (passes_caps or preempts):
        return None
    siter = RoomSiter(trial, workload, displaces=displaces) if state.catalog.has_nodes else None
    plan = Plan(trial, workload, queue, siter, preempts, displaces)
    if not plan.make():
        return None
    assignments, victims = tuple(plan.assignments), _NO_VICTIMS
    if not (plan.fits and passes_caps):
        search = find_victims(trial, plan.request())
        if search is None:
            return None
        trial, victims = search.trial, search.rules
        if siter is not None:
            siter, assignments = search.siter, _on_sites(plan, search.sites() or [])
    elif displaces:
        trial.add_cells(queue, plan.cells, 1)
    offer = Offer(workload, queue, plan.height, assignments, plan.cells)
    offer.victims = victims
    if displaces:
        nodes = [state.cluster.nodes[name] for assignment in assignments for name in assignment.nodes]
        intruded = [node for node in dict.fromkeys(nodes) if siter and not siter.is_open(node)]
        taken = Claim(HELD, workload, queue, assignments).on_nodes
        crowded = [node.reservation for node in intruded if _crowds_out(node, taken[node.name], victims)]
        offer.displaced = _displaced(trial, plan, [claim for claim in crowded if claim is not None])
    return offer


def _crowds_out(node: Node, amounts: Amounts, victims: dict[Attempt, str]) -> bool:
    """Whether the node is too small for its holder beside these pods and the rest that outranks the holder."""
    reservation, room = node.reservation, dict(node.allocatable)
    if reservation is None:
        return False
    add_amounts(room, amounts, -1)
    for claim in node.claims:
        if claim.priority > reservation.priority and claim.kind != EVICTING and claim not in victims:
            add_amounts(room, claim.on_nodes[node.name], -1)
    return not pods_that_fit(room, reservation.on_nodes[node.name])


def _on_sites(plan: Plan, sites: list[Site]) -> tuple[Assignment, ...]:
    return tuple(replace(assignment, nodes=site) for assignment, site in zip(plan.assignments, sites, strict=True))


def _displaced(trial: Trial, plan: Plan, ending: list[Claim]) -> list[Claim]:
    """Those that are `ending` anyway, and of the lifted ones the worst whose quota it needs. `trial` has its cells."""
    workload, queue = plan.workload, plan.queue
    displaced = dict.fromkeys(ending)
    for claim in sorted(trial.lifted, key=lambda each: each.workload.rank):
        if claim.kind == RESERVED and claim.workload is not workload and claim not in displaced:
            trial.add(claim, 1)
            if not (trial.fits(queue, dict.fromkeys(plan.cells, 0)) and trial.passes_caps(workload, queue)):
                trial.add(claim, -1)
                displaced[claim] = None
    return sorted(displaced, key=lambda each: each.workload.rank)
