"""A Job in a live cluster, as a workload."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle, islice

from msgspec import Raw, json
from msgspec.structs import asdict, replace

from fairlog.errors import InputError
from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.jobs import LEAST_PODS, PRIORITY_LABEL, job_submitted
from fairlog.kubernetes.api import Json
from fairlog.kubernetes.marks import EXECUTOR, Origin
from fairlog.kubernetes.objects import Job, Node, Pod, required_terms
from fairlog.kubernetes.pool import PoolCopy
from fairlog_schemas import events as ev
from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.parts import RunningPodSet, TopologyRequest
from fairlog_schemas.records import read_record

_USER = "fairlog.io/user"
_GROUPS = "fairlog.io/groups"
_PLACEMENT_ONLY = ("topologySpreadConstraints", "schedulingGates", "nodeName")


@dataclass(frozen=True)
class Defaults:
    """The objects from which the API server fills in a pod, by name."""

    priority_classes: Mapping[str, Json]
    runtime_classes: Mapping[str, Json]
    limit_ranges: Mapping[str, Mapping[str, Json]]  # by namespace first


def submission(job: Job, defaults: Defaults, *, is_placed: bool, shadow: bool) -> ev.WorkloadSubmitted:
    """Raise InputError if there can be none. Unless it `is_placed` by fairlog, Kubernetes keeps the rules of place."""
    pod_spec = _filled_in(job.pod_spec | (job.admission.original if job.admission else {}), job.namespace, defaults)
    template = job.spec["template"] | {"spec": pod_spec if is_placed else _without_rules_of_place(pod_spec)}
    wishes = {key: value for key, value in job.annotations.items() if not key.startswith("fairlog.io/")}
    names: Json = {"labels": job.labels, "annotations": wishes}
    if not job.is_suspended or shadow:  # what Kueue grants and fairlog would refuse must still be counted
        template, names = template | {"metadata": None}, names | {"annotations": None}
    elif wishes.get(LEAST_PODS, "0") != "0":
        raise InputError(f"the bridge does no partial admission, as it never changes parallelism; remove {LEAST_PODS}")
    plain = _read_nameless(json.encode({"metadata": names, "spec": job.spec | {"template": template}}))
    _check_topology(plain.pod_sets[0].topology, is_placed=is_placed)
    priority_class = job.labels.get(PRIORITY_LABEL) or None
    event = replace(
        plain,
        namespace=job.namespace,
        name=job.name,
        user=job.annotations.get(_USER) or None,
        groups=tuple(filter(None, (group.strip() for group in job.annotations.get(_GROUPS, "").split(",")))),
        tags={"namespace": job.namespace},
        priority_class=priority_class,
        priority=0 if priority_class else _pod_priority(pod_spec, defaults),
        executor=EXECUTOR,
        payload=Raw(encode(Origin(job.uid, shadow, priority_class, plain.max_runtime_s))),
        pod_sets=(replace(plain.pod_sets[0], count=job.pods_wanted),),
    )
    if isinstance(verdict := read_record(encode(event)).event, Rejected):
        raise InputError(verdict.message)
    return event


def adoption(
    submitted: ev.WorkloadSubmitted, pods: Sequence[Pod], pool: PoolCopy, nodes: Mapping[str, Node]
) -> ev.WorkloadAdopted | None:
    """Raise InputError if there can be none. None means that the pool needs nodes, and no pod has one."""
    local = pool.find(ev.LocalQueueSet, submitted.namespace, submitted.queue or "")
    queue = pool.find(ev.ClusterQueueSet, local.cluster_queue if local else submitted.queue or "")
    if queue is None:
        raise InputError(f"LocalQueue {submitted.namespace}/{submitted.queue} leads to no ClusterQueue; create both")
    bound = sorted(pod.node for pod in pods if pod.is_bound and pod.node in nodes and pod.node)
    if pool.has_nodes and not bound:
        return None
    if pool.has_nodes and not all(pool.find(ev.NodeSet, name) for name in bound):
        raise InputError("the pool does not have all of its nodes yet")
    (wanted,) = submitted.pod_sets
    count = max(wanted.count, len(bound))
    labels = (nodes[bound[0]].event.labels if bound else {}) | wanted.node_selector
    running = RunningPodSet(
        **asdict(replace(wanted, count=count)),
        flavors={name: flavor for name, flavor in _flavors(queue, labels, pool).items() if name in wanted.requests},
        nodes=dict(Counter(islice(cycle(bound), count))) if pool.has_nodes else {},
    )
    fields: Json = {name: getattr(submitted, name) for name in ev.WorkloadArrival.__struct_fields__}
    return ev.WorkloadAdopted(**fields, pod_sets=(running,), cluster_queue=queue.name)


@lru_cache(maxsize=1024)
def _read_nameless(manifest: bytes) -> ev.WorkloadSubmitted:
    """A Job is read at each look, and many Jobs are alike."""
    return job_submitted(Fields(json.decode(manifest), strict=False), "nameless")


def _check_topology(request: TopologyRequest | None, *, is_placed: bool) -> None:
    if request and not is_placed:
        cure = "give the pool nodes: true, or remove the kueue.x-k8s.io/podset-* annotations"
        raise InputError(f"only a pool with nodes can keep pods close together; {cure}")
    if request and request.slices:
        cure = "remove the kueue.x-k8s.io/podset-slice-* annotations, and ask for a level"
        raise InputError(f"the bridge does not give out nodes by completion index, which slices need; {cure}")


def _flavors(queue: ev.ClusterQueueSet, labels: dict[str, str], pool: PoolCopy) -> dict[str, str]:
    """For each resource, the first flavor with the most labels that all hold."""
    matching = []
    for quota in queue.quotas or ():
        flavor = pool.find(ev.FlavorSet, quota.flavor)
        if flavor and flavor.node_labels.items() <= labels.items():
            matching.append((len(flavor.node_labels), quota))
    matching.sort(key=lambda each: -each[0])
    return {resource: quota.flavor for _, quota in reversed(matching) for resource in quota.resources}


def _pod_priority(pod_spec: Json, defaults: Defaults) -> int:
    classes = defaults.priority_classes
    if not (name := pod_spec.get("priorityClassName")):
        return int(min((each["value"] for each in classes.values() if each.get("globalDefault")), default=0))
    if name not in classes:
        raise InputError(f"PriorityClass {name} does not exist; create it")
    return int(classes[name]["value"])


def _filled_in(pod_spec: Json, namespace: str, defaults: Defaults) -> Json:
    """With what its pods will get from LimitRanges and from their RuntimeClass."""
    ranges = defaults.limit_ranges.get(namespace, {}).values()
    limits = [limit for each in ranges for limit in each["spec"].get("limits") or () if limit["type"] == "Container"]
    requests = {name: amount for limit in reversed(limits) for name, amount in limit.get("defaultRequest", {}).items()}
    kinds = ("containers", "initContainers")
    filled = pod_spec | {kind: [_requesting(each, requests) for each in pod_spec.get(kind, ())] for kind in kinds}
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
