"""The units and the prices of resources."""

Cell = tuple[str, str]  # flavor, resource
Prices = dict[Cell, float]  # for an hour of one unit; the flavor "" stands for any
MILLI_MS_PER_HOUR = 1000 * 3_600_000
_IN_BYTES = ("memory", "ephemeral-storage", "hugepages-")


def unit_of(resource: str) -> tuple[str, int]:
    """What people count it in, and how much of the resource that is."""
    return (f"{resource} Gi", 2**30) if resource.startswith(_IN_BYTES) else (resource, 1)


def price_of(cell: Cell, prices: Prices) -> float:
    """For an hour of one of the resource, be that a byte."""
    return next((prices[name] for name in _names_of(cell) if name in prices), 0) / unit_of(cell[1])[1]


def notes_on(prices: Prices, cells: set[Cell]) -> list[str]:
    """A misspelt name, or a flavor that was forgotten, makes its hours free."""
    unused, held = prices.keys() - {name for cell in cells for name in _names_of(cell)}, sorted(map(_written, cells))
    priced = {cell for cell in cells if not prices.keys().isdisjoint(_names_of(cell))}
    forgotten = sorted(cell for cell in cells - priced if any(cell[1] == resource for _, resource in priced))
    return [
        *(f"The price of {_written(cell)} is not used: the jobs held {', '.join(held)}." for cell in sorted(unused)),
        *(f"{_written(cell)} costs nothing here; give it a --price too." for cell in forgotten),
    ]


def _names_of(cell: Cell) -> list[Cell]:
    """The most exact first. `gpu` is also `nvidia.com/gpu`."""
    return [(flavor, name) for flavor in (cell[0], "") for name in (cell[1], cell[1].rpartition("/")[2])]


def _written(cell: Cell) -> str:
    return ":".join(filter(None, cell))
