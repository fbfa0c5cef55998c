"""Nodes and reservations."""

from fairlog.engine.queries import CHECKING, EVICTING, HELD, Amounts, Attempt, Claim, State, add_amounts
from fairlog.readmodel.render.amounts import resources
from fairlog.readmodel.views import NodeView, ReservationView


def node_view(state: State, name: str) -> NodeView | None:
    node = state.cluster.nodes.get(name)
    if node is None or node.spec is None:
        return None
    parts: dict[str, Amounts] = {"allocating": {}, "allocated": {}, "preempting": {}, "held": {}}
    for claim in node.claims:
        add_amounts(parts[_part(claim)], claim.on_nodes[name], 1)
    room = node.free_capacity()
    return NodeView(
        name=name,
        schedulable=node.spec.schedulable,
        cordoned=node.cordoned,
        capacity=resources(node.capacity),
        occupied=resources({resource: amount.milli for resource, amount in node.spec.occupied.items() if amount.milli}),
        allocating=resources(parts["allocating"]),
        allocated=resources(parts["allocated"]),
        preempting=resources(parts["preempting"]),
        held=resources(parts["held"]),
        free=resources({resource: room.get(resource, 0) for resource in node.capacity}),
        workloads=sum(isinstance(claim, Attempt) for claim in node.claims),
        reserved_for=node.reservation.workload.key if node.reservation else None,
        labels=node.spec.labels,
        taints=node.spec.taints,
    )


def _part(claim: Claim) -> str:
    if not isinstance(claim, Attempt):
        return "held"
    if claim.kind == EVICTING:
        return "preempting"
    return "allocating" if claim.started_ms is None else "allocated"


def reservation_keys(state: State) -> list[str]:
    return [claim.workload.key for claim in (*state.holds, *state.reservations, *state.checking)]


def reservation_view(state: State, key: str) -> ReservationView | None:
    workload = state.workloads.get(key)
    if workload is None or (claim := workload.claim) is None:
        return None
    return ReservationView(
        workload=key,
        kind="held" if claim.kind == HELD else "checking" if claim.kind == CHECKING else "reserved",
        cluster_queue=claim.queue.name,
        user=workload.user or None,
        requests=resources(claim.shape.total),
        nodes=tuple(sorted(claim.on_nodes)),
    )
