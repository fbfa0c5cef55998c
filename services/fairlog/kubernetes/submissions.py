"""A job in a live cluster, as a workload."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import cycle, islice
from sys import intern

from msgspec import Raw, json
from msgspec.structs import asdict, replace

from fairlog.errors import InputError
from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.cluster import DEFAULT
from fairlog.formats.kubernetes.devices import Devices, with_devices
from fairlog.formats.kubernetes.jobs import PRIORITY_LABEL, submitted
from fairlog.formats.kubernetes.kinds import TRAIN_JOB
from fairlog.formats.kubernetes.parts import Part
from fairlog.formats.kubernetes.trainer import train_job_kind
from fairlog.kubernetes.api import Json
from fairlog.kubernetes.groups import LACKING
from fairlog.kubernetes.jobs import CONTAINER_KINDS, Job, lean_template
from fairlog.kubernetes.marks import EXECUTOR, GROUPS, USER, Origin
from fairlog.kubernetes.objects import Node, Pod, required_terms
from fairlog.kubernetes.pool import PoolCopy
from fairlog_schemas import events as ev
from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.parts import PodSet, RunningPodSet
from fairlog_schemas.records import read_record

_PLACEMENT_ONLY = ("topologySpreadConstraints", "schedulingGates", "nodeName")
_TERMS = ("runPolicy", "managedBy", "activeDeadlineSeconds", "parallelism")  # what `submitted` reads of a spec


@dataclass(frozen=True)
class Defaults:
    """The objects from which a job's pods are filled in, by name."""

    priority_classes: Mapping[str, Json]
    runtime_classes: Mapping[str, Json]
    limit_ranges: Mapping[str, Mapping[str, Json]]  # by namespace first
    claim_templates: Mapping[str, Fields] = field(default_factory=dict)
    device_classes: Mapping[str, Fields] = field(default_factory=dict)
    training_runtimes: Sequence[Mapping[str, Fields]] = ()

    def devices(self, pool: PoolCopy) -> Devices:
        return Devices(self.claim_templates, self.device_classes, pool.settings.device_classes)


def parts_in(job: Job, spec: Json, defaults: Defaults) -> list[Part]:
    """Raise InputError if they cannot be known."""
    kind = job.kind
    if kind is TRAIN_JOB:
        kind = train_job_kind([each for some in defaults.training_runtimes for each in some.values()], job.namespace)
    if LACKING in spec:
        raise InputError(spec[LACKING])
    parts = kind.parts(Fields(spec, path="spec", strict=False))
    return [parts[0]._replace(pods=job.pods_left(spec))] if job.is_batch_job else parts


def submission(job: Job, spec: Json, defaults: Defaults, pool: PoolCopy, *, shadow: bool) -> ev.WorkloadSubmitted:
    """Raise InputError if there can be none. Unless fairlog places its pods, Kubernetes keeps the rules of place."""
    if not (parts := [part for part in parts_in(job, spec, defaults) if part.pods]):
        raise InputError("it has no pods; give it some")
    is_ours = job.is_suspended and not shadow  # what Kueue grants and fairlog would refuse must still be counted
    is_placed = is_ours and pool.has_nodes
    templates = [_template(part, job, defaults, has_wishes=is_ours, is_placed=is_placed) for part in parts]
    wishes = {key: value for key, value in job.annotations.items() if is_ours and not key.startswith("fairlog.io/")}
    names = {"namespace": job.namespace, "labels": job.labels, "annotations": wishes}
    manifest = {"kind": job.kind.name, "metadata": names, "spec": {key: spec.get(key) for key in _TERMS}}
    plain = _read_nameless(
        json.encode([manifest, [(p.name, t, p.pods) for p, t in zip(parts, templates, strict=True)]])
    )
    if not is_placed and any(each.topology for each in plain.pod_sets):
        cure = "give the pool nodes: true, or remove the kueue.x-k8s.io/podset-* annotations"
        raise InputError(f"only a pool with nodes can keep pods close together; {cure}")
    label, name, devices = job.labels.get(PRIORITY_LABEL) or None, pool.name_for(job.key), defaults.devices(pool)
    priority_class = label or (DEFAULT if pool.find(ev.PriorityClassSet, DEFAULT) else None)
    origin = Origin(job.uid, shadow, label, plain.max_runtime_s, job.kind.name, None if name == job.name else job.name)
    event = replace(
        plain,
        name=name,
        user=job.annotations.get(USER) or None,
        groups=tuple(filter(None, (group.strip() for group in job.annotations.get(GROUPS, "").split(",")))),
        tags={"namespace": job.namespace},
        priority_class=priority_class,
        priority=0 if priority_class else _pod_priority(plain.priority_class, defaults),
        eviction_grace_s=plain.eviction_grace_s if pool.rules > 1 else None,
        executor=EXECUTOR,
        payload=Raw(encode(origin)),
        pod_sets=tuple(_completed(*each, job, devices) for each in zip(plain.pod_sets, parts, strict=True)),
    )
    if isinstance(verdict := read_record(encode(event)).event, Rejected):
        raise InputError(verdict.message)
    return event


def adoption(
    wanted: ev.WorkloadSubmitted, pods: Mapping[str, Sequence[Pod]], pool: PoolCopy, nodes: Mapping[str, Node]
) -> ev.WorkloadAdopted | None:
    """`pods` are by pod set. Raise InputError if there can be none. None means that no pod has the node it needs."""
    local = pool.find(ev.LocalQueueSet, wanted.namespace, wanted.queue or "")
    queue = pool.find(ev.ClusterQueueSet, local.cluster_queue if local else wanted.queue or "")
    if queue is None:
        raise InputError(f"LocalQueue {wanted.namespace}/{wanted.queue} leads to no ClusterQueue; create both")
    bound = {
        name: sorted(p.node for p in some if p.is_bound and p.node and p.node in nodes) for name, some in pods.items()
    }
    anywhere = [node for some in bound.values() for node in some]
    if pool.has_nodes and not anywhere:
        return None
    if pool.has_nodes and not all(pool.find(ev.NodeSet, name) for name in anywhere):
        raise InputError("the pool does not have all of its nodes yet")

    def running(asked: PodSet) -> RunningPodSet:
        own = bound.get(asked.name, [])
        count, near = max(asked.count, len(own)), own or anywhere
        labels = (nodes[near[0]].event.labels if near else {}) | asked.node_selector
        return RunningPodSet(
            **asdict(replace(asked, count=count)),
            flavors={name: flavor for name, flavor in _flavors(queue, labels, pool).items() if name in asked.requests},
            nodes=dict(Counter(islice(cycle(near), count))) if pool.has_nodes else {},
        )

    fields: Json = {name: getattr(wanted, name) for name in ev.WorkloadArrival.__struct_fields__}
    return ev.WorkloadAdopted(**fields, pod_sets=tuple(map(running, wanted.pod_sets)), cluster_queue=queue.name)


@lru_cache(maxsize=1024)
def _read_nameless(written: bytes) -> ev.WorkloadSubmitted:
    """A job is read at each look, and many jobs are alike."""
    values, listed = json.decode(written)
    manifest = Fields(values, strict=False)
    parts = [
        Part(intern(name), Fields(template, path="template", strict=False), pods) for name, template, pods in listed
    ]
    return submitted(manifest, "nameless", manifest.child("metadata").child("labels"), parts, Devices())


def _template(part: Part, job: Job, defaults: Defaults, *, has_wishes: bool, is_placed: bool) -> Json:
    template = lean_template(part.template.values)
    pod_spec = template["spec"] if job.kind.group == "" else _filled_in(template["spec"], job.namespace, defaults)
    pod_spec = (pod_spec if is_placed else _without_rules_of_place(pod_spec)) | {"resourceClaims": None}
    return {"metadata": template["metadata"] if has_wishes else None, "spec": pod_spec}


def _completed(pods: PodSet, part: Part, job: Job, devices: Devices) -> PodSet:
    """The pods that are left of a Job which has run may not make whole slices."""
    if claimed := devices.claimed(part.template.child("spec"), job.namespace):
        pods = replace(pods, requests=with_devices(pods.requests, claimed))
    if job.succeeded and pods.topology and pods.topology.slices:
        pods = replace(pods, count=pods.count + -pods.count % pods.topology.slices[0].size)
    return pods


def _flavors(queue: ev.ClusterQueueSet, labels: dict[str, str], pool: PoolCopy) -> dict[str, str]:
    """For each resource, the first flavor with the most labels that all hold."""
    matching = []
    for quota in queue.quotas or ():
        flavor = pool.find(ev.FlavorSet, quota.flavor)
        if flavor and flavor.node_labels.items() <= labels.items():
            matching.append((len(flavor.node_labels), quota))
    matching.sort(key=lambda each: -each[0])
    return {resource: quota.flavor for _, quota in reversed(matching) for resource in quota.resources}


def _pod_priority(name: str | None, defaults: Defaults) -> int:
    classes = defaults.priority_classes
    if not name:
        return int(min((each["value"] for each in classes.values() if each.get("globalDefault")), default=0))
    if name not in classes:
        raise InputError(f"PriorityClass {name} does not exist; create it")
    return int(classes[name]["value"])


def _filled_in(pod_spec: Json, namespace: str, defaults: Defaults) -> Json:
    """With what its pods will get from LimitRanges and from their RuntimeClass."""
    ranges = defaults.limit_ranges.get(namespace, {}).values()
    limits = [limit for each in ranges for limit in each["spec"].get("limits") or () if limit["type"] == "Container"]
    requests = {name: amount for limit in reversed(limits) for name, amount in limit.get("defaultRequest", {}).items()}
    filled = pod_spec | {
        kind: [_requesting(each, requests) for each in pod_spec.get(kind, ())] for kind in CONTAINER_KINDS
    }
    if not (name := pod_spec.get("runtimeClassName")):
        return filled
    if (runtime := defaults.runtime_classes.get(name)) is None:
        raise InputError(f"RuntimeClass {name} does not exist; create it")
    scheduling = runtime.get("scheduling", {})
    return filled | {
        "overhead": runtime.get("overhead", {}).get("podFixed"),
        "nodeSelector": (pod_spec.get("nodeSelector") or {}) | scheduling.get("nodeSelector", {}),
        "tolerations": [*(pod_spec.get("tolerations") or ()), *scheduling.get("tolerations", ())],
    }


def _requesting(container: Json, defaults: Json) -> Json:
    resources = container.get("resources", {})
    requests = defaults | resources.get("limits", {}) | resources.get("requests", {})
    return container | {"resources": resources | {"requests": requests}}


def _without_rules_of_place(pod_spec: Json) -> Json:
    """Node affinity stays if it names only labels, since it bears on the choice of a flavor."""
    names_nodes = any("matchFields" in term for term in required_terms(pod_spec))
    affinity = None if names_nodes else {"nodeAffinity": (pod_spec.get("affinity") or {}).get("nodeAffinity")}
    return pod_spec | dict.fromkeys(_PLACEMENT_ONLY) | {"affinity": affinity}
