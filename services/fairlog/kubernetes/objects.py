"""What the bridge keeps of pods and nodes."""

import hashlib
from collections.abc import Mapping
from functools import lru_cache
from sys import intern

import msgspec
import structlog
from msgspec import Struct
from msgspec.structs import replace

from fairlog.errors import InputError
from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.adapter import Kind, Member, number_in
from fairlog.formats.kubernetes.batch import JOB_NAME_LABEL, JOB_UID_LABEL
from fairlog.formats.kubernetes.cluster import node_set
from fairlog.formats.kubernetes.jobs import QUEUE_LABELS
from fairlog.formats.kubernetes.pods import QUEUE_GATES
from fairlog.formats.kubernetes.requests import pod_requests
from fairlog.formats.kubernetes.selectors import REQUIRED
from fairlog.formats.kubernetes.work import GROUP_LABEL
from fairlog.kubernetes import jobs, marks
from fairlog.kubernetes.api import Json
from fairlog_schemas.events import NodeSet
from fairlog_schemas.parts import Outcome
from fairlog_schemas.quantity import Resources

_OUTCOMES: dict[str, Outcome] = {"Succeeded": "succeeded", "Failed": "failed"}
_INDEX_LABEL_NAME = "kueue.x-k8s.io/pod-group-pod-index-label"
_SCHEDULING_FIELDS = ("nodeSelector", "tolerations", "affinity", "schedulingGates")
logger = structlog.get_logger()


class Ticket(Struct, frozen=True, kw_only=True):
    """What more is kept of a pod that is held by its own gate, and not by the suspension of a job."""

    created: str
    labels: dict[str, str]
    annotations: dict[str, str]
    finalizers: tuple[str, ...]
    template: Json
    mark: marks.Mark | None
    admission: marks.Admission | None


class Pod(Struct, frozen=True, kw_only=True, gc=False):
    """`node` is where it is bound, or else the only node that it may be bound to."""

    namespace: str
    name: str
    uid: str
    version: str  # only if the bridge may patch it, so that most of a kubelet's reports are no change
    places: dict[str, Member]  # by the key of each job that it is part of, if such a job exists
    job_uid: str | None  # of its batch Job
    node: str | None
    is_bound: bool
    is_pinned: bool
    is_ready: bool
    is_terminating: bool
    outcome: Outcome | None
    unschedulable_since: str | None
    requests: Resources  # pods share it
    claims: list[Json] | None
    gated_spec: Json | None  # while it waits for the bridge
    ticket: Ticket | None

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def path(self) -> str:
        return jobs.path_of(jobs.POD, self.namespace, self.name)

    def is_of(self, kind: Kind, uid: str) -> bool:
        """Other kinds' pods name their job alone, so they count for whichever has that name."""
        return uid == (self.job_uid if kind.name == "Job" else self.uid if kind is jobs.POD else uid)


class Node(Struct, frozen=True):
    """`ready` is "True", "False", or "Unknown" once its kubelet has fallen silent."""

    event: NodeSet
    ready: str


def read_pod(pod: Json) -> Pod | None:
    """One that has ended is kept only if its job does not count such pods by itself."""
    names, spec, status = pod["metadata"], pod["spec"], pod.get("status", {})
    labels, owner, owner_kind = names.get("labels", {}), jobs.controller_of(names), jobs.owner_kind(names)
    if owner_kind == "Job":  # one with a selector of its own gives its pods no such label
        labels = labels | {JOB_NAME_LABEL: owner["name"]}
    is_queued = not labels.keys().isdisjoint(QUEUE_LABELS) and not jobs.is_a_child("Pod", names)
    ticket, outcome = _ticket(pod) if is_queued else None, _OUTCOMES.get(status.get("phase"))
    is_gated = any(gate["name"] in QUEUE_GATES for gate in spec.get("schedulingGates", ()))
    found = _members(jobs.SETS if ticket else jobs.SUSPENDED, labels, owner_kind)
    if ticket and not found:
        found = _own_member(pod, ticket, is_gated=is_gated)
    if outcome and not (ticket or (outcome == "succeeded" and found.keys() - {"Job", "RayJob"})):
        return None
    scheduled, pinned, namespace = _condition(status, "PodScheduled"), _pinned_node(spec), intern(names["namespace"])
    return Pod(
        namespace=namespace,
        name=names["name"],
        uid=names["uid"],
        version=names["resourceVersion"] if is_gated or ticket else "",
        places={intern(marks.job_key(kind, namespace, each.name)): each for kind, each in found.items()},
        job_uid=_shared(owner["uid"] if owner_kind == "Job" else labels.get(JOB_UID_LABEL)),  # if it is orphaned
        node=_shared(spec.get("nodeName") or (None if is_gated else pinned)),
        is_bound="nodeName" in spec,
        is_pinned=pinned is not None,
        is_ready=_condition(status, "Ready").get("status") == "True",
        is_terminating="deletionTimestamp" in names,
        outcome=outcome,
        unschedulable_since=scheduled.get("lastTransitionTime") if scheduled.get("reason") == "Unschedulable" else None,
        requests=_requests(pod),
        claims=spec.get("resourceClaims"),
        gated_spec={key: spec.get(key) for key in _SCHEDULING_FIELDS} if is_gated else None,
        ticket=ticket,
    )


def read_node(node: Json) -> Node | None:
    try:
        event = node_set(Fields(node, strict=False))
    except InputError as error:
        logger.warning("leaving out a node", node=node["metadata"]["name"], cause=str(error))
        return None
    ready = _condition(node.get("status", {}), "Ready").get("status", "False")
    return Node(event if ready == "True" else replace(event, schedulable=False), ready)  # its taint comes later


def may_run(pod: Pod, nodes: Mapping[str, Node]) -> bool:
    """No kubelet will ever report the end of a pod on a lost node. Like the Job controller, the bridge goes on."""
    if pod.outcome or not pod.is_bound:
        return not pod.outcome
    node = nodes.get(pod.node or "")
    return node is not None and not (pod.is_terminating and node.ready == "Unknown")


def required_terms(pod_spec: Json) -> list[Json]:
    required = ((pod_spec.get("affinity") or {}).get("nodeAffinity") or {}).get(REQUIRED) or {}
    return list(required.get("nodeSelectorTerms", ()))


def _members(kinds: tuple[Kind, ...] | list[Kind], labels: dict[str, str], owner: str | None) -> dict[str, Member]:
    possible = (kind for kind in kinds if not (owner and kind.pod_owners) or owner in kind.pod_owners)
    return {kind.name: member for kind in possible if (member := kind.member(labels))}


def _own_member(pod: Json, ticket: Ticket, *, is_gated: bool) -> dict[str, Member]:
    """In a group, pods that are alike have one role. What sent a running pod to its node makes no difference."""
    names, pod_spec = pod["metadata"], ticket.template["spec"]
    if not (group := ticket.labels.get(GROUP_LABEL)):
        return {jobs.POD.name: Member(names["name"])}
    wishes = [ticket.template["metadata"], *map(pod_spec.get, _SCHEDULING_FIELDS)] if is_gated else None
    claims = [each.get("resourceClaimTemplateName") for each in pod_spec.get("resourceClaims", ())]
    shape = msgspec.json.encode(
        [jobs.lean_containers(pod_spec), pod_spec.get("resources"), claims, wishes], order="sorted"
    )
    role = (ticket.admission and ticket.admission.pod_set) or f"role-{hashlib.sha256(shape).hexdigest()[:8]}"
    index = number_in(names["labels"], ticket.annotations.get(_INDEX_LABEL_NAME, ""))
    return {jobs.POD_GROUP.name: Member(group, role, index)}


def _ticket(pod: Json) -> Ticket:
    names = pod["metadata"]
    annotations = jobs.read_marks(names.get("annotations"))
    mark = marks.read(annotations.get(marks.MARK), marks.Mark)
    admission = marks.read(annotations.get(marks.ADMISSION), marks.Admission)
    return Ticket(
        created=names["creationTimestamp"],
        labels=jobs.read_marks(names["labels"]),
        annotations=annotations,
        finalizers=tuple(names.get("finalizers", ())),
        template=jobs.lean_template(pod),
        mark=mark if mark and mark.job == names["uid"] else None,
        admission=admission if admission and admission.job == names["uid"] else None,
    )


def _pinned_node(pod_spec: Json) -> str | None:
    fields = [field for term in required_terms(pod_spec)[:1] for field in term.get("matchFields", ())]
    return fields[-1]["values"][0] if fields and fields[-1]["operator"] == "In" else None


def _shared(text: str | None) -> str | None:
    return text and intern(text)


def _requests(pod: Json) -> Resources:
    spec = pod["spec"]
    asking = jobs.lean_containers(spec) | {key: spec.get(key) for key in ("resources", "overhead")}
    try:
        return _summed(msgspec.json.encode(asking))
    except InputError as error:
        logger.warning("not counting a pod", pod=pod["metadata"]["name"], cause=str(error))
        return {}


@lru_cache(maxsize=4096)
def _summed(pod_spec: bytes) -> Resources:
    return pod_requests(Fields(msgspec.json.decode(pod_spec), strict=False))


def _condition(status: Json, kind: str) -> Json:
    return next((each for each in status.get("conditions", ()) if each["type"] == kind), {})
