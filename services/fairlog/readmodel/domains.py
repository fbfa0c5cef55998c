"""Capacity by domain. It is summed on reading, or each admission would rewrite a row at every level."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from fairlog.readmodel.views import DomainView, NodeView
from fairlog_schemas.events import TopologySet
from fairlog_schemas.quantity import Quantity, Resources


def domains_of(topology: TopologySet, nodes: Sequence[NodeView]) -> Iterator[DomainView]:
    """Each is followed by those within it. A node that lacks one of the levels is in none."""
    levels = topology.levels
    members: defaultdict[tuple[str, ...], list[NodeView]] = defaultdict(list)
    for node in nodes:
        if all(level in node.labels for level in levels):
            path = tuple(node.labels[level] for level in levels)
            for depth in range(1, len(path) + 1):
                members[path[:depth]].append(node)
    for path, inside in sorted(members.items()):
        usable = [node for node in inside if node.schedulable and not node.cordoned and node.reserved_for is None]
        capacity = _total(node.capacity for node in inside)
        yield DomainView(
            topology=topology.name,
            level=levels[len(path) - 1],
            domain=path,
            nodes=len(inside),
            closed=len(inside) - len(usable),
            capacity=capacity,
            free=dict.fromkeys(capacity, Quantity(0)) | _total(node.free for node in usable),
        )


def _total(parts: Iterable[Resources]) -> Resources:
    total: Counter[str] = Counter()
    for part in parts:
        for name, amount in part.items():
            total[name] += amount.milli
    return {name: Quantity.from_milli(total[name]) for name in sorted(total)}
