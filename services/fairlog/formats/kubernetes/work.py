"""A job of any kind as workloads, in the numbers that Kueue makes of it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace as changed
from functools import reduce

from msgspec.structs import replace

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.adapter import Kind
from fairlog.formats.kubernetes.jobs import QUEUE_LABELS, submitted
from fairlog.formats.kubernetes.kinds import parts_of
from fairlog.formats.kubernetes.metadata import metadata, optional_reference
from fairlog.formats.kubernetes.parts import Part, count_in
from fairlog.formats.kubernetes.serving import POD
from fairlog.formats.kubernetes.surroundings import Surroundings
from fairlog_schemas.codec import encode
from fairlog_schemas.events import WorkloadSubmitted

GROUP_LABEL = "kueue.x-k8s.io/pod-group-name"
GROUP_SIZE = "kueue.x-k8s.io/pod-group-total-count"
_MOST_COPIES = 10_000


def labels_of(manifest: Fields, kind: Kind) -> Fields:
    """Its own, and then those of its template."""
    own = manifest.child("metadata").child("labels")
    if not kind.labelled:
        return own
    inner = reduce(Fields.child, kind.labelled, manifest.child("spec")).child("metadata").child("labels")
    return changed(own, values=inner.values | own.values)


def is_queued(manifest: Fields, kind: Kind) -> bool:
    return any(label in labels_of(manifest, kind) for label in QUEUE_LABELS)


def pod_group_of(manifest: Fields) -> str | None:
    return (
        optional_reference(metadata(manifest).child("labels"), GROUP_LABEL) if manifest.text("kind") == "Pod" else None
    )


def workloads_of(
    manifest: Fields, kind: Kind, name: Callable[[], str], around: Surroundings
) -> list[WorkloadSubmitted]:
    spec, parts = manifest.child("spec"), [part for part in parts_of(manifest, kind) if part.pods]
    copies = count_in(spec, kind.copies) if kind.copies else 1
    if copies > _MOST_COPIES:
        raise spec.error(kind.copies or "", f"each is a workload, and there may be {_MOST_COPIES:,}; write fewer")
    if not parts or not copies:
        manifest.warn("", "skipped: it has no pods")
        return []
    event = _workload(manifest, name(), kind, parts, around)
    return [replace(event, name=f"{event.name}-{index}") for index in range(copies)] if kind.copies else [event]


def group_workload(pods: list[Fields], name: str, around: Surroundings) -> list[WorkloadSubmitted]:
    """Pods that are alike make one pod set. As in Kueue, a group is not queued until it is whole."""
    marks = metadata(pods[0]).child("annotations")
    marks.required(GROUP_SIZE)
    if (size := count_in(marks, GROUP_SIZE, least=1)) != len(pods):
        marks.warn(
            GROUP_SIZE, f"skipped: the group {name} is of {size} pods, and this file has {len(pods)} that are live"
        )
        return []
    events = [_workload(pod, name, POD, parts_of(pod, POD), around) for pod in pods]
    shapes, counts = (
        {encode(each.pod_sets): each.pod_sets[0] for each in events},
        Counter(encode(each.pod_sets) for each in events),
    )
    pod_sets = (replace(shapes[key], name=f"role-{n}", count=count) for n, (key, count) in enumerate(counts.items()))
    return [replace(events[0], pod_sets=tuple(pod_sets))]


def _workload(manifest: Fields, name: str, kind: Kind, parts: list[Part], around: Surroundings) -> WorkloadSubmitted:
    labels = labels_of(manifest, kind)
    return around.completed(submitted(manifest, name, labels, parts, around.devices), labels)
