"""Finds a plain shortage that keeps a workload out, so that it is not tried again until that eases."""

from __future__ import annotations

from collections.abc import Callable

from fairlog.engine.deciding.flavors import MOST_COMBINATIONS, flavor_options, node_filters
from fairlog.engine.deciding.offers import is_its_turn_to_reserve, may_reserve
from fairlog.engine.deciding.plain import plain_request
from fairlog.engine.deciding.reserving import VacancySiter
from fairlog.engine.deciding.shares import may_outshare
from fairlog.engine.deciding.siting import RoomSiter
from fairlog.engine.predicates import NodeFilter
from fairlog.engine.shapes import Amounts, Pods
from fairlog.engine.state import State
from fairlog.engine.tree import Queue
from fairlog.engine.trial import Trial
from fairlog.engine.vectors import MOST, fits, guard_bits, unpack
from fairlog.engine.waiting import obstacles as kinds
from fairlog.engine.waiting.gating import least_fair_standing
from fairlog.engine.waiting.lines import Parking, as_is
from fairlog.engine.waiting.obstacles import NOBODY, OWN_QUEUE, WHOLE_TREE, Obstacle, need_vector, victims_within
from fairlog.engine.waiting.rooms import evictable_room, rooms_at
from fairlog.engine.workloads import Workload
from fairlog_schemas.decisions import NO_FLAVOR

_TOP_PRIORITY = 2**63
_NodeTest = Callable[[Pods, NodeFilter, int], Parking | None]


def limit_parking(state: State, workload: Workload, queue: Queue) -> Parking | None:
    shortfall = next(state.owners.shortfalls(workload, queue), None) if queue.limited_path else None
    if shortfall is None:
        return None
    obstacle = Obstacle(kinds.LIMIT, workload.shape.resources, level=shortfall.queue, owner=shortfall.owner)
    count = int(workload.application_in(queue) not in state.owners.applications)
    return [(obstacle, need_vector(workload.shape.total.values(), count, 0))]


class Diagnosis:
    """Each method returns obstacles that all hold now and of which one must ease, or None if it finds no such set."""

    def __init__(self, state: State, workload: Workload, queue: Queue) -> None:
        self._state = state
        self._workload = workload
        self._queue = queue

    def parking(self) -> Parking:
        """For a workload that has just failed."""
        workload = self._workload
        parking = self.admission(self._lacks_room if self._state.catalog.has_nodes else None)
        if parking is not None and may_reserve(self._state, workload):
            more = self._reservation()
            parking = None if more is None else parking + more
        if parking is None:
            return as_is(kinds.UNCLEAR, workload)
        return parking or as_is(kinds.NEVER, workload)

    def admission(self, node_test: _NodeTest | None = None) -> Parking | None:
        if not (self._queue.preempts and self._workload.may_preempt):
            return self._shortage(NOBODY, node_test)
        parking = self._with_victims(node_test)
        return self._behind_evictions() if parking is None else parking

    def _behind_evictions(self) -> Parking | None:
        """It does not fit now, yet no cell is short. Caps and nodes can make every cell short, so they are left out."""
        state, workload, queue = self._state, self._workload, self._queue
        if not state.in_transit or state.catalog.has_nodes or queue.capped_path or workload.claim is not None:
            return None
        request = plain_request(state, queue, workload.shape)
        parking = None if request is None else self._shortage(NOBODY, None)
        if request is None or parking is None:
            return None
        for cell, amount in request.cells.items():
            obstacle = Obstacle(kinds.PLENTY, (cell[1],), OWN_QUEUE, workload.priority, cell[0])
            plenty = self._if_short(obstacle, {cell[1]: amount}, MOST - amount + 1)
            if plenty is None:
                return None
            parking += plenty
        return parking

    def _with_victims(self, node_test: _NodeTest | None) -> Parking | None:
        queue, policy = self._queue, self._queue.policy.preemption
        alone = self._shortage(NOBODY if policy.within_queue == "Never" else OWN_QUEUE, node_test)
        if alone is None or policy.reclaim == "Never" or queue.parent is None:
            return alone
        if policy.borrow == "Never" and not self._state.catalog.fair_sharing:
            unentitled = self._flavor_shortage(kinds.ENTITLEMENT, OWN_QUEUE, None)
            if unentitled is not None:
                return alone + unentitled
        elif self._state.catalog.fair_sharing and (outshared := self._outshared(node_test)) is not None:
            return outshared
        return self._shortage(WHOLE_TREE, node_test)

    def _outshared(self, node_test: _NodeTest | None) -> Parking | None:
        """In a flat cohort, a queue that borrows in a short cell preempts others only from a low enough share."""
        state, workload, queue = self._state, self._workload, self._queue
        if queue.root.height > 1 or queue.line is None or queue.policy.preemption.within_queue != "Never":
            return None
        least = least_fair_standing(state, queue.line, workload.shape.total)
        if may_outshare(state, queue.root, least):
            return None
        alone = self._shortage(OWN_QUEUE, node_test)
        if alone is None:
            return None
        need = need_vector(workload.shape.total.values(), 0, 0)
        parking = [(Obstacle(kinds.SHARE, workload.shape.resources), need)]
        for obstacle, need in alone:
            if obstacle.kind == kinds.QUOTA:
                found = self._short_and_borrowed(obstacle, need)
            else:  # for want of a cap or of nodes, every cell is short
                unentitled = self._flavor_shortage(kinds.ENTITLEMENT, OWN_QUEUE, None)
                found = None if unentitled is None else [(obstacle, need), *unentitled]
            if found is None:
                return None
            parking += found
        return parking

    def _short_and_borrowed(self, quota: Obstacle, need: int) -> Parking | None:
        for resource, amount in zip(quota.resources, unpack(need, len(quota.resources) + 2), strict=False):
            short, borrowed = (
                self._if_short(
                    Obstacle(kind, (resource,), quota.reach, quota.priority, quota.flavor), {resource: amount}, 0
                )
                for kind in (kinds.QUOTA, kinds.ENTITLEMENT)
            )
            if short and borrowed:
                return short + borrowed
        return None

    def _reservation(self) -> Parking | None:
        if is_its_turn_to_reserve(self._workload):
            return self._shortage(NOBODY, self._lacks_vacancy)
        lacking = self._shortage(NOBODY, None)
        return as_is(kinds.TURN, self._workload) if lacking is None else lacking

    def _shortage(self, reach: int, node_test: _NodeTest | None) -> Parking | None:
        workload, queue = self._workload, self._queue
        for level in queue.capped_path:
            application = workload.application_in(queue)
            count = int(application not in level.planned.applications and application not in level.present.applications)
            obstacle = Obstacle(kinds.CAP, workload.shape.resources, reach, self._reaching(reach), level=level)
            if parking := self._if_short(obstacle, workload.shape.total, count):
                return parking
        return self._flavor_shortage(kinds.QUOTA, reach, node_test)

    def _flavor_shortage(self, kind: str, reach: int, node_test: _NodeTest | None) -> Parking | None:
        """Look for a group of resources of one pod set for which every flavor is short of quota or of nodes."""
        state = self._state
        bound: dict[tuple[str, str], int] = {}  # what earlier pod sets have no choice but to take
        for pods in self._workload.shape.pod_sets:
            options = flavor_options(state, self._queue, pods)
            if node_test is not None and not options:
                return []
            for index, (resources, flavors) in enumerate(options):
                parking: Parking = []
                for flavor in flavors:
                    amounts = {name: pods.total[name] + bound.get((flavor, name), 0) for name in resources}
                    if len(flavors) == 1:
                        bound.update({(flavor, name): amount for name, amount in amounts.items()})
                    found = None
                    if flavor != NO_FLAVOR or kind == kinds.ENTITLEMENT:
                        found = self._if_short(
                            Obstacle(kind, resources, reach, self._reaching(reach), flavor), amounts, 0
                        )
                    if found is None and node_test is not None:
                        with_this = (*options[:index], (resources, (flavor,)), *options[index + 1 :])
                        found = self._all_lack(pods, node_filters(state, pods, (), with_this), reach, node_test)
                    if found is None:
                        break
                    parking += found
                else:
                    return parking
        return None

    @staticmethod
    def _all_lack(pods: Pods, filters: list[NodeFilter], reach: int, node_test: _NodeTest) -> Parking | None:
        parking: Parking = []
        for wanted in filters:
            found = node_test(pods, wanted, reach)
            if found is None:
                return None
            parking += found
        return None if len(filters) >= MOST_COMBINATIONS else parking

    def _reaching(self, reach: int) -> int:
        return self._workload.priority if reach else 0

    def _if_short(self, obstacle: Obstacle, amounts: Amounts, extra: int) -> Parking | None:
        # A holder may use what is reserved, as work that outranks every reservation may.
        priority = self._workload.priority if self._workload.claim is None else _TOP_PRIORITY
        need, guards = need_vector(amounts.values(), extra, priority), guard_bits(len(amounts) + 2)
        for room in rooms_at(self._state, self._queue, obstacle):
            if fits(need, room, guards):
                return None
        return [(obstacle, need)]

    def _lacks_room(self, pods: Pods, wanted: NodeFilter, reach: int) -> Parking | None:
        state, queue, workload = self._state, self._queue, self._workload
        trial = Trial(state).looking_ahead() if reach else Trial(state)
        victims = victims_within(queue, reach, workload.priority)
        for claim in victims[0].claims_below(victims[1]) if victims else ():
            for name in claim.on_nodes:
                node = state.cluster.nodes[name]
                if trial.rooms.get(node, node.free) is node.free:
                    trial.rooms[node] = evictable_room(queue, reach, workload.priority, node)
        if sum(RoomSiter(trial, workload, displaces=True).slots(pods, wanted).values()) >= pods.count:
            return None
        return self._on_nodes(Obstacle(kinds.NODES, pods.resources, reach, self._reaching(reach), wanted=wanted), pods)

    def _lacks_vacancy(self, pods: Pods, wanted: NodeFilter, _reach: int) -> Parking | None:
        if VacancySiter(self._state, self._workload, displaces=True).find(pods, wanted) is not None:
            return None
        return self._on_nodes(Obstacle(kinds.VACANCY, pods.resources, wanted=wanted), pods)

    def _on_nodes(self, obstacle: Obstacle, pods: Pods) -> Parking:
        workload = self._workload
        return [(obstacle, need_vector(pods.each.values(), workload.max_runtime_s or MOST, workload.priority))]
