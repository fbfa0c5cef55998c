"""A ClusterQueue's line: its waiting workloads as twins, on shelves."""

from __future__ import annotations

from heapq import heappop, heappush
from typing import TYPE_CHECKING

from fairlog.engine.fit_index import FitIndex, Key
from fairlog.engine.shapes import WORKLOADS
from fairlog.engine.threads import let_other_threads_run
from fairlog.engine.vectors import MOST
from fairlog.engine.waiting.obstacles import LIMIT, NODES, TOO_LARGE, UNTRIED, VACANCY, Obstacle, need_vector
from fairlog.engine.workloads import HELD, Application, Claim, Workload

if TYPE_CHECKING:
    from fairlog.engine.deciding.backfill import Shadow
    from fairlog.engine.limits import Owner
    from fairlog.engine.tree import Queue
    from fairlog.engine.waiting.wakeups import Gate, Wakeups

Parking = list[tuple[Obstacle, int]]  # each with the need that must fit its room; any one of them may clear


class Twins:
    """Waiting workloads that differ only in when they came."""

    __slots__ = ("application", "first", "key", "later", "places", "rank", "uids")

    def __init__(self, key: tuple[object, ...], first: Workload, application: Application | None) -> None:
        self.key = key
        self.first = first
        self.rank: Key = first.rank
        self.application = application
        self.later: dict[int, Workload] | None = None
        self.uids: list[int] | None = None  # a heap of `later`, which may list some that have left
        self.places: tuple[tuple[Shelf, int], ...] = ()

    def add_later(self, workload: Workload) -> None:
        if self.later is None or self.uids is None:
            self.later, self.uids = {}, []
        self.later[workload.uid] = workload
        heappush(self.uids, workload.uid)
        if len(self.uids) > 2 * len(self.later) + 16:
            self.uids = sorted(self.later)

    def pop_next(self) -> Workload | None:
        while self.later and self.uids:
            workload = self.later.pop(heappop(self.uids), None)
            if workload is not None:
                return workload
        return None


class Shelf:
    """The twins of one line that one obstacle keeps out, by rank."""

    __slots__ = ("gate", "gate_key", "gate_need", "index", "line", "obstacle", "serial")

    def __init__(self, line: Line, obstacle: Obstacle, serial: int) -> None:
        self.line = line
        self.obstacle = obstacle
        self.serial = serial
        self.index: FitIndex[Twins] = FitIndex(len(obstacle.resources) + 2)
        self.gate: Gate | None = None
        self.gate_key: Key = ()
        self.gate_need = 0

    def leave_gate(self) -> None:
        gate, self.gate = self.gate, None
        if gate is not None:
            gate.index.remove(self.gate_key)
            if not gate.index.size:
                del gate.home[gate.key]


class Line:
    def __init__(self, queue: Queue, wakeups: Wakeups) -> None:
        self.queue = queue
        self._wakeups = wakeups
        self.size = 0
        self.arrivals: dict[int, Workload] = {}  # not yet among their twins; a reader of the ledger leaves all here
        self.preemptors: dict[int, Workload] = {}  # waiting for their victims
        self.twins: dict[tuple[object, ...], Twins] = {}
        self.reservation: Claim | None = None

        self.shelves: dict[object, Shelf] = {}  # by the key of their obstacle
        self.open_limit_shelves: dict[Shelf, None] = {}
        self.ungated: dict[Shelf, None] = {}  # shelves that must be shown to their gates again
        self.polled_by_tree: dict[Shelf, None] = {}
        self.polled_by_nodes: dict[Shelf, None] = {}
        self.moved = False  # what its gates were told no longer holds
        self.blocker: Workload | None = None  # the first of a StrictFIFO line
        self.watched: list[Owner] = []
        self.configuration = 0  # that under which a Backfill line judged who could ever fit
        self.fitting: tuple[object, ...] = ()  # the last of those who could
        self.shadow: tuple[tuple[object, ...], Shadow | None] | None = None  # with what it was worked out for
        self._limit_shelves: dict[object, Shelf] = {}
        self._by_application: dict[Application, dict[Twins, None]] = {}
        self._distinctions = (False, False, False)

    def add(self, workload: Workload) -> None:
        workload.line = self
        self.size += 1
        preempting = workload.claim is not None and workload.claim.kind == HELD
        (self.preemptors if preempting else self.arrivals)[workload.uid] = workload
        (self._wakeups.stirred if preempting or not self.twins else self._wakeups.joined)[self] = None

    def remove(self, workload: Workload) -> None:
        twins = workload.twins
        workload.line = workload.twins = None
        self.size -= 1
        if twins is None:
            if self.arrivals.pop(workload.uid, None) is None:
                del self.preemptors[workload.uid]
        elif twins.first is not workload:
            del (twins.later or {})[workload.uid]
        elif (following := twins.pop_next()) is not None:
            self._lead(twins, following)
        else:
            self._dissolve(twins)
        if self.size and self.queue.strategy != "BestEffortFIFO":
            self._wakeups.stirred[self] = None

    def take_in_arrivals(self, *, has_nodes: bool) -> None:
        if not self.twins:
            self._distinctions = self._what_matters(has_nodes=has_nodes)
        by_owner, by_application, by_runtime = self._distinctions
        arrivals, self.arrivals = self.arrivals, {}
        for workload in arrivals.values():
            application = workload.application_in(self.queue) if by_application else None
            key = (
                workload.shape.key,
                workload.priority,
                workload.may_preempt,
                workload.avoid_nodes,
                workload.claim,
                application,
                by_owner and (workload.user, workload.groups),
                by_runtime and workload.max_runtime_s,
            )
            twins = self.twins.get(key)
            if twins is None:
                twins = self.twins[key] = Twins(key, workload, application)
                if application is not None:
                    self._by_application.setdefault(application, {})[twins] = None
                self.retry(twins)
            elif workload.uid > twins.first.uid:
                twins.add_later(workload)
            else:
                twins.add_later(twins.first)
                self._lead(twins, workload)
                self.retry(twins)
            workload.twins = twins

    def park(self, twins: Twins, parking: Parking) -> None:
        let_other_threads_run()
        places = {self._shelf(obstacle): need for obstacle, need in reversed(parking)}
        before = twins.places
        for shelf, _ in before:
            shelf.index.remove(twins.rank)
        twins.places = tuple(places.items())
        for shelf, need in twins.places:
            shelf.index.add(twins.rank, need, twins)
            if shelf.obstacle.kind != LIMIT:
                self.ungated[shelf] = None
        for shelf, _ in before:
            if not shelf.index.size:
                self._drop(shelf)

    def retry(self, twins: Twins) -> None:
        self.park(twins, as_is(UNTRIED, twins.first))
        self._wakeups.stirred[self] = None

    def retry_application(self, application: Application) -> None:
        for twins in self._by_application.get(application, ()):
            self.retry(twins)

    def retry_too_large(self) -> None:
        if self.configuration != self._wakeups.configurations:
            self.configuration = self._wakeups.configurations
            for shelf in [shelf for shelf in self.shelves.values() if shelf.obstacle.kind == TOO_LARGE]:
                for twins in shelf.index.items():
                    self.park(twins, as_is(UNTRIED, twins.first))

    def retry_all(self, *, has_nodes: bool) -> None:
        if self._distinctions == self._what_matters(has_nodes=has_nodes):
            for twins in self.twins.values():
                self.retry(twins)
        else:
            for twins in list(self.twins.values()):
                for workload in (twins.first, *(twins.later or {}).values()):
                    workload.twins = None
                    self.arrivals[workload.uid] = workload
                self._dissolve(twins)
        self._wakeups.stirred[self] = None

    def _what_matters(self, *, has_nodes: bool) -> tuple[bool, bool, bool]:
        queue = self.queue
        limited = bool(queue.limited_path)
        counted = any(WORKLOADS in level.cap for level in queue.capped_path)
        return limited, limited or counted, has_nodes or queue.strategy == "Backfill"

    def _lead(self, twins: Twins, first: Workload) -> None:
        rank: Key = first.rank
        for shelf, need in twins.places:
            shelf.index.move(twins.rank, rank, need, twins)
        twins.first, twins.rank = first, rank

    def _dissolve(self, twins: Twins) -> None:
        self.park(twins, [])
        del self.twins[twins.key]
        if twins.application is not None:
            del self._by_application[twins.application][twins]
            if not self._by_application[twins.application]:
                del self._by_application[twins.application]

    def _shelf(self, obstacle: Obstacle) -> Shelf:
        table = self._limit_shelves if obstacle.kind == LIMIT else self.shelves
        shelf = table.get(obstacle.key)
        if shelf is None:
            wakeups = self._wakeups
            wakeups.shelves_made += 1
            shelf = table[obstacle.key] = Shelf(self, obstacle, wakeups.shelves_made)
            if obstacle.owner is not None:
                wakeups.limit_shelves.setdefault(obstacle.owner, {})[shelf] = None
            elif obstacle.kind in (NODES, VACANCY):
                wakeups.node_shelves[shelf] = None
        return shelf

    def _drop(self, shelf: Shelf) -> None:
        obstacle, wakeups = shelf.obstacle, self._wakeups
        if obstacle.owner is not None:
            del self._limit_shelves[obstacle.key], wakeups.limit_shelves[obstacle.owner][shelf]
            if not wakeups.limit_shelves[obstacle.owner]:
                del wakeups.limit_shelves[obstacle.owner]
            self.open_limit_shelves.pop(shelf, None)
            return
        del self.shelves[obstacle.key]
        shelf.leave_gate()
        for table in (self.ungated, self.polled_by_tree, self.polled_by_nodes, wakeups.node_shelves):
            table.pop(shelf, None)


def as_is(kind: str, workload: Workload) -> Parking:
    """For a shelf that has no particular room. Its need is that of the first pod set."""
    pods = workload.shape.pod_sets[0]
    need = need_vector(pods.total.values(), workload.max_runtime_s or MOST, workload.priority)
    return [(Obstacle(kind, pods.resources), need)]
