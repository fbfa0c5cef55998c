"""What the bridge keeps of a job of any kind, and how it names one."""

from dataclasses import replace
from sys import intern

from msgspec import Struct

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes import appwrapper, batch, serving
from fairlog.formats.kubernetes.adapter import Kind
from fairlog.formats.kubernetes.endings import Ending, ending_of
from fairlog.formats.kubernetes.jobs import QUEUE_LABELS
from fairlog.formats.kubernetes.kinds import KINDS
from fairlog.formats.kubernetes.parts import Part
from fairlog.formats.kubernetes.work import GROUP_LABEL, labels_of
from fairlog.kubernetes import marks
from fairlog.kubernetes.api import Json

CONTAINER_KINDS = ("containers", "initContainers")
_READ_MARKS = ("fairlog.io/", "kueue.x-k8s.io/")
_POD_MARKS = ("kueue.x-k8s.io/podset-", "autoscaling.x-k8s.io/")


def _roles(spec: Fields) -> list[Part]:
    return [Part(each.text("name"), each.child("template"), each.values["pods"]) for each in spec.children("roles")]


# No object stands for these two. `groups` makes their spec from their pods.
POD = replace(serving.POD, parts=_roles)
POD_GROUP = replace(POD, name="PodGroup", selectors=(f"{GROUP_LABEL}={{name}}",))
SUSPENDED = [kind for kind in KINDS.values() if kind.suspend]
SETS = (serving.STATEFUL_SET, serving.LEADER_WORKER_SET)
QUEUED = {kind.name: kind for kind in (*SUSPENDED, *SETS, POD, POD_GROUP)}


class Job(Struct, frozen=True, kw_only=True):
    """All that becomes one workload. It is kept without its templates once it has ended."""

    kind: Kind
    namespace: str
    name: str
    uid: str
    version: str = ""
    generation: int = 0
    labels: dict[str, str]
    annotations: dict[str, str]
    spec: Json
    status: Json = {}
    is_suspended: bool
    is_deleted: bool = False
    ending: Ending | None = None
    mark: marks.Mark | None = None
    admission: marks.Admission | None = None

    @property
    def key(self) -> str:
        return marks.job_key(self.kind.name, self.namespace, self.name)

    @property
    def is_batch_job(self) -> bool:
        return self.kind is batch.JOB

    @property
    def said(self) -> str:
        """The status that the bridge last wrote."""
        return self.annotations.get(marks.STATUS, "").replace("\n", " ")

    @property
    def succeeded(self) -> int:
        return int(self.status.get("succeeded", 0)) if self.is_batch_job else 0

    def pods_left(self, spec: Json) -> int:
        """The most pods that a batch Job with this spec will run at once from now on, and at least one."""
        parallelism: int = spec["parallelism"]
        done = self.succeeded + _count_indexes(self.status.get("failedIndexes", ""))
        return max(1, min(parallelism, spec.get("completions", parallelism) - done))


def split_key(key: str) -> tuple[Kind, str, str]:
    namespace, name, *kind = key.split("/")
    return QUEUED[kind[0]] if kind else batch.JOB, namespace, name


def path_of(kind: Kind, namespace: str | None = None, name: str | None = None) -> str:
    root = f"/apis/{kind.api_version}" if kind.group else "/api/v1"
    return "/".join(filter(None, (root, namespace and f"namespaces/{namespace}", kind.resource, name)))


def controller_of(names: Json) -> Json:
    return next((each for each in names.get("ownerReferences") or () if each.get("controller")), {})


def owner_kind(names: Json) -> str | None:
    """A namesake of one of our kinds, such as Volcano's Job or an MPIJob of `v1`, is told apart by its API version."""
    if not (owner := controller_of(names)):
        return None
    kind, version = KINDS.get(owner["kind"]), owner["apiVersion"]
    return kind.name if kind and kind.api_version == version else f"{version}/{owner['kind']}"


def is_a_child(kind: str, names: Json) -> bool:
    """Whether it is part of a job that is queued as a whole. Its owner may have copied a queue label to it."""
    owner = owner_kind(names)
    if kind == "StatefulSet" and owner in ("LeaderWorkerSet", "Pod"):
        return True
    is_wrapped = owner is not None and appwrapper.NAME_LABEL in (names.get("labels") or {})
    if owner == "Job":  # its workload has only its pods, so a job that they make is new work
        return is_wrapped or kind == "Pod"
    return is_wrapped or (owner in QUEUED and bool(QUEUED[owner].suspend))


def read_job(job: Json, kind: Kind = batch.JOB) -> Job | None:
    names, whole = job["metadata"], Fields(job, strict=False)
    labels = read_marks(labels_of(whole, kind).values if kind.labelled else names.get("labels"))
    annotations = read_marks(names.get("annotations"))
    mark = marks.read(annotations.get(marks.MARK), marks.Mark)
    admission = marks.read(annotations.get(marks.ADMISSION), marks.Admission)
    if mark and mark.job != names["uid"]:  # a copy of a manifest carries the marks of the first
        mark = None
    if not mark and (labels.keys().isdisjoint(QUEUE_LABELS) or is_a_child(kind.name, names)):
        return None
    spec, ending = job.get("spec", {}), ending_of(whole)
    return Job(
        kind=kind,
        namespace=names["namespace"],
        name=names["name"],
        uid=names["uid"],
        version=names["resourceVersion"],
        generation=names.get("generation", 0),
        labels=labels,
        annotations=annotations,
        spec={} if ending else _lean(spec) if kind is batch.JOB else spec,
        status=job.get("status", {}) if kind.suspend else {},
        is_suspended=is_suspended(spec, kind),
        is_deleted="deletionTimestamp" in names,
        ending=ending,
        mark=mark,
        admission=admission if admission and admission.job == names["uid"] else None,
    )


def is_suspended(spec: Json, kind: Kind) -> bool:
    found = spec
    for key in kind.suspend:
        found = found.get(key) or {}
    return bool(kind.suspend and found)


def read_marks(labels_or_annotations: Json | None) -> dict[str, str]:
    return {intern(key): value for key, value in (labels_or_annotations or {}).items() if key.startswith(_READ_MARKS)}


def lean_template(template: Json) -> Json:
    """Without what has no bearing on scheduling."""
    pod_spec = template.get("spec", {}) | lean_containers(template.get("spec", {})) | {"volumes": None}
    annotations = (template.get("metadata") or {}).get("annotations") or {}
    wishes = {intern(key): value for key, value in annotations.items() if key.startswith(_POD_MARKS)}
    return {"metadata": {"annotations": wishes}, "spec": pod_spec}


def lean_containers(pod_spec: Json) -> Json:
    def lean(container: Json) -> Json:
        return {key: container[key] for key in ("resources", "restartPolicy") if key in container}

    return {kind: [*map(lean, pod_spec[kind])] for kind in CONTAINER_KINDS if pod_spec.get(kind)}


def _lean(job_spec: Json) -> Json:
    """Other kinds keep all of theirs, as their templates stand in lists, which a patch can only write whole."""
    return job_spec | {"selector": None, "template": lean_template(job_spec["template"])}


def _count_indexes(indexes: str) -> int:
    """Of a list such as `1,3-5`."""
    runs = (run.split("-") for run in indexes.split(",") if run)
    return sum(int(run[-1]) - int(run[0]) + 1 for run in runs)
