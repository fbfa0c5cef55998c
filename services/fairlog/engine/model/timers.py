"""Deadlines, earliest first."""

from heapq import heapify, heappop, heappush
from typing import Generic, TypeVar

K = TypeVar("K", int, tuple[str, str])


class Timers(Generic[K]):
    """At most one deadline per key. Replaced ones stay in the heap until they surface or outnumber the rest."""

    def __init__(self) -> None:
        self._due_ms: dict[K, int] = {}
        self._heap: list[tuple[int, K]] = []

    def set(self, key: K, due_ms: int | None) -> None:
        if due_ms is None:
            if key in self._due_ms:
                del self._due_ms[key]
        elif self._due_ms.get(key) != due_ms:
            self._due_ms[key] = due_ms
            heappush(self._heap, (due_ms, key))
            if len(self._heap) > 2 * len(self._due_ms) + 64:
                self._heap = [(due, other) for other, due in self._due_ms.items()]
                heapify(self._heap)

    def next_ms(self) -> int | None:
        heap = self._heap
        while heap and self._due_ms.get(heap[0][1]) != heap[0][0]:
            heappop(heap)
        return heap[0][0] if heap else None

    def pop_due(self, now_ms: int) -> list[K]:
        keys = []
        while (due_ms := self.next_ms()) is not None and due_ms <= now_ms:
            key = heappop(self._heap)[1]
            del self._due_ms[key]
            keys.append(key)
        return keys
