"""A Workload: submitted if it waits, and adopted if Kueue has admitted it."""

from typing import Any

from msgspec.structs import asdict, replace

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.jobs import refuse_unsupported_marks
from fairlog.formats.kubernetes.metadata import (
    has_condition,
    moment_ms,
    namespace_of,
    optional_reference,
    reference,
    spec_of,
)
from fairlog.formats.kubernetes.pods import pod_set
from fairlog.formats.kubernetes.topology import written_request
from fairlog_schemas.events import Batch, WorkloadAdopted, WorkloadSubmitted, WorkloadUpdated
from fairlog_schemas.parts import PodSet, RunningPodSet

_WORKLOAD_KEYS = (
    *("podSets", "queueName", "priority", "priorityClassRef", "priorityClassName", "priorityClassSource", "active"),
    *("maximumExecutionTimeSeconds", "preemptionGates"),
)


def workload_has_ended(workload: Fields) -> bool:
    return has_condition(workload, "Finished")


def is_admitted(workload: Fields) -> bool:
    return "admission" in workload.child("status")


def admitted_ms(workload: Fields) -> int:
    """When its quota was reserved, by which Kueue orders its victims. Zero if the export does not say."""
    conditions = {each.text("type"): each for each in workload.child("status").children("conditions")}
    condition = conditions.get("QuotaReserved") or conditions.get("Admitted")
    return moment_ms(condition, "lastTransitionTime") if condition else 0


def workload_event(workload: Fields, name: str) -> WorkloadSubmitted | WorkloadAdopted | Batch:
    spec = spec_of(workload, *_WORKLOAD_KEYS)
    refuse_unsupported_marks(workload)
    spec.refuse("preemptionGates", "preemption gates")
    namespace, admission = namespace_of(workload), workload.child("status").child("admission")
    common: dict[str, Any] = {
        "namespace": namespace,
        "name": name,
        "queue": reference(spec, "queueName"),
        "max_runtime_s": spec.number("maximumExecutionTimeSeconds", least=1),
        **_priority(spec),
    }
    assignments = {each.text("name") or "main": each for each in admission.children("podSetAssignments")}
    pod_sets = _pod_sets(workload, assignments)
    arrival: WorkloadSubmitted | WorkloadAdopted
    if is_admitted(workload):
        running = tuple(_running(pods, assignments.get(pods.name)) for pods in pod_sets)
        arrival = WorkloadAdopted(**common, cluster_queue=reference(admission, "clusterQueue"), pod_sets=running)
    else:
        arrival = WorkloadSubmitted(**common, pod_sets=pod_sets)
    if spec.flag("active", default=True):
        return arrival
    return Batch(events=(arrival, WorkloadUpdated(namespace=namespace, name=name, active=False)))


def _priority(spec: Fields) -> dict[str, Any]:
    """Kueue schedules by `priority`, which it fills in from the class."""
    if "priority" in spec:
        return {"priority": spec.number("priority")}
    named = optional_reference(spec.child("priorityClassRef"), "name")
    return {"priority_class": named or optional_reference(spec, "priorityClassName")}


def _pod_sets(workload: Fields, assignments: dict[str, Fields]) -> tuple[PodSet, ...]:
    """Without the pods that are done, and without the sets that have none."""
    reclaimable = workload.child("status").children("reclaimablePods")
    done = {each.text("name"): each.number("count", least=0) or 0 for each in reclaimable}
    pod_sets = []
    for each in workload.child("spec").children("podSets"):
        name, count = each.text("name") or "main", _count(each, 1)
        each.only("name", "count", "template", "minCount", "topologyRequest")
        admitted = _count(assignments[name], count) if name in assignments else count
        if (left := min(admitted, count - done.get(name, 0))) > 0:
            pod_sets.append(_pods_left(each, name, left, is_running=is_admitted(workload)))
    if not pod_sets:
        raise workload.child("spec").error("podSets", "there is no pod left to run; add one, or remove the Workload")
    return tuple(pod_sets)


def _count(fields: Fields, default: int) -> int:
    count = fields.number("count", least=0)
    return default if count is None else count


def _pods_left(written: Fields, name: str, left: int, *, is_running: bool) -> PodSet:
    """Work that runs has the size that it was given. Kueue schedules by `topologyRequest`, if that says anything."""
    pods, count = pod_set(written.child("template"), left, name), _count(written, 1)
    request = written_request(written.child("topologyRequest")) or pods.topology
    if request and request.slices and left < count and left % request.slices[0].size:
        written.warn("topologyRequest", f"its slices are ignored, as the {left} pods that are left make no whole ones")
        request = replace(request, slices=()) if request.required or request.preferred else None
    if (least := written.number("minCount", least=0)) and least > count:
        raise written.error("minCount", f"{least} is above count, {count}; lower it")
    return replace(pods, topology=request, min_count=least if least and least < left and not is_running else None)


def _running(pods: PodSet, assignment: Fields | None) -> RunningPodSet:
    flavors = assignment.labels("flavors") if assignment else {}
    return RunningPodSet(**asdict(pods), flavors={name: flavors[name] for name in pods.requests if name in flavors})
