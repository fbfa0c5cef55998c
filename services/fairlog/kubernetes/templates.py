"""Sending a Job's pods where they were admitted, and undoing that. All of it gives merge patches."""

from collections import Counter
from collections.abc import Sequence

from msgspec import to_builtins

from fairlog.client import Pods
from fairlog.formats.kubernetes.selectors import REQUIRED
from fairlog.kubernetes.api import Json
from fairlog.kubernetes.marks import GATE
from fairlog.kubernetes.objects import Job, Pod, required_terms
from fairlog_schemas.events import FlavorSet

_SCHEDULING_FIELDS = ("nodeSelector", "tolerations", "affinity", "schedulingGates")
_PODS_PER_STEP = 32


def original_fields(job: Job) -> Json:
    """The fields that admission changes, as the Job's owner wrote them. An absent one is None."""
    return job.admission.original if job.admission else {key: job.pod_spec.get(key) for key in _SCHEDULING_FIELDS}


def steering(job: Job, admitted: Pods, flavors: Sequence[FlavorSet]) -> Json:
    """A template cannot say how many pods go to each of several nodes, so those are gated and sent one by one."""
    changes: Json = {}
    owners: list[FlavorSet | Pods] = [*flavors, admitted]
    labels = {key: value for flavor in flavors for key, value in flavor.node_labels.items()} | admitted.node_selector
    if labels:
        changes["nodeSelector"] = labels
    if tolerations := dict.fromkeys(each for owner in owners for each in owner.tolerations):
        changes["tolerations"] = [*job.pod_spec.get("tolerations", ()), *map(to_builtins, tolerations)]
    if len(admitted.nodes) == 1:
        changes |= _pinning(job.pod_spec, *admitted.nodes)
    elif admitted.nodes:
        changes["schedulingGates"] = [*job.pod_spec.get("schedulingGates", ()), {"name": GATE}]
    return changes


def restoring(job: Job) -> Json:
    return _difference({key: job.pod_spec.get(key) for key in _SCHEDULING_FIELDS}, original_fields(job))


def placements(pods: Sequence[Pod], admitted: Pods) -> tuple[tuple[Pod, Json], ...]:
    """A node for each gated pod, while the admission has room. A terminating pod keeps its place until it is gone."""
    free = Counter(admitted.nodes) - Counter(pod.node for pod in pods if pod.node and pod.gated_spec is None)
    gated = [(pod, pod.gated_spec) for pod in pods if pod.gated_spec and not pod.is_terminating][:_PODS_PER_STEP]
    patches = []
    for (pod, spec), node in zip(gated, free.elements(), strict=False):
        gates = [gate for gate in spec["schedulingGates"] if gate["name"] != GATE]
        patches.append((pod, {"spec": _pinning(spec, node) | {"schedulingGates": gates or None}}))
    return tuple(patches)


def _pinning(pod_spec: Json, node: str) -> Json:
    """By the node's name, which its hostname label need not be. Terms are alternatives, so each must have it."""
    field = {"key": "metadata.name", "operator": "In", "values": [node]}
    terms = [term | {"matchFields": [*term.get("matchFields", ()), field]} for term in required_terms(pod_spec) or [{}]]
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}


def _difference(now: Json, wanted: Json) -> Json:
    patch = {}
    for key in now.keys() | wanted.keys():
        old, new = now.get(key), wanted.get(key)
        if old != new:
            patch[key] = _difference(old, new) if isinstance(old, dict) and isinstance(new, dict) else new
    return patch
