"""Nodes, and their domains."""

from collections.abc import Sequence

from fairlog.cli.output import amount, details, pairs, sections, stacked, table
from fairlog.readmodel.views import DomainView, NodeView

_AMOUNTS = ("capacity", "occupied", "allocating", "allocated", "preempting", "held", "free")
_SELDOM_USED = ("occupied", "held")


def nodes_table(nodes: Sequence[NodeView]) -> str:
    columns = [name for name in _AMOUNTS if name not in _SELDOM_USED or any(getattr(node, name) for node in nodes)]
    rows = (
        row for node in nodes for row in stacked((node.name, _status(node), node.workloads), _amounts(node, columns))
    )
    return table(("NAME", "STATUS", "WORKLOADS", "RESOURCE", *map(str.upper, columns)), rows)


def node_details(node: NodeView) -> str:
    fields = details(
        [
            ("Name", node.name),
            ("Status", _status(node)),
            ("Reserved for", node.reserved_for),
            ("Workloads", node.workloads),
            ("Labels", pairs(node.labels)),
            ("Taints", ", ".join(f"{taint.key}={taint.value}:{taint.effect}" for taint in node.taints)),
        ]
    )
    return sections(fields, table(("RESOURCE", *map(str.upper, _AMOUNTS)), _amounts(node, _AMOUNTS)))


def domains_table(domains: Sequence[DomainView]) -> str:
    rows = (
        row
        for each in domains
        for row in stacked(
            (each.topology, each.level, "/".join(each.domain), each.nodes, each.closed),
            _amounts(each, ("capacity", "free")),
        )
    )
    return table(("TOPOLOGY", "LEVEL", "DOMAIN", "NODES", "CLOSED", "RESOURCE", "CAPACITY", "FREE"), rows)


def _status(node: NodeView) -> str:
    marks = {"cordoned": node.cordoned, "unschedulable": not node.schedulable, "reserved": node.reserved_for}
    return ",".join(mark for mark, applies in marks.items() if applies) or "ready"


def _amounts(view: NodeView | DomainView, columns: Sequence[str]) -> list[Sequence[object]]:
    by_column = [getattr(view, name) for name in columns]
    return [
        (resource, *(amount(column[resource]) if resource in column else 0 for column in by_column))
        for resource in sorted({resource for column in by_column for resource in column})
    ] or [(None,) * (1 + len(columns))]
