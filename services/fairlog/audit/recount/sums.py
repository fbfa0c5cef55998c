"""What the live attempts add up to, in each queue and for each owner."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple, TypeVar

from fairlog.audit.recount.setup import Cell, Level, Setup
from fairlog_schemas.parts import ResourceQuota

K = TypeVar("K", bound=Hashable)
Owner = tuple[str, str] | None  # ("user" or "group", name), or None for everybody
PODS = "pods"
_NO_QUOTA = ResourceQuota()


class Charge(NamedTuple):
    """What one attempt holds, in thousandths. Charges with one `unit` count as one workload."""

    queue: Level
    user: str
    group: str | None
    unit: Hashable
    cells: dict[Cell, int]
    resources: dict[str, int]
    on_nodes: dict[tuple[str, str], int]  # by node and resource

    @property
    def owners(self) -> list[Owner]:
        return [None, ("user", self.user), *([] if self.group is None else [("group", self.group)])]


class Holding(NamedTuple):
    resources: dict[str, int]
    units: dict[Hashable, int]


class Sums:
    """Right for one shape of the tree. When that changes, they are made afresh."""

    def __init__(self, setup: Setup, charges: Iterable[Charge]) -> None:
        self._setup = setup
        self._totals: defaultdict[Level, Counter[Cell]] = defaultdict(Counter)
        self._used: dict[tuple[Level, Cell], int] = {}
        self.holdings: dict[tuple[Level, Owner], Holding] = {}
        self._add_up_quotas()
        for charge in charges:
            self.add(charge, 1)

    def depend_on(self, level: Level) -> bool:
        return level in self._totals or (level, None) in self.holdings or bool(self._setup.quotas.get(level))

    def add(self, charge: Charge, sign: int) -> None:
        path = self._setup.path(charge.queue)
        for cell, amount in charge.cells.items():
            if cell[0]:
                self._use(path, cell, sign * amount)
        for owner in charge.owners:
            for level in path:
                holding = self.holdings.get((level, owner)) or self.holdings.setdefault((level, owner), Holding({}, {}))
                add_to(holding.resources, charge.resources, sign)
                add_to(holding.units, {charge.unit: 1}, sign)
                if not holding.units:
                    del self.holdings[level, owner]

    def free(self, path: list[Level], cell: Cell) -> int:
        """How much more of the cell the first queue of the path may take."""
        level, *above = path
        total, used = self._total(level, cell), self._used.get((level, cell), 0)
        if not above:
            return total - used
        free = max(0, self._kept(level, cell) - used) + self.free(above, cell)
        borrowing_limit = self._quota(level, cell).borrowing_limit
        return free if borrowing_limit is None else min(free, total + borrowing_limit.milli - used)

    def _add_up_quotas(self) -> None:
        setup = self._setup
        paths = {path[place]: path[place:] for path in map(setup.path, setup.queues) for place in range(len(path))}
        for level, *above in sorted(paths.values(), key=len, reverse=True):
            for cell, quota in setup.quotas.get(level, {}).items():
                self._totals[level][cell] += quota.nominal.milli
            for cell, total in self._totals.get(level, {}).items() if above else ():
                self._totals[above[0]][cell] += total - self._kept(level, cell)

    def _use(self, path: list[Level], cell: Cell, amount: int) -> None:
        for level in path:
            before, kept = self._used.get((level, cell), 0), self._kept(level, cell)
            add_to(self._used, {(level, cell): amount}, 1)
            amount = max(0, before + amount - kept) - max(0, before - kept)

    def _quota(self, level: Level, cell: Cell) -> ResourceQuota:
        return self._setup.quotas.get(level, {}).get(cell, _NO_QUOTA)

    def _total(self, level: Level, cell: Cell) -> int:
        return self._totals[level][cell] if level in self._totals else 0

    def _kept(self, level: Level, cell: Cell) -> int:
        """The part of its total that it lends to nobody."""
        if level in self._setup.deleted:
            return self._total(level, cell)
        lending_limit = self._quota(level, cell).lending_limit
        return 0 if lending_limit is None else max(0, self._total(level, cell) - lending_limit.milli)


def add_to(totals: dict[K, int], amounts: Mapping[K, int], times: int) -> None:
    """Zeros are dropped, so that memory follows what is held now."""
    for key, amount in amounts.items():
        if total := totals.get(key, 0) + amount * times:
            totals[key] = total
        else:
            totals.pop(key, None)
