"""The first workload of a StrictFIFO line. An engine that only applies entries does not keep its lines in order."""

from collections.abc import Iterable
from heapq import heapify, heappop, heappush

from fairlog.engine.state import State
from fairlog.engine.tree import Queue
from fairlog.engine.workloads import Rank, Workload


class Heads:
    """Keeps a heap for each line that it is asked about. A heap may hold ranks that are no longer in its line."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._heaps: dict[Queue, list[Rank]] = {}
        self._seq = state.seq

    def note(self, changed: Iterable[Workload]) -> None:
        """`changed` is all that has changed since the last call."""
        self._seq = self._state.seq
        self._heaps = {
            queue: heap for queue, heap in self._heaps.items() if queue.line and len(heap) <= 2 * queue.line.size
        }
        if self._heaps:
            for workload in changed:
                if workload.line is not None and (heap := self._heaps.get(workload.line.queue)) is not None:
                    heappush(heap, workload.rank)

    def first(self, queue: Queue) -> Workload | None:
        state = self._state
        heap = self._heaps.get(queue)
        if heap is None or self._seq != state.seq:
            routes = state.routes_to.get(queue.name, ())
            heap = self._heaps[queue] = [
                each.rank for route in routes for each in route.workloads.values() if each.line
            ]
            heapify(heap)
        while heap:
            workload = state.by_uid.get(heap[0][1])
            if workload is not None and workload.line is queue.line and workload.rank == heap[0]:
                return workload
            heappop(heap)
        return None
