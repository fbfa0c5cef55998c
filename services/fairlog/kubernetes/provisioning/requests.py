"""ProvisioningRequests and their PodTemplates: what the bridge makes, and what it reads back."""

import hashlib
from collections.abc import Mapping

from msgspec import Struct, json

from fairlog.engine import queries
from fairlog.formats.kubernetes.selectors import REQUIRED
from fairlog.formats.kueue.provisioning import ProvisioningConfig
from fairlog.formats.plain import plain
from fairlog.kubernetes import marks
from fairlog.kubernetes.api import Json
from fairlog_schemas.events import FlavorSet
from fairlog_schemas.parts import PodSet

GROUP = "autoscaling.x-k8s.io"
API_VERSIONS = (f"{GROUP}/v1", f"{GROUP}/v1beta1")
REQUESTS = "provisioningrequests"
OWNER_LABEL = "fairlog.io/requested-for"  # a digest of the log and the pool
PARAMETER_PREFIX = "provreq.kueue.x-k8s.io/"
_PURPOSE = "fairlog.io/request"
_NAME_PREFIX_LENGTH = 200
_IMAGE = "registry.k8s.io/pause"  # a template needs one, and no pod is ever made from these


class Room(Struct, frozen=True):
    """One reservation of a workload. After an attempt or a failed check it is another, though the flavors are alike."""

    uid: int
    attempts: int
    check_failures: int
    flavors: tuple[str, ...]


class Purpose(Struct, frozen=True):
    """An annotation of the request, so this format may only grow. `number` counts the check's tries from 1."""

    check: str
    room: Room
    number: int
    pod_sets: tuple[str, ...]


class Request(Struct, frozen=True, kw_only=True):
    """`conditions` has the messages of those that hold."""

    namespace: str
    name: str
    uid: str
    purpose: Purpose
    class_name: str
    templates: tuple[str, ...]
    conditions: dict[str, str]
    details: dict[str, str]

    @property
    def pod_annotations(self) -> dict[str, str]:
        """They tell the autoscaler that the pods are those for which it has made room."""
        return {f"{GROUP}/consume-provisioning-request": self.name, f"{GROUP}/provisioning-class-name": self.class_name}


class Pods(Struct, frozen=True):
    count: int
    spec: Json


class Order(Struct, frozen=True, kw_only=True):
    """A request that is to be made."""

    namespace: str
    workload: str
    name: str
    purpose: Purpose
    config: ProvisioningConfig
    pods: tuple[Pods, ...]


def digest(*parts: object) -> str:
    return hashlib.sha256(json.encode(parts, order="sorted")).hexdigest()[:16]


def name_for(workload: str, *identity: object) -> str:
    return f"{workload[:_NAME_PREFIX_LENGTH].rstrip('.-')}-{digest(*identity)}"


def read_request(request: Json) -> Request | None:
    names, spec, status = request["metadata"], request["spec"], request.get("status", {})
    purpose = marks.read(names.get("annotations", {}).get(_PURPOSE), Purpose)
    if purpose is None or "deletionTimestamp" in names:
        return None
    holding = (each for each in status.get("conditions") or () if each["status"] == "True")
    return Request(
        namespace=names["namespace"],
        name=names["name"],
        uid=names["uid"],
        purpose=purpose,
        class_name=spec["provisioningClassName"],
        templates=tuple(each["podTemplateRef"]["name"] for each in spec["podSets"]),
        conditions={each["type"]: each.get("message") or each.get("reason", "") for each in holding},
        details=status.get("provisioningClassDetails") or {},
    )


def pods_to_ask_for(
    claim: queries.Claim, flavors: Mapping[str, FlavorSet], config: ProvisioningConfig
) -> dict[str, Pods]:
    """By the name of the pod set."""
    asked = {}
    for pods, assignment in zip(claim.shape.pod_sets, claim.assignments, strict=True):
        if not config.resources or any(name in pods.spec.requests for name in config.resources):
            taken = [flavors[name] for name in sorted({*assignment.flavors.values()}) if name in flavors]
            asked[pods.name] = Pods(pods.count, _pod_spec(pods.spec, taken))
    return asked


def merged(asked: list[Pods]) -> list[Pods]:
    """Some clouds take only one pod set."""
    specs = [each.spec for each in asked]
    distinct = [spec for index, spec in enumerate(specs) if spec not in specs[:index]]
    return [Pods(sum(each.count for each in asked if each.spec == spec), spec) for spec in distinct]


def manifests(order: Order, owner: str, job: Json) -> tuple[list[Json], Json]:
    """The templates and the request. They are the job's, so they go with it even if the bridge is gone."""
    names = job["metadata"]
    reference = {"apiVersion": job["apiVersion"], "kind": job["kind"], "name": names["name"], "uid": names["uid"]}
    common = {"labels": {OWNER_LABEL: owner}, "ownerReferences": [reference]}
    annotations = names.get("annotations", {}).items()
    own = {key.removeprefix(PARAMETER_PREFIX): value for key, value in annotations if key.startswith(PARAMETER_PREFIX)}
    by_name = {f"{order.name}-{index}": pods for index, pods in enumerate(order.pods)}
    templates = [
        {"metadata": common | {"name": name}, "template": {"spec": pods.spec}} for name, pods in by_name.items()
    ]
    return templates, {
        "kind": "ProvisioningRequest",
        "metadata": common | {"name": order.name, "annotations": {_PURPOSE: marks.written(order.purpose)}},
        "spec": {
            "provisioningClassName": order.config.class_name,
            "parameters": order.config.parameters | own,
            "podSets": [{"count": pods.count, "podTemplateRef": {"name": name}} for name, pods in by_name.items()],
        },
    }


def _pod_spec(pods: PodSet, flavors: list[FlavorSet]) -> Json:
    """What the pool knows of the pods, so it is the same for every kind of job. A device needs a limit too."""
    amounts = {name: str(amount) for name, amount in pods.requests.items() if name != queries.PODS}
    tolerations = dict.fromkeys([*pods.tolerations, *(each for flavor in flavors for each in flavor.tolerations)])
    labels = {key: value for flavor in flavors for key, value in flavor.node_labels.items()}
    terms = [{"matchExpressions": plain(term.match_expressions)} for term in pods.node_affinity]
    return {
        "containers": [{"name": "main", "image": _IMAGE, "resources": {"requests": amounts, "limits": amounts}}],
        "nodeSelector": pods.node_selector | labels,
        "tolerations": plain(tuple(tolerations)),
        "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}} if terms else None,
    }
