"""Workloads."""

from functools import lru_cache

from msgspec.structs import replace

from fairlog.engine.queries import Phase, Shape, State, Workload, why_out_of_line
from fairlog.readmodel.render.amounts import resources
from fairlog.readmodel.render.checks import awaited_checks
from fairlog.readmodel.render.held_back import is_held_back
from fairlog.readmodel.views import WorkloadState, WorkloadView
from fairlog_schemas.decisions import Ended, Released
from fairlog_schemas.parts import PodSet
from fairlog_schemas.quantity import Resources
from fairlog_schemas.times import format_time

_STATES: dict[Phase, WorkloadState] = {Phase.ADMITTED: "admitted", Phase.RUNNING: "running", Phase.EVICTING: "evicting"}
HELD_BACK = "room in a limit or a budget"
_WAITS_FOR = {
    "backing_off": "its back-off to end at {not_before}",
    "no_queue_named": "a queue, as it names none",
    "no_local_queue": "LocalQueue {local_queue} to be created",
    "local_queue_stopped": "LocalQueue {local_queue} to be resumed",
    "no_cluster_queue": "ClusterQueue {cluster_queue} to be created",
    "namespace_not_selected": "ClusterQueue {cluster_queue} to select namespace {namespace}",
    "access_denied": "permission to submit to ClusterQueue {cluster_queue}",
    "awaiting_checks": "admission check {checks}",
    "awaiting_dependency": "the workloads that it comes after to end",
    "runtime_too_long": "a max_runtime_s that ClusterQueue {cluster_queue} allows",
    "priority_too_high": "a priority that ClusterQueue {cluster_queue} allows",
}

_time = lru_cache(maxsize=8192)(format_time)


def workload_view(state: State, workload: Workload) -> WorkloadView:
    """Without its place in line, which changes with every workload ahead of it."""
    shown = _STATES.get(workload.phase) or ("waiting" if workload.active else "suspended")
    if shown == "waiting" and not workload.queued_in:
        return _view(workload, shown, _waits_for(state, workload))
    return _view(workload, shown, HELD_BACK if is_held_back(state, workload) else None)


def _view(workload: Workload, state: WorkloadState, waits_for: str | None = None) -> WorkloadView:
    attempt, route = workload.attempt, workload.route
    requests, pod_sets = _asked(workload.shape)
    eviction = attempt.eviction if attempt else None
    return WorkloadView(
        namespace=workload.namespace,
        name=workload.name,
        uid=workload.uid,
        state=state,
        queue=workload.queue or None,
        cluster_queue=attempt.queue.name if attempt else route.target if route else None,
        waits_for=waits_for,
        awaited_checks=awaited_checks(workload),
        reason=None if eviction is None else eviction.reason + (f" by {eviction.by}" if eviction.by else ""),
        priority=workload.priority,
        user=workload.user or None,
        groups=workload.groups,
        charged_group=attempt.group if attempt else None,
        account=workload.account,
        suspended_by=workload.suspended_by,
        application=workload.application,
        tags=workload.tags,
        attempt=workload.attempts,
        submitted=_time(workload.submitted_ms),
        admitted=_time(attempt.admitted_ms) if attempt else None,
        started=_time(attempt.started_ms) if attempt and attempt.started_ms is not None else None,
        max_runtime_s=workload.max_runtime_s,
        requests=requests,
        pod_sets=pod_sets,
        assignments=attempt.assignments if attempt else (),
        executor=workload.executor,
        payload=workload.payload,
    )


class Ending:
    """All that the view of an ended workload needs. No later entry changes it."""

    __slots__ = ("cluster_queue", "ended", "released", "time_ms", "workload")

    def __init__(self, state: State, workload: Workload, ended: Ended, released: Released | None) -> None:
        """Straight after the entry in which it ended. `released` is from that entry, if it ran until then."""
        self.workload = workload
        self.ended = ended
        self.released = released
        self.cluster_queue = released.cluster_queue if released else _waited_in(state, workload)
        self.time_ms = state.time_ms


def ended_view(ending: Ending) -> WorkloadView:
    released = ending.released
    return replace(
        _view(ending.workload, ending.ended.outcome),
        cluster_queue=ending.cluster_queue,
        reason=ending.ended.reason,
        admitted=released.spans[0].start if released and released.spans else None,
        started=released.started if released else None,
        ended=_time(ending.time_ms),
    )


def _waited_in(state: State, workload: Workload) -> str | None:
    local_queue = state.catalog.local_queues.get((workload.namespace, workload.queue))
    return workload.placed_in or (local_queue.cluster_queue if local_queue else None)


@lru_cache(maxsize=4096)
def _asked(shape: Shape) -> tuple[Resources, tuple[PodSet, ...]]:
    return resources(shape.total), shape.specs


def _waits_for(state: State, workload: Workload) -> str:
    return _WAITS_FOR.get(why_out_of_line(state, workload), "a queue").format(
        not_before=_time(workload.not_before_ms or 0),
        local_queue=f"{workload.namespace}/{workload.queue}",
        cluster_queue=workload.route and workload.route.target,
        namespace=workload.namespace,
        checks=", ".join(awaited_checks(workload)),
    )
