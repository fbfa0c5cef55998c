"""What the bridge keeps of Jobs, pods and nodes."""

from collections.abc import Mapping
from functools import lru_cache
from sys import intern
from typing import NamedTuple

import msgspec
import structlog
from msgspec import Struct

from fairlog.errors import InputError
from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.cluster import node_set, without_pods
from fairlog.formats.kubernetes.jobs import QUEUE_LABELS
from fairlog.formats.kubernetes.requests import pod_requests
from fairlog.formats.kubernetes.selectors import REQUIRED
from fairlog.kubernetes import marks
from fairlog.kubernetes.api import Json
from fairlog_schemas.events import NodeSet
from fairlog_schemas.parts import Outcome
from fairlog_schemas.quantity import Resources

JOB_UID_LABEL = "batch.kubernetes.io/controller-uid"
UNENDED = "status.phase!=Succeeded,status.phase!=Failed"
_JOB_NAME_LABEL = "batch.kubernetes.io/job-name"
_READ_MARKS = ("fairlog.io/", "kueue.x-k8s.io/")
_CONTAINER_KINDS = ("containers", "initContainers")
_OUTCOMES: dict[str, Outcome] = {
    "Complete": "succeeded",
    "Failed": "failed",
    "SuccessCriteriaMet": "succeeded",
    "FailureTarget": "failed",
}
logger = structlog.get_logger()


class Ending(NamedTuple):
    """Until it `is_final`, the Job's last pods may still be stopping."""

    outcome: Outcome
    reason: str | None
    is_final: bool


class Job(Struct, frozen=True, kw_only=True):
    """Without what has no bearing on scheduling, and, once it has ended, without its template."""

    namespace: str
    name: str
    uid: str
    version: str
    generation: int
    labels: dict[str, str]
    annotations: dict[str, str]
    spec: Json
    status: Json
    is_deleted: bool
    ending: Ending | None
    mark: marks.Mark | None
    admission: marks.Admission | None

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def is_suspended(self) -> bool:
        return bool(self.spec.get("suspend"))

    @property
    def pod_spec(self) -> Json:
        spec: Json = self.spec["template"]["spec"]
        return spec

    @property
    def said(self) -> str:
        """The status that the bridge last wrote."""
        return self.annotations.get(marks.STATUS, "").replace("\n", " ")

    @property
    def pods_wanted(self) -> int:
        """The most pods that it will run at once from now on, and at least one."""
        parallelism: int = self.spec["parallelism"]
        done = self.succeeded + _count_indexes(self.status.get("failedIndexes", ""))
        return max(1, min(parallelism, self.spec.get("completions", parallelism) - done))

    @property
    def succeeded(self) -> int:
        return int(self.status.get("succeeded", 0))

    def condition(self, kind: str) -> Json | None:
        condition = _condition(self.status, kind)
        return condition if condition.get("status") == "True" else None


class Pod(Struct, frozen=True, kw_only=True, gc=False):
    """One that has not ended. `node` is where it is bound, or else the only node that it may be bound to."""

    namespace: str
    name: str
    version: str  # only while it is gated, so that most of a kubelet's reports are no change
    job_name: str | None
    job_uid: str | None
    node: str | None
    is_bound: bool
    is_running: bool
    is_terminating: bool
    unschedulable_since: str | None
    requests: Resources  # once it is bound; pods share it
    gated_spec: Json | None  # while it waits for the bridge to give it a node

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


class Node(Struct, frozen=True):
    """`ready` is "True", "False", or "Unknown" once its kubelet has fallen silent."""

    event: NodeSet
    ready: str


def read_job(job: Json) -> Job | None:
    names = job["metadata"]
    labels, annotations = _read_marks(names, "labels"), _read_marks(names, "annotations")
    if labels.keys().isdisjoint(QUEUE_LABELS) and marks.MARK not in annotations:
        return None
    mark = marks.read(annotations.get(marks.MARK), marks.Mark)
    admission = marks.read(annotations.get(marks.ADMISSION), marks.Admission)
    status = job.get("status", {})
    ending = _ending(status)
    return Job(
        namespace=names["namespace"],
        name=names["name"],
        uid=names["uid"],
        version=names["resourceVersion"],
        generation=names.get("generation", 0),
        labels=labels,
        annotations=annotations,
        spec={"suspend": job["spec"].get("suspend")} if ending else _lean(job["spec"]),
        status=status,
        is_deleted="deletionTimestamp" in names,
        ending=ending,
        # A copy of a Job's manifest carries the marks of the first.
        mark=mark if mark and mark.job == names["uid"] else None,
        admission=admission if admission and admission.job == names["uid"] else None,
    )


def read_pod(pod: Json) -> Pod:
    names, spec, status = pod["metadata"], pod["spec"], pod.get("status", {})
    labels = names.get("labels", {})
    owners = (each for each in names.get("ownerReferences", ()) if each["kind"] == "Job" and each.get("controller"))
    owner = next(owners, {"name": labels.get(_JOB_NAME_LABEL), "uid": labels.get(JOB_UID_LABEL)})  # if it is orphaned
    scheduled = _condition(status, "PodScheduled")
    is_gated = {"name": marks.GATE} in spec.get("schedulingGates", ())
    return Pod(
        namespace=intern(names["namespace"]),
        name=names["name"],
        version=names["resourceVersion"] if is_gated else "",
        job_name=_shared(owner["name"]),
        job_uid=_shared(owner["uid"]),
        node=_shared(spec.get("nodeName") or _pinned_node(spec)),
        is_bound="nodeName" in spec,
        is_running=status.get("phase") == "Running",
        is_terminating="deletionTimestamp" in names,
        unschedulable_since=scheduled.get("lastTransitionTime") if scheduled.get("reason") == "Unschedulable" else None,
        requests=_requests(pod) if "nodeName" in spec else {},
        gated_spec={key: spec.get(key) for key in ("affinity", "schedulingGates")} if is_gated else None,
    )


def read_node(node: Json) -> Node | None:
    try:
        event = without_pods(node_set(Fields(node, strict=False)))  # `occupied` does not count others' pods
    except InputError as error:
        logger.warning("leaving out a node", node=node["metadata"]["name"], cause=str(error))
        return None
    return Node(event, _condition(node.get("status", {}), "Ready").get("status", "False"))


def may_run(pod: Pod, nodes: Mapping[str, Node]) -> bool:
    """No kubelet will ever report the end of a pod on a lost node. Like the Job controller, the bridge goes on."""
    if not pod.is_bound:
        return True
    node = nodes.get(pod.node or "")
    return node is not None and not (pod.is_terminating and node.ready == "Unknown")


def required_terms(pod_spec: Json) -> list[Json]:
    required = (pod_spec.get("affinity") or {}).get("nodeAffinity", {}).get(REQUIRED, {})
    return list(required.get("nodeSelectorTerms", ()))


def _pinned_node(pod_spec: Json) -> str | None:
    fields = [field for term in required_terms(pod_spec)[:1] for field in term.get("matchFields", ())]
    return fields[-1]["values"][0] if fields and fields[-1]["operator"] == "In" else None


def _ending(status: Json) -> Ending | None:
    holding = {each["type"]: each for each in status.get("conditions", ()) if each["status"] == "True"}
    for kind, outcome in _OUTCOMES.items():
        if condition := holding.get(kind):
            cause = ": ".join(filter(None, (condition.get("reason"), condition.get("message"))))
            return Ending(outcome, cause if outcome == "failed" else None, kind in ("Complete", "Failed"))
    return None


def _read_marks(names: Json, kind: str) -> dict[str, str]:
    return {intern(key): value for key, value in names.get(kind, {}).items() if key.startswith(_READ_MARKS)}


def _lean(job_spec: Json) -> Json:
    template = job_spec["template"]
    pod_spec = template["spec"] | _lean_containers(template["spec"]) | {"volumes": None}
    names = {"annotations": _read_marks(template.get("metadata", {}), "annotations")}
    return job_spec | {"selector": None, "template": {"metadata": names, "spec": pod_spec}}


def _lean_containers(pod_spec: Json) -> Json:
    def lean(container: Json) -> Json:
        return {key: container[key] for key in ("resources", "restartPolicy") if key in container}

    return {kind: [*map(lean, pod_spec[kind])] for kind in _CONTAINER_KINDS if kind in pod_spec}


def _count_indexes(indexes: str) -> int:
    """Of a list such as `1,3-5`."""
    runs = (run.split("-") for run in indexes.split(",") if run)
    return sum(int(run[-1]) - int(run[0]) + 1 for run in runs)


def _shared(text: str | None) -> str | None:
    return text and intern(text)


def _requests(pod: Json) -> Resources:
    spec = pod["spec"]
    asking = _lean_containers(spec) | {key: spec.get(key) for key in ("resources", "overhead")}
    try:
        return _summed(msgspec.json.encode(asking))
    except InputError as error:
        logger.warning("not counting a pod", pod=pod["metadata"]["name"], cause=str(error))
        return {}


@lru_cache(maxsize=4096)
def _summed(pod_spec: bytes) -> Resources:
    spec = msgspec.json.decode(pod_spec)
    for container in (each for kind in _CONTAINER_KINDS for each in spec.get(kind, ())):
        container.get("resources", {}).pop("claims", None)  # devices that no node lists
    return pod_requests(Fields(spec, strict=False))


def _condition(status: Json, kind: str) -> Json:
    return next((each for each in status.get("conditions", ()) if each["type"] == kind), {})
