"""Who is parked in a StrictFIFO line: its head, and all whom their owners' limits hold, as those block nobody.

An engine that only applies entries does not keep its lines in order, so they are kept here.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from heapq import heappop, heappush

from fairlog.engine.queries import Queue, Rank, RouteKey, State, Workload, is_at_a_limit


def is_strict(queue: Queue) -> bool:
    """Whether only its head is ever tried, so that the rest of its line is not parked."""
    return queue.active and queue.policy.strategy == "StrictFIFO"


class _Alike:
    """Workloads of one route that limits treat alike. The heap may hold ranks that have left."""

    __slots__ = ("heap", "key", "members", "route")

    def __init__(self, key: Hashable, route: RouteKey) -> None:
        self.key = key
        self.route = route
        self.members: dict[Rank, Workload] = {}
        self.heap: list[Rank] = []

    def first(self) -> Workload:
        if len(self.heap) > 2 * len(self.members):
            self.heap = sorted(self.members)
        while self.heap[0] not in self.members:
            heappop(self.heap)
        return self.members[self.heap[0]]


class _StrictLine:
    def __init__(self, state: State, queue: Queue) -> None:
        self.is_limited = bool(queue.limited_path)
        self.seq = state.seq
        self.parked: Counter[RouteKey] | None = None  # as of `seq`, once it is asked for
        self.groups: dict[Hashable, _Alike] = {}

    def add(self, workload: Workload, route: RouteKey) -> _Alike:
        key: Hashable = route
        if self.is_limited:
            owner = (workload.user, workload.groups, workload.application)
            key = (route, owner, workload.shape.key, workload.is_preempting)
        alike = self.groups.get(key) or self.groups.setdefault(key, _Alike(key, route))
        alike.members[workload.rank] = workload
        heappush(alike.heap, workload.rank)
        return alike

    def remove(self, alike: _Alike, rank: Rank) -> None:
        del alike.members[rank]
        if not alike.members:
            del self.groups[alike.key]

    def count_parked(self, state: State, queue: Queue) -> Counter[RouteKey]:
        parked: Counter[RouteKey] = Counter()
        candidates = []
        for alike in self.groups.values():
            first = alike.first()
            if self.is_limited and is_at_a_limit(state, first, queue):
                parked[alike.route] += len(alike.members)
            else:
                candidates.append((first.rank, alike.route))
        if candidates:
            parked[min(candidates)[1]] += 1
        return parked


class Heads:
    """Follows each line that it is asked about, for as long as that is strict and not empty."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._lines: dict[Queue, _StrictLine] = {}
        self._places: dict[int, tuple[_StrictLine, _Alike, Rank]] = {}  # by uid

    def note(self, changed: Iterable[Workload]) -> None:
        """`changed` is all that has changed since the last call."""
        if not self._lines:
            return
        for workload in changed:
            self._remove(workload.uid)
            if workload.queued_in is not None and (line := self._lines.get(workload.queued_in)):
                self._add(line, workload)
        for queue, line in list(self._lines.items()):
            line.seq, line.parked = self._state.seq, None
            if not line.groups or not is_strict(queue):
                self._drop(queue)

    def limited(self) -> list[Queue]:
        """Those whose heads can change with what an owner holds in another queue."""
        return [queue for queue, line in self._lines.items() if line.is_limited]

    def parked(self, queue: Queue) -> Counter[RouteKey]:
        state, line = self._state, self._lines.get(queue)
        if line is None or line.seq != state.seq or line.is_limited != bool(queue.limited_path):
            self._drop(queue)
            line = self._lines[queue] = _StrictLine(state, queue)
            for workload in state.waiting_in(queue):
                self._add(line, workload)
        if line.parked is None:
            line.parked = line.count_parked(state, queue)
        return line.parked

    def _add(self, line: _StrictLine, workload: Workload) -> None:
        self._remove(workload.uid)  # from a line that has not been told yet
        if workload.route is not None:
            self._places[workload.uid] = line, line.add(workload, workload.route.key), workload.rank

    def _remove(self, uid: int) -> None:
        if place := self._places.pop(uid, None):
            line, alike, rank = place
            line.remove(alike, rank)

    def _drop(self, queue: Queue) -> None:
        if line := self._lines.pop(queue, None):
            for alike in line.groups.values():
                for _, uid in alike.members:
                    del self._places[uid]
