"""Workloads and reservations."""

from collections.abc import Sequence

from fairlog.cli.output import amounts, details, duration, pairs, sections, table
from fairlog.readmodel.reader import STATES
from fairlog.readmodel.views import ReservationView, WorkloadView
from fairlog_schemas.decisions import Assignment
from fairlog_schemas.parts import PodSet, TopologyRequest
from fairlog_schemas.times import parse_time

_MOST_NODES_IN_A_CELL = 3
_HEADERS = "NAMESPACE NAME STATE PLACE CLUSTERQUEUE USER GROUPS PRIORITY REQUESTS AGE NOTE"


def workloads_table(workloads: Sequence[WorkloadView], now_ms: int) -> str:
    rows = (
        (
            workload.namespace,
            workload.name,
            workload.state,
            workload.place,
            workload.cluster_queue,
            workload.user or None,
            ",".join(workload.groups) or None,
            workload.priority,
            amounts(workload.requests),
            duration((now_ms - parse_time(workload.submitted)) // 1000),
            f"waits for {workload.waits_for}" if workload.waits_for else workload.reason or "",
        )
        for workload in workloads
    )
    return table(_HEADERS.split(), rows)


def with_lines_in_order(workloads: Sequence[WorkloadView]) -> list[WorkloadView]:
    """Still by state, but those in a line come by ClusterQueue and place."""

    def order(workload: WorkloadView) -> tuple[int, bool, str, int]:
        line = workload.cluster_queue if workload.place else None
        return STATES.index(workload.state), line is None, line or "", workload.place or 0

    return sorted(workloads, key=order)


def workload_details(workload: WorkloadView) -> str:
    fields = details(
        [
            ("Name", workload.name),
            ("Namespace", workload.namespace),
            ("UID", workload.uid),
            ("State", workload.state),
            ("Reason", workload.reason),
            ("Place in line", workload.place),
            ("Waits for", workload.waits_for),
            ("Checks due", pairs(workload.awaited_checks)),
            ("Queue", workload.queue),
            ("ClusterQueue", workload.cluster_queue),
            ("Priority", workload.priority),
            ("User", workload.user),
            ("Groups", ", ".join(workload.groups)),
            ("Charged to group", workload.charged_group),
            ("Account", workload.account),
            ("Suspended by", workload.suspended_by),
            ("Application", workload.application),
            ("Tags", pairs(workload.tags)),
            ("Attempt", workload.attempt or None),
            ("Submitted", workload.submitted),
            ("Admitted", workload.admitted),
            ("Started", workload.started),
            ("Ended", workload.ended),
            ("Time limit", workload.max_runtime_s and f"{workload.max_runtime_s}s"),
            ("Requests", amounts(workload.requests)),
            *((f"Topology of {each.name}", _closeness(each.topology)) for each in workload.pod_sets if each.topology),
            ("Executor", workload.executor),
            ("Payload", bytes(workload.payload).decode()),
        ]
    )
    assigned = {assignment.name: assignment for assignment in workload.assignments}
    pod_sets = (
        (
            pod_set.name,
            _pod_count(pod_set, assigned.get(pod_set.name)),
            amounts(pod_set.requests),
            pairs(pod_set.node_selector),
            pairs(assigned[pod_set.name].flavors) if pod_set.name in assigned else None,
            pairs(assigned[pod_set.name].nodes) if pod_set.name in assigned else None,
        )
        for pod_set in workload.pod_sets
    )
    return sections(fields, table(("POD SET", "PODS", "EACH", "SELECTOR", "FLAVORS", "NODES"), pod_sets))


def _pod_count(pod_set: PodSet, assignment: Assignment | None) -> str:
    if assignment is not None and assignment.count is not None:
        return f"{assignment.count} of {pod_set.count}"
    return str(pod_set.count) if pod_set.min_count is None else f"{pod_set.min_count} to {pod_set.count}"


def _closeness(request: TopologyRequest) -> str:
    parts = (
        request.required and f"requires one {request.required}",
        request.preferred and f"prefers one {request.preferred}",
        *(f"slices of {each.size} in one {each.level}" for each in request.slices),
        request.group and f"in group {request.group}",
    )
    return ", ".join(filter(None, parts))


def reservations_table(reservations: Sequence[ReservationView]) -> str:
    rows = (
        (each.workload, each.kind, each.cluster_queue, each.user or None, amounts(each.requests), _some(each.nodes))
        for each in reservations
    )
    return table(("WORKLOAD", "KIND", "CLUSTERQUEUE", "USER", "REQUESTS", "NODES"), rows)


def reservation_details(reservation: ReservationView) -> str:
    return details(
        [
            ("Workload", reservation.workload),
            ("Kind", reservation.kind),
            ("ClusterQueue", reservation.cluster_queue),
            ("User", reservation.user),
            ("Requests", amounts(reservation.requests)),
            ("Nodes", ", ".join(reservation.nodes)),
        ]
    )


def _some(nodes: Sequence[str]) -> str | None:
    more = len(nodes) - _MOST_NODES_IN_A_CELL
    return ",".join(nodes[:_MOST_NODES_IN_A_CELL]) + (f" and {more:,} more" if more > 0 else "") or None
