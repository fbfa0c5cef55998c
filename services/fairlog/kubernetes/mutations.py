"""What the webhook changes in a request, so that manifests can stay as they are.

The chart's mutating policies say the same in CEL, and the tests hold both to the same cases.
"""

from collections.abc import Collection
from functools import reduce
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fairlog.formats.kubernetes.adapter import Kind
from fairlog.formats.kubernetes.cluster import DEFAULT
from fairlog.formats.kubernetes.jobs import PRIORITY_LABEL, QUEUE_LABELS
from fairlog.formats.kubernetes.pods import GATE
from fairlog.kubernetes import marks
from fairlog.kubernetes.api import Json
from fairlog.kubernetes.jobs import QUEUED, is_suspended
from fairlog.kubernetes.templates import edited

_WORKERS = ("spec", "leaderWorkerTemplate", "workerTemplate")
_TEMPLATES: dict[str, list[tuple[str, ...]]] = {
    "CronJob": [("spec", "jobTemplate")],
    "LeaderWorkerSet": [("spec", "leaderWorkerTemplate", "leaderTemplate"), _WORKERS],
    **{kind: [("spec", "template")] for kind in ("Deployment", "ReplicaSet", "StatefulSet")},
}
_BELIEVED = (
    "system:kube-controller-manager",
    *(f"system:serviceaccount:kube-system:{each}-controller" for each in ("cronjob", "replicaset", "statefulset")),
)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Caller(Struct):
    username: str
    groups: list[str] = []


class Request(Struct, rename="camel"):
    uid: str
    kind: dict[str, str]
    user_info: Caller
    object: Json
    old_object: Json | None = None
    options: Json | None = None


def in_the_default_queue(request: Request, trusted: Collection[str]) -> Json:
    """It does all, as the API server chooses a request's webhooks before any has added the label."""
    labelled = edited(request.object, [(("metadata", "labels", QUEUE_LABELS[-1]), DEFAULT)])
    return queued(replace(request, object=labelled), trusted)


def queued(request: Request, trusted: Collection[str]) -> Json:
    kind, new = request.kind["kind"], request.object
    if kind in _TEMPLATES:
        return reduce(lambda each, way: _template(each, way, request, trusted), _TEMPLATES[kind], new)
    if kind != "Pod":
        return _job(request, QUEUED[kind], trusted)
    gates = _at(new, "spec", "schedulingGates") or []
    new = new if {"name": GATE} in gates else edited(new, [(("spec", "schedulingGates"), [*gates, {"name": GATE}])])
    return _in_the_callers_name(_unmarked(new), (), request, trusted)


def _job(request: Request, kind: Kind, trusted: Collection[str]) -> Json:
    new, old, switch = request.object, request.old_object, ("spec", *kind.suspend)
    if old is None or not _has_queue(old):
        new = _unmarked(new)
        gates = _at(new, *(way := ("spec", "template", "spec", "schedulingGates"))) or []
        if kind.name == "Job" and {"name": GATE} in gates:
            new = edited(new, [(way, [gate for gate in gates if gate["name"] != GATE])])
        return _in_the_callers_name(edited(new, [(switch, True)]), (), request, trusted) if _has_queue(new) else new
    was_suspended = is_suspended(old["spec"], kind)
    if (request.options or {}).get("fieldManager") == "kubectl-client-side-apply":
        # It sets back whatever differs from the manifest, which here is the bridge's work.
        manifest, before = (_annotations(each).get(_LAST_APPLIED, "") for each in (new, old))
        if manifest == before and marks.ADMISSION in _annotations(old):
            return new | {"spec": old["spec"]}
        if ('"suspend":true' in manifest) == ('"suspend":true' in before):
            return edited(new, [(switch, was_suspended)])
    if was_suspended and not is_suspended(new["spec"], kind):
        return edited(new, [(switch, True), (("metadata", "annotations", marks.RESUME), "true")])
    return new


def _template(new: Json, way: tuple[str, ...], request: Request, trusted: Collection[str]) -> Json:
    """A set's pods keep running when its priority changes, so that label stays off their template."""
    kind, old, template = request.kind["kind"], request.old_object, _at(new, *way)
    passed = QUEUE_LABELS if kind in QUEUED else (*QUEUE_LABELS, PRIORITY_LABEL)
    own = _labels(new if _has_queue(new) or kind != "LeaderWorkerSet" else _at(new, *_WORKERS))
    if template is None or not (own.keys() & QUEUE_LABELS or _has_queue(template)):
        return new
    if old and _at(old, *way) == template and all(_labels(old).get(key) == _labels(new).get(key) for key in passed):
        return new
    new = edited(new, [((*way, "metadata", "labels", key), own[key]) for key in passed if key in own])
    return _in_the_callers_name(new, way, request, trusted)


def _in_the_callers_name(new: Json, way: tuple[str, ...], request: Request, trusted: Collection[str]) -> Json:
    """A group with a comma in its name would be read as two others."""
    caller = request.user_info
    if caller.username in (*_BELIEVED, *trusted) and _annotations(_at(new, *way)).get(marks.USER):
        return new
    groups = ",".join(each for each in caller.groups if each != "system:authenticated" and "," not in each)
    named = {marks.USER: caller.username, marks.GROUPS: groups}
    return edited(new, [((*way, "metadata", "annotations", key), value) for key, value in named.items()])


def _unmarked(new: Json) -> Json:
    """A copy of admitted work is new work."""
    ours = (key for key in _annotations(new) if key.startswith("fairlog.io/"))
    stale = (key for key in ours if key not in (marks.USER, marks.GROUPS, marks.RESUME))
    return edited(new, [(("metadata", "annotations", key), None) for key in stale])


def _at(value: Any, *way: str) -> Any:
    return reduce(lambda holder, key: (holder or {}).get(key), way, value)


def _labels(subject: Json | None) -> Json:
    return _at(subject, "metadata", "labels") or {}


def _annotations(subject: Json | None) -> Json:
    return _at(subject, "metadata", "annotations") or {}


def _has_queue(subject: Json | None) -> bool:
    return not _labels(subject).keys().isdisjoint(QUEUE_LABELS)
