"""The bounds on what may be submitted to one ClusterQueue, as it inherits them."""

from typing import NamedTuple

from fairlog.engine.model.catalog import Catalog
from fairlog.engine.model.tree import QueueId
from fairlog_schemas.parts import Limit


class Bounds(NamedTuple):
    """`limits` and `max_waiting` list the queues on its path that have any, nearest first."""

    default_runtime_s: int | None
    max_runtime_s: int | None
    max_priority: int | None
    max_waiting: list[tuple[QueueId, int]]
    limits: list[tuple[QueueId, tuple[Limit, ...]]]


def bounds_of(catalog: Catalog, key: QueueId) -> Bounds | None:
    if not (catalog.with_bounds or catalog.with_bounding_limits):
        return None
    path = list(catalog.path(key))
    if not any(level in catalog.with_bounds or level in catalog.with_bounding_limits for level in path):
        return None
    specs = {level: catalog.queues[level] for level in path if level in catalog.queues}
    longest_s = _nearest([spec.max_runtime_s for spec in specs.values()])
    default_s = _nearest([spec.default_runtime_s for spec in specs.values()]) or longest_s
    return Bounds(
        min(default_s, longest_s) if default_s and longest_s else default_s,
        longest_s,
        _nearest([spec.max_priority for spec in specs.values()]),
        [(level, spec.max_waiting) for level, spec in specs.items() if spec.max_waiting is not None],
        [(level, catalog.limits[level].limits) for level in path if level in catalog.limits],
    )


def _nearest(values: list[int | None]) -> int | None:
    return next((value for value in values if value is not None), None)
