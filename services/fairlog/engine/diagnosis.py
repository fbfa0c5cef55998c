"""The pass's own rules, put to one waiting workload, with every answer kept and not only the first."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from fairlog.engine.model.node_filters import NodeFilter
from fairlog.engine.model.nodes import Node
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import Pods
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Workload
from fairlog.engine.rules import admission, caps, empty_pool, limits, ordering, reservation
from fairlog.engine.rules.backfill import Backfill
from fairlog.engine.rules.blocked import BUDGET, LIMIT, Blocked
from fairlog.engine.rules.flavors import Plan, plan_to_start
from fairlog.engine.rules.nomination import Nomination
from fairlog.engine.rules.placement import NodePlacer
from fairlog.engine.rules.reservable_nodes import ReservationPlacer
from fairlog.engine.rules.topology import DomainPlacer
from fairlog.engine.rules.usage_order import place_of
from fairlog.engine.rules.victims import VictimSearch
from fairlog.engine.rules.victims_in_order import SearchInOrder


class NearestDomain:
    """`room` is for the main pod set, in whole slices. The path of the whole pool is empty."""

    def __init__(self, path: tuple[str, ...], room: int, nodes: list[Node]) -> None:
        self.path = path
        self.room = room
        self.nodes = nodes


class Diagnosis:
    """`emptied` supposes that nothing runs or is reserved. It holds until the state changes."""

    def __init__(self, state: State, workload: Workload, queue: Queue, *, emptied: bool = False) -> None:
        reservation.update_expected_starts(state)
        self.state = state
        self.workload = workload
        self.queue = queue
        self.emptied = emptied
        self._displaces = admission.outranks_a_reservation(state, workload)
        self._plan = self._new_plan()
        self._plan.is_thorough = True
        self._plan.make(empty_pool.choosing_order(state, workload, queue))
        self.overlay = self._plan.overlay  # with the nodes that its earlier pod sets took
        self.placer = NodePlacer(self.overlay, workload, self._displaces)
        self.shortages = self._plan.blocked  # of flavors, quota and nodes, for the pod set that found none
        self.placed_before = [each.name for each in self._plan.assignments]

    @cached_property
    def has_room(self) -> bool:
        """Under caps, quota and nodes, without evicting anyone."""
        return isinstance(admission.nominate(self.state, self.workload, self.queue), Nomination)

    @cached_property
    def limits(self) -> list[Blocked]:
        return [each for each in limits.check(self.state, self.workload, self.queue) if each.reason == LIMIT]

    @cached_property
    def budgets(self) -> list[Blocked]:
        return [each for each in limits.check(self.state, self.workload, self.queue) if each.reason == BUDGET]

    @cached_property
    def caps(self) -> list[Blocked]:
        """Of the two views of usage, the fuller."""
        found = sorted(caps.check(self.overlay, self.workload, self.queue), key=lambda each: -each.free)
        return list({(each.level, each.resource): each for each in found}.values())

    @cached_property
    def better(self) -> list[Workload]:
        """Those of its line that go before it, in order."""
        state, queue = self.state, self.queue
        own = place_of(state, self.workload, queue)
        found = [other for other in state.waiting_in(queue) if place_of(state, other, queue) < own]
        return sorted(found, key=lambda other: place_of(state, other, queue))

    @cached_property
    def ahead(self) -> list[Workload]:
        """Those of them that count in the line, preemptors included."""
        state, queue = self.state, self.queue
        return [other for other in self.better if other.is_preempting or not limits.check(state, other, queue)]

    def backfill(self, better: Iterable[Workload]) -> Backfill | None:
        """For the first of a Backfill line, if that is one of them."""
        state, queue = self.state, self.queue
        counted = (other for other in better if not (other.is_preempting or limits.check(state, other, queue)))
        first = ordering.first_of(state, queue, counted)
        return None if first is None else Backfill(state, queue, first)

    def could_preempt(self) -> bool:
        return isinstance(admission.nominate(self.state, self.workload, self.queue, True), Nomination)

    def victim_search(self) -> VictimSearch | None:
        """One that has yet to take anybody, or None if no flavor may be had by preemption."""
        plan = self._new_plan()
        plan.preempts = True
        if not plan.make(empty_pool.choosing_order(self.state, self.workload, self.queue)):
            return None
        search = SearchInOrder(plan.overlay, plan.request(plan.charges, plan.on_nodes, True))
        search.short = search.short or list(plan.charges)  # a gang may lack only a domain
        return search

    def against_reserving(self) -> list[Blocked]:
        found = reservation.nominate(self.state, self.workload, self.queue)
        return found if isinstance(found, list) else []

    def nearest_domain(self, unit: Pods, wanted: NodeFilter) -> NearestDomain | None:
        """Of the widest that it may use: the roomiest that would hold it if it were empty, or else the largest."""
        now = DomainPlacer(self.state, unit, wanted, self.placer.usable_capacity)
        emptied = DomainPlacer(self.state, unit, wanted, lambda node: node.allocatable)
        rooms, sizes = now.tree_of(()).rooms(now.depths[-1]), emptied.tree_of(()).rooms(now.depths[-1])
        if not sizes:
            return None
        path = max(sizes, key=lambda each: (min(sizes[each], unit.count), rooms.get(each, 0)))
        return NearestDomain(path, rooms.get(path, 0), self.state.cluster.topologies.nodes_in(wanted.levels, path))

    def _new_plan(self) -> Plan:
        state, workload = self.state, self.workload
        if not self.emptied:
            return admission.plan_for(state, workload, self.queue, self._displaces)
        return plan_to_start(Overlay(state, empty=True), workload, self.queue)


def could_ever_start(state: State, workload: Workload, queue: Queue) -> bool:
    """A reservation packs pod sets differently, and may succeed where placing them fails."""
    if empty_pool.could_ever_fit(state, workload, queue):
        return True
    if not state.catalog.has_nodes or queue.strategy == "Backfill":
        return False
    overlay = Overlay(state, empty=True)
    plan = Plan(overlay, workload, queue, ReservationPlacer(state, workload, alone=True))
    return caps.passes(overlay, workload, queue) and plan.make(workload.shape.units)
