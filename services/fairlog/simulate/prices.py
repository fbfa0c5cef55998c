"""What teams held, in hours and in money."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from fairlog.errors import InputError
from fairlog.simulate.live import Holding
from fairlog.simulate.outcomes import Outcomes

Cell = tuple[str, str]  # flavor, resource
Prices = dict[Cell, float]  # for an hour of one unit; the flavor "" stands for any
MILLI_MS_PER_HOUR = 1000 * 3_600_000
_IN_BYTES = ("memory", "ephemeral-storage", "hugepages-")


def unit_of(resource: str) -> tuple[str, int]:
    """What people count it in, and how much of the resource that is."""
    return (f"{resource} Gi", 2**30) if resource.startswith(_IN_BYTES) else (resource, 1)


def hours_by_team(run: Outcomes, teams: Sequence[str]) -> defaultdict[str, Counter[Cell]]:
    """`teams` has that of each job. The sums are exact, in thousandths times milliseconds."""
    held_ms: Counter[tuple[str, Holding]] = Counter()
    for job, holding, start_ms, end_ms in run.spells():
        held_ms[teams[job], holding] += end_ms - start_ms
    sums: defaultdict[str, Counter[Cell]] = defaultdict(Counter)
    for (team, holding), length_ms in held_ms.items():
        for flavor, resource, amount in holding.cells:
            sums[team][flavor, resource] += amount * length_ms
    return sums


def price_of(cell: Cell, prices: Prices) -> float:
    """For an hour of one of the resource, be that a byte."""
    return next((prices[name] for name in _names_of(cell) if name in prices), 0) / unit_of(cell[1])[1]


def check_prices(prices: Prices, cells: set[Cell]) -> None:
    """A misspelt name would make its hours free."""
    known = {name for cell in cells for name in _names_of(cell)}
    for unknown in prices.keys() - known if cells else ():
        raise InputError(
            f"--price: no job held {_written(unknown)}; they held {', '.join(map(_written, sorted(cells)))}"
        )


def _names_of(cell: Cell) -> list[Cell]:
    """The most exact first. `gpu` is also `nvidia.com/gpu`."""
    return [(flavor, name) for flavor in (cell[0], "") for name in (cell[1], cell[1].rpartition("/")[2])]


def _written(cell: Cell) -> str:
    return ":".join(filter(None, cell))
