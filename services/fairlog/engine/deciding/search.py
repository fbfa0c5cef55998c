"""What both kinds of preemption share: the candidates, the test of "does it fit now?", and sparing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fairlog.engine.accounts import UNLIMITED
from fairlog.engine.deciding.siting import RoomSiter, Site
from fairlog.engine.nodes import Node, pods_that_fit
from fairlog.engine.predicates import NodeFilter
from fairlog.engine.shapes import Cell, Pods
from fairlog.engine.tree import Queue
from fairlog.engine.trial import Trial
from fairlog.engine.workloads import Attempt, Workload


class Request(NamedTuple):
    workload: Workload
    queue: Queue
    cells: dict[Cell, int]
    sitings: Sequence[tuple[Pods, NodeFilter]]
    displaces: bool
    with_caps: bool = False


def candidate_order(attempt: Attempt) -> tuple[int, int]:
    return attempt.priority, -attempt.order


class Search:
    """Its trial is of the planned view, with the request's cells added and the victims so far taken out."""

    def __init__(self, base: Trial, request: Request) -> None:
        self.request = request
        self.queue = queue = request.queue
        self.policy = queue.policy.preemption
        self.trial = trial = base.looking_ahead()
        self.rules: dict[Attempt, str] = {}  # the victims, in the order taken, with the rule that allows each
        self.siter = RoomSiter(trial, request.workload, displaces=request.displaces, backfills=False)
        self.accounts = [queue.account(cell) for cell in request.cells]

        # Per pod set that lacks room: how many pods each node would hold, and how many are still homeless.
        self._slots: list[tuple[Pods, NodeFilter, dict[Node, int]]] = []
        self._homeless: list[int] = []
        self._kinds_of_room: dict[tuple[object, ...], int] = {}  # how the victims change the number of nodes of each
        self._impossible: set[frozenset[object]] = set()
        for pods, wanted in request.sitings:
            slots = self.siter.slots(pods, wanted)
            if (homeless := pods.count - sum(slots.values())) > 0:
                self._slots.append((pods, wanted, slots))
                self._homeless.append(homeless)

        self.short = [cell for cell, amount in request.cells.items() if amount > trial.free(queue.account(cell))]
        if not self._fits_caps_and_nodes():
            self.short = list(request.cells)
        self.source = trial.source(queue, request.cells)
        self.below_nominal = all(trial.used(queue.account(cell)) < queue.account(cell).nominal for cell in self.short)
        trial.add_cells(queue, request.cells, 1)

    def fits(self) -> bool:
        return all(self.trial.free(account) >= 0 for account in self.accounts) and self._fits_caps_and_nodes()

    def fits_without_borrowing(self) -> bool:
        return not any(self.trial.borrows(account) for account in self.accounts) and self.fits()

    def take(self, attempt: Attempt, rule: str) -> None:
        self.rules[attempt] = rule
        self._suppose(attempt, -1)

    def give_back(self, attempt: Attempt) -> None:
        del self.rules[attempt]
        self._suppose(attempt, 1)

    def spare(self, succeeds: Callable[[], bool]) -> None:
        for attempt, rule in reversed(list(self.rules.items())):
            self.give_back(attempt)
            if not succeeds():
                self.take(attempt, rule)

    def sites(self) -> list[Site] | None:
        rooms, sites = self.trial.rooms, []
        if len(self.request.sitings) > 1:
            self.trial.rooms = dict(rooms)
        for pods, wanted in self.request.sitings:
            site = self.siter.find(pods, wanted)
            if site is None:
                break
            sites.append(site)
            if len(self.request.sitings) > 1:
                self.siter.take(pods, wanted, site)
        self.trial.rooms = rooms
        return sites if len(sites) == len(self.request.sitings) else None

    def borrows_short(self, queue: Queue) -> bool:
        for cell in self.short:
            account = queue.accounts.get(cell)
            if account is not None and self.trial.borrows(account):
                return True
        return False

    def own_candidates(self) -> Iterator[Attempt]:
        workload = self.request.workload
        if self.policy.within_queue != "Never":
            equals_too = self.policy.within_queue == "LowerOrNewerEqualPriority"
            for attempt in self._using_short_cells(self.queue, workload.priority + equals_too):
                if attempt.workload.rank > workload.rank:
                    yield attempt

    def foreign_candidates(self, queue: Queue, below_priority: int = UNLIMITED) -> Iterator[Attempt]:
        if self.policy.reclaim == "LowerPriority":
            below_priority = min(below_priority, self.request.workload.priority)
        return self._using_short_cells(queue, below_priority)

    def _using_short_cells(self, queue: Queue, below_priority: int) -> Iterator[Attempt]:
        for attempt in queue.running().attempts_below(below_priority):
            if not attempt.cells.keys().isdisjoint(self.short):
                yield attempt

    def _fits_caps_and_nodes(self) -> bool:
        request = self.request
        if any(homeless > 0 for homeless in self._homeless):
            return False
        if request.with_caps and not self.trial.passes_caps(request.workload, request.queue):
            return False
        if len(request.sitings) <= 1:
            return True
        # Pod sets may want the same room. Placing them is dear, and on like nodes the same question comes often.
        question = frozenset(item for item in self._kinds_of_room.items() if item[1])
        if question not in self._impossible and self.sites() is None:
            self._impossible.add(question)
        return question not in self._impossible

    def _count_room(self, node: Node, sign: int) -> None:
        room, usable = self.trial.room(node), self.siter.is_usable(node)
        kind = (*sorted(room.items()), *[usable and node.passes(wanted) for _, wanted in self.request.sitings])
        self._kinds_of_room[kind] = self._kinds_of_room.get(kind, 0) + sign

    def _suppose(self, attempt: Attempt, sign: int) -> None:
        trial = self.trial
        trial.add_cells(attempt.queue, attempt.cells, sign)
        if self.request.with_caps:
            trial.add_to_caps(attempt, sign)
        if not self.request.sitings:
            return
        for name, amounts in attempt.on_nodes.items():
            node = trial.state.cluster.nodes[name]
            several = len(self.request.sitings) > 1
            if several:
                self._count_room(node, -1)
            trial.take_room(node, amounts, sign)
            if several:
                self._count_room(node, 1)
            for index, (pods, wanted, slots) in enumerate(self._slots):
                count = pods_that_fit(trial.rooms[node], pods.each)
                if count != slots.get(node, 0) and node.passes(wanted) and self.siter.is_usable(node):
                    self._homeless[index] -= count - slots.get(node, 0)
                    slots[node] = count
