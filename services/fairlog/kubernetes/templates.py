"""Sending a job's pods where they were admitted, by edits to its spec that can be undone."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import to_builtins

from fairlog.client import Pods
from fairlog.formats.kubernetes.adapter import Edit, Way
from fairlog.formats.kubernetes.parts import Part
from fairlog.formats.kubernetes.pods import GATE
from fairlog.kubernetes.api import Json
from fairlog.kubernetes.jobs import Job
from fairlog.kubernetes.pool import PoolCopy
from fairlog_schemas.events import FlavorSet
from fairlog_schemas.parts import Toleration

_COMPLETIONS_FOLLOW = "kueue.x-k8s.io/job-completions-equal-parallelism"


def original_spec(job: Job) -> Json:
    """As its owner wrote it."""
    if (admission := job.admission) is None:
        return job.spec
    of_a_job: list[Edit] = [(("template", "spec", key), value) for key, value in admission.original.items()]
    return edited(job.spec, [*of_a_job, *admission.undo])


def steering(
    job: Job,
    parts: Sequence[Part],
    admitted: Sequence[Pods],
    pool: PoolCopy,
    annotations: Mapping[str, Mapping[str, str]],
) -> list[Edit]:
    """A template cannot say which pod goes to which node, nor change when a node fails, so such pods get a gate."""
    original, by_name, changes = original_spec(job), {pods.name: pods for pods in admitted}, []
    for part in parts:
        pods, pod_spec = by_name.get(part.name), part.template.child("spec").values
        new = additions(pod_spec, pods, pool) if pods else {}
        gates = pod_spec.get("schedulingGates") or []
        if pods and pods.nodes and {"name": GATE} not in gates:
            new["schedulingGates"] = [*gates, {"name": GATE}]
        if part.name in annotations:
            new["annotations"] = dict(annotations[part.name])
        changes.append((part, new))
    edits = job.kind.steer(original, changes)
    if job.is_batch_job and (count := admitted[0].count) < job.pods_left(original):
        edits.append((("parallelism",), count))
        if job.annotations.get(_COMPLETIONS_FOLLOW, "").lower() == "true":
            edits.append((("completions",), count))
    return edits


def additions(pod_spec: Json, admitted: Pods, pool: PoolCopy) -> Json:
    """The new values of the fields to which its flavors and admission checks add something."""
    new: Json = {}
    of_flavors = {key: value for flavor in _flavors(admitted, pool) for key, value in flavor.node_labels.items()}
    if labels := of_flavors | admitted.node_selector:
        new["nodeSelector"] = (pod_spec.get("nodeSelector") or {}) | labels
    if tolerations := added_tolerations(admitted, pool):
        new["tolerations"] = [*(pod_spec.get("tolerations") or ()), *map(to_builtins, tolerations)]
    return new


def added_tolerations(admitted: Pods, pool: PoolCopy) -> list[Toleration]:
    owners: list[FlavorSet | Pods] = [*_flavors(admitted, pool), admitted]
    return list(dict.fromkeys(each for owner in owners for each in owner.tolerations))


def suspension(job: Job, *, is_on: bool) -> Json:
    spec: Json = _with(None, job.kind.suspend, is_on)
    return {"spec": spec}


def edited(spec: Json, edits: Iterable[Edit]) -> Json:
    for way, value in edits:
        spec = _with(spec, way, value)
    return spec


def undoing(spec: Json, edits: Iterable[Edit]) -> tuple[Edit, ...]:
    """What an edit had to make on its way goes with it."""
    undo: list[Edit] = []
    for way, value in edits:
        old: Any = spec
        depth = 0
        while depth < len(way) and old is not None:
            old, depth = _at(old, way[depth]), depth + 1
        undo.insert(0, (way[:depth], old))
        spec = _with(spec, way, value)
    return tuple(undo)


def difference(now: Json, wanted: Json) -> Json:
    """As a merge patch."""
    patch = {}
    for key in now.keys() | wanted.keys():
        old, new = now.get(key), wanted.get(key)
        if old != new:
            patch[key] = difference(old, new) if isinstance(old, dict) and isinstance(new, dict) else new
    return patch


def _flavors(admitted: Pods, pool: PoolCopy) -> list[FlavorSet]:
    return [flavor for name in sorted({*admitted.flavors.values()}) if (flavor := pool.find(FlavorSet, name))]


def _at(holder: Any, key: str | int) -> Any:
    if isinstance(key, str):
        return (holder or {}).get(key)
    return holder[key] if key < len(holder or ()) else None


def _with(holder: Any, way: Way, value: Any) -> Any:
    """A copy. An edit within an item that has left its list is dropped."""
    key, inner = way[0], _at(holder, way[0])
    if way[1:]:
        if inner is None and (value is None or isinstance(key, int)):
            return holder
        value = _with(inner, way[1:], value)
    if isinstance(key, int):
        items = holder or []
        return [*items[:key], *([] if value is None else [value]), *items[key + 1 :]]
    others = {name: each for name, each in (holder or {}).items() if name != key}
    return others if value is None else others | {key: value}
