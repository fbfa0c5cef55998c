"""Admission checks, and the work that awaits them."""

from fairlog.engine.queries import Checking, State, Workload
from fairlog.readmodel.render.amounts import resources
from fairlog.readmodel.views import AwaitingView, CheckView
from fairlog_schemas.times import format_time


def check_view(state: State, name: str) -> CheckView | None:
    spec = state.catalog.admission_checks.get(name)
    return None if spec is None else CheckView(name=name, timeout_s=spec.timeout_s)


def awaiting_view(state: State, key: str) -> AwaitingView | None:
    workload = state.workloads.get(key)
    if workload is None or not isinstance(claim := workload.claim, Checking):
        return None
    return AwaitingView(
        workload=key,
        uid=workload.uid,
        cluster_queue=claim.queue.name,
        user=workload.user or None,
        requests=resources(claim.shape.total),
        pod_sets=claim.shape.specs,
        assignments=claim.assignments,
        since=format_time(claim.since_ms),
        due=awaited_checks(workload),
    )


def awaited_checks(workload: Workload) -> dict[str, str]:
    claim = workload.claim
    return {name: format_time(ms) for name, ms in sorted(claim.awaited.items())} if isinstance(claim, Checking) else {}
