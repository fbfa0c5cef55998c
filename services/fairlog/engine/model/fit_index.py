"""Finds the first item, in key order, whose vector fits a capacity, without looking at each.

It is a B-tree whose inner pages keep a lower bound of the vectors below each child. A removal leaves the bound too
low, which is safe, and the first search that it misleads tightens it. A bound also misleads where one vector is small
in one amount and the next in another, so each page remembers a few capacities that nothing below it fits.
"""

from bisect import bisect_left, bisect_right
from typing import Any, Final, Generic, TypeVar

from fairlog.engine.model.vectors import all_most, guard_bits, lesser

T = TypeVar("T")
Key = tuple[Any, ...]
_PAGE_SIZE: Final = 32
_MOST_MISSES: Final = 12


class _Page:
    __slots__ = ("items", "keys", "loose", "misses", "vectors")

    def __init__(self, keys: list[Key], vectors: list[int], items: list[Any]) -> None:
        self.keys = keys  # in an inner page, at least the last key below each child
        self.vectors = vectors
        self.items = items
        self.loose = False
        self.misses: list[int] = []  # capacities, with their guard bits set


class FitIndex(Generic[T]):
    __slots__ = ("_depth", "_guards", "_root", "least", "size")

    def __init__(self, dimensions: int) -> None:
        self._guards = guard_bits(dimensions)
        self._root = _Page([], [], [])
        self._depth = 0
        self.size = 0
        self.least = all_most(dimensions)  # a lower bound of every vector

    def add(self, key: Key, vector: int, item: T) -> None:
        guards = self._guards
        guarded = vector | guards
        if not self.size:
            self.least = vector
        elif (guarded - self.least) & guards != guards:
            self.least = lesser(self.least, vector, guards)
        self.size += 1
        page = self._root
        trail = []
        for _ in range(self._depth):
            at = _place_from_end(page.keys, key)
            if at == len(page.keys):
                at -= 1
                page.keys[at] = key
            if (guarded - page.vectors[at]) & guards != guards:
                page.vectors[at] = lesser(page.vectors[at], vector, guards)
            trail.append((page, at))
            page = page.items[at]
            if page.misses:
                page.misses = [capacity for capacity in page.misses if (capacity - vector) & guards != guards]
        at = _place_from_end(page.keys, key)
        page.keys.insert(at, key)
        page.vectors.insert(at, vector)
        page.items.insert(at, item)
        if len(page.keys) > _PAGE_SIZE:
            self._split(page, trail)

    def remove(self, key: Key) -> None:
        self.size -= 1
        self._remove(self._root, self._depth, key)
        while self._depth and len(self._root.keys) == 1:
            self._root = self._root.items[0]
            self._root.loose, self._root.misses = True, []
            self._depth -= 1

    def move(self, key: Key, new_key: Key, vector: int, item: T) -> None:
        """Give an item another key, with the vector that it has."""
        if self.size == 1 and not self._depth:
            self._root.keys[0] = new_key
        else:
            self.remove(key)
            self.add(new_key, vector, item)

    def first(self, capacity: int, after: Key | None = None) -> tuple[Key, T] | None:
        """The first key past `after` whose vector is at most `capacity` everywhere, and its item."""
        guards = self._guards
        capacity |= guards
        if not self.size or (capacity - self.least) & guards != guards:
            return None
        found = self._search(self._root, self._depth, capacity, after)
        if found is None and self._root.loose:
            self.least = self._tightened(self._root)
        return found

    def collect(self, capacity: int, into: list[T]) -> None:
        """Add every item whose vector fits."""
        capacity, guards, pages = capacity | self._guards, self._guards, [self._root]
        if not self.size or (capacity - self.least) & guards != guards:
            return
        for depth in range(self._depth, -1, -1):
            found: list[Any] = []
            for page in pages:
                for at, vector in enumerate(page.vectors):
                    if (capacity - vector) & guards == guards:
                        (found if depth else into).append(page.items[at])
            pages = found

    def first_key(self) -> Key:
        page = self._root
        for _ in range(self._depth):
            page = page.items[0]
        return page.keys[0]

    def items(self) -> list[T]:
        items = self._root.items
        for _ in range(self._depth):
            items = [item for page in items for item in page.items]
        return list(items)

    def _search(self, page: _Page, depth: int, capacity: int, after: Key | None) -> tuple[Key, T] | None:
        guards, vectors = self._guards, page.vectors
        start = 0 if after is None else bisect_right(page.keys, after)
        for at in range(start, len(vectors)):
            if (capacity - vectors[at]) & guards == guards:
                if not depth:
                    return page.keys[at], page.items[at]
                child = page.items[at]
                if child.misses and self._has_missed(child, capacity):
                    continue
                found = self._search(child, depth - 1, capacity, after)
                if found is not None:
                    return found
                if child.loose:
                    vectors[at] = self._tightened(child)
                    page.loose = True
                if (after is None or at > start) and (capacity - vectors[at]) & guards == guards:
                    self._note_miss(child, capacity)
        return None

    def _has_missed(self, page: _Page, capacity: int) -> bool:
        guards = self._guards
        amounts = capacity ^ guards
        for missed in page.misses:  # noqa: SIM110 - this is the hottest loop, and a generator would triple its cost
            if (missed - amounts) & guards == guards:
                return True
        return False

    def _note_miss(self, page: _Page, capacity: int) -> None:
        guards = self._guards
        others = [missed for missed in page.misses if (capacity - (missed ^ guards)) & guards != guards]
        page.misses = [capacity, *others[: _MOST_MISSES - 1]]

    def _remove(self, page: _Page, depth: int, key: Key) -> None:
        first = page.keys[0]
        at = 0 if key is first or key <= first else bisect_left(page.keys, key)  # most leave from the front
        page.loose = True
        if depth:
            child = page.items[at]
            self._remove(child, depth - 1, key)
            if child.keys:
                return
        del page.keys[at], page.vectors[at], page.items[at]

    def _tightened(self, page: _Page) -> int:
        page.loose = False
        least, guards = page.vectors[0], self._guards
        for vector in set(page.vectors):
            least = lesser(least, vector, guards)
        return least

    def _split(self, page: _Page, trail: list[tuple[_Page, int]]) -> None:
        half = _PAGE_SIZE // 2
        while len(page.keys) > _PAGE_SIZE:
            if not trail:
                self._root = _Page([page.keys[-1]], [self.least], [page])
                self._root.loose = True
                self._depth += 1
                trail.append((self._root, 0))
            parent, at = trail.pop()
            front = _Page(page.keys[:half], page.vectors[:half], page.items[:half])
            del page.keys[:half], page.vectors[:half], page.items[:half]
            front.loose = page.loose = True
            parent.keys.insert(at, front.keys[-1])
            parent.vectors.insert(at, parent.vectors[at])
            parent.items.insert(at, front)
            page = parent


def _place_from_end(keys: list[Key], key: Key) -> int:
    """Most keys join at the back."""
    return len(keys) if not keys or key > keys[-1] else bisect_left(keys, key)
