"""When the time limits of a tree's running work end, and what will have been freed by then."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable

from fairlog.engine.model.shapes import Charges
from fairlog.engine.model.tallies import Tally
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Claim


class Freed:
    """The sums of some claims."""

    __slots__ = ("charges", "charges_by_queue", "claims", "tallies")

    def __init__(self) -> None:
        self.claims = 0
        self.charges: Charges = {}
        self.charges_by_queue: dict[Queue, Charges] = {}
        self.tallies: dict[Queue, Tally] = {}  # for each level that has a cap

    def add(self, claim: Claim, sign: int) -> None:
        self.claims += sign
        self._add_charges(claim.queue, claim.charges, sign)
        for level in claim.queue.capped_path:
            self._tally(level).add(claim.shape.total, claim.application, sign)
            self._drop_if_empty(level)

    def merge(self, other: Freed, sign: int) -> None:
        self.claims += sign * other.claims
        for queue, charges in other.charges_by_queue.items():
            self._add_charges(queue, charges, sign)
        for level, tally in other.tallies.items():
            self._tally(level).merge(tally, sign)
            self._drop_if_empty(level)

    def _add_charges(self, queue: Queue, charges: Charges, sign: int) -> None:
        own = self.charges_by_queue.setdefault(queue, {})
        for sums in (own, self.charges):
            for key, amount in charges.items():
                if total := sums.pop(key, 0) + sign * amount:
                    sums[key] = total
        if not own:
            del self.charges_by_queue[queue]

    def _tally(self, level: Queue) -> Tally:
        return self.tallies.get(level) or self.tallies.setdefault(level, Tally())

    def _drop_if_empty(self, level: Queue) -> None:
        if not self.tallies[level].amounts:
            del self.tallies[level]


class Endings:
    """`freed` sums the claims that end by the *horizon*, which stays where the last search left it.

    The next search mostly ends nearby, so it costs little however much work runs.
    """

    def __init__(self) -> None:
        self.freed = Freed()
        self._ends_ms: list[int] = []  # in order
        self._freed_at: dict[int, Freed] = {}
        self._passed = 0  # how many of the ends lie within the horizon

    def add(self, claim: Claim, sign: int) -> None:
        if (end_ms := claim.end_ms) is None:
            return
        at, together = bisect_left(self._ends_ms, end_ms), self._freed_at.get(end_ms)
        is_passed = at < self._passed
        if together is None:
            together = self._freed_at[end_ms] = Freed()
            self._ends_ms.insert(at, end_ms)
            self._passed += is_passed
        together.add(claim, sign)
        if is_passed:
            self.freed.add(claim, sign)
        if not together.claims:
            del self._ends_ms[at], self._freed_at[end_ms]
            self._passed -= is_passed

    def move_horizon(self, after_ms: int, is_enough: Callable[[Freed], bool]) -> int | None:
        """To the first end past `after_ms` by which enough is freed, if any. Enough must stay so as more ends."""
        while self._horizon_ms() > after_ms and is_enough(self.freed):
            self._passed -= 1
            self.freed.merge(self._freed_at[self._ends_ms[self._passed]], -1)
        while self._passed < len(self._ends_ms):
            self.freed.merge(self._freed_at[self._ends_ms[self._passed]], 1)
            self._passed += 1
            if self._horizon_ms() > after_ms and is_enough(self.freed):
                return self._horizon_ms()
        return None

    def _horizon_ms(self) -> int:
        return self._ends_ms[self._passed - 1] if self._passed else 0
