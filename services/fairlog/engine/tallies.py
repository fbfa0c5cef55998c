"""Running totals of claims."""

from __future__ import annotations

from collections.abc import Iterator

from fairlog.engine.shapes import WORKLOADS, Amounts, Cell, add_amounts
from fairlog.engine.workloads import Application, Attempt, Claim


class Tally:
    """Resources and workloads, for a cap or a limit. The workloads of one application count once."""

    __slots__ = ("amounts", "applications")

    def __init__(self) -> None:
        self.amounts: Amounts = {}
        self.applications: dict[Application, int] = {}

    def add(self, claim: Claim, sign: int) -> None:
        amounts = self.amounts
        add_amounts(amounts, claim.shape.total, sign)
        if claim.application is not None:
            before = self.applications.pop(claim.application, 0)
            if before + sign:
                self.applications[claim.application] = before + sign
                if before:
                    return
        count = amounts.get(WORKLOADS, 0) + sign
        if count:
            amounts[WORKLOADS] = count
        else:
            del amounts[WORKLOADS]

    def copy(self) -> Tally:
        twin = Tally()
        twin.amounts, twin.applications = dict(self.amounts), dict(self.applications)
        return twin


class _Rung:
    __slots__ = ("claims", "in_order", "totals")

    def __init__(self) -> None:
        self.claims: dict[Claim, None] = {}
        self.in_order = True
        self.totals: dict[Cell | str, int] = {}


class Ladder:
    """Claims by priority, with what each priority holds per cell and per resource: the most that eviction can free."""

    __slots__ = ("_last_order", "rungs")

    def __init__(self) -> None:
        self.rungs: dict[int, _Rung] = {}
        self._last_order = 0

    def add(self, claim: Claim, sign: int) -> None:
        rung = self.rungs.get(claim.priority)
        if rung is None:
            rung = self.rungs[claim.priority] = _Rung()
        totals = rung.totals
        for cell, amount in claim.cells.items():
            totals[cell] = totals.get(cell, 0) + sign * amount
            totals[cell[1]] = totals.get(cell[1], 0) + sign * amount
        totals[WORKLOADS] = totals.get(WORKLOADS, 0) + sign
        if sign < 0:
            del rung.claims[claim]
            if not rung.claims:
                del self.rungs[claim.priority]
            return
        rung.claims[claim] = None
        if isinstance(claim, Attempt):
            rung.in_order = rung.in_order and claim.order > self._last_order
            self._last_order = max(self._last_order, claim.order)

    def total_below(self, priority: int, key: Cell | str) -> int:
        total = 0
        for other, rung in self.rungs.items():
            if other < priority:
                total += rung.totals.get(key, 0)
        return total

    def claims_below(self, priority: int) -> list[Claim]:
        return [claim for other, rung in self.rungs.items() if other < priority for claim in rung.claims]

    def attempts_below(self, priority: int) -> Iterator[Attempt]:
        """Lowest priority first, then the most recently admitted."""
        for other in sorted(self.rungs):
            if other >= priority:
                return
            rung = self.rungs[other]
            if not rung.in_order:
                rung.claims = dict.fromkeys(sorted(rung.claims, key=_admission_order))
                rung.in_order = True
            for claim in reversed(rung.claims):
                if isinstance(claim, Attempt):
                    yield claim


def _admission_order(claim: Claim) -> int:
    return claim.order if isinstance(claim, Attempt) else 0
