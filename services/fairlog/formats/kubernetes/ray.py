"""The adapters of KubeRay's kinds, with the pods that its operator adds."""

import re
from collections.abc import Mapping

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.adapter import Edit, Json, Kind, Member, Steering, in_templates, number_in
from fairlog.formats.kubernetes.batch import JOB_NAME_LABEL
from fairlog.formats.kubernetes.metadata import has_condition
from fairlog.formats.kubernetes.parts import Part, containers_of, count_in, with_containers

_SUBMITTER = {"resources": {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}}
_AUTOSCALER = {"requests": {"cpu": "500m", "memory": "512Mi"}}
_CLUSTER_LABEL = "ray.io/cluster"
_CLUSTER_OF_A_JOB = re.compile(r"(.+?)(-raycluster)?-[bcdfghj-np-tv-xz24-9]{5}")  # Kubernetes' random suffix


def _cluster_parts(spec: Fields) -> list[Part]:
    head = spec.child("headGroupSpec").child("template")
    if spec.flag("enableInTreeAutoscaling"):
        if not spec.strict:  # in a live cluster it would outgrow its admission
            spec.refuse("enableInTreeAutoscaling", "a Ray cluster that scales itself", "give it a fixed size")
        spec.warn("enableInTreeAutoscaling", "the workload keeps the size that it starts with")
        resources = spec.child("autoscalerOptions").child("resources").values or _AUTOSCALER
        head = with_containers(head, [*containers_of(head), {"resources": resources}])
    return [Part("head", head, 1), *map(_workers, spec.children("workerGroupSpecs"))]


def _workers(group: Fields) -> Part:
    """The operator keeps `replicas` between the least and the most."""
    hosts, replicas = max(1, count_in(group, "numOfHosts")), count_in(group, "replicas")
    replicas = min(max(replicas, group.number("minReplicas") or 0), group.number("maxReplicas", least=0) or 2**31)
    return Part(group.required("groupName"), group.child("template"), replicas * hosts, hosts, is_replaceable=True)


def _job_parts(spec: Fields) -> list[Part]:
    spec.refuse("clusterSelector", "a RayJob on a cluster that exists", "label that RayCluster instead")
    if not spec.strict and not spec.flag("shutdownAfterJobFinishes"):
        raise spec.error("shutdownAfterJobFinishes", "KubeRay suspends a RayJob only if this is true; set it")
    head, *workers = _cluster_parts(spec.child("rayClusterSpec"))
    mode = spec.choice("submissionMode", "K8sJobMode", "SidecarMode", "HTTPMode", "InteractiveMode")
    if mode == "InteractiveMode" and not spec.strict:
        raise spec.error("submissionMode", "KubeRay cannot suspend a RayJob that awaits its user; use a RayCluster")
    if mode == "SidecarMode":
        head = head._replace(template=with_containers(head.template, [*containers_of(head.template), _SUBMITTER]))
    if mode != "K8sJobMode":
        return [head, *workers]
    given = spec.child("submitterPodTemplate")
    return [head, *workers, Part("submitter", given if given.values else with_containers(given, [_SUBMITTER]), 1)]


def _steer_job(spec: Json, steering: Steering) -> list[Edit]:
    """A submitter without a template has nowhere to put its fields, so it gets the one that the operator would use."""
    edits = in_templates(spec, steering)
    if "submitterPodTemplate" in spec or not any(way[0] == "submitterPodTemplate" for way, _ in edits):
        return edits
    head = spec["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]
    container = _SUBMITTER | {"name": "ray-job-submitter", "image": head["containers"][0].get("image")}
    secrets = {key: head[key] for key in ("imagePullSecrets",) if key in head}
    return [
        (("submitterPodTemplate",), {"spec": {"containers": [container], "restartPolicy": "Never"} | secrets}),
        *edits,
    ]


def _cluster_member(labels: Mapping[str, str]) -> Member | None:
    if _CLUSTER_LABEL not in labels:
        return None
    if labels.get("ray.io/node-type") == "head":
        return Member(labels[_CLUSTER_LABEL], "head")
    replica = number_in(labels, "ray.io/worker-group-replica-index")
    host = None if replica is None else number_in(labels, "ray.io/replica-host-index") or 0
    return Member(labels[_CLUSTER_LABEL], labels.get("ray.io/group", ""), host, replica or 0)


def _job_member(labels: Mapping[str, str]) -> Member | None:
    if member := _cluster_member(labels):
        match = _CLUSTER_OF_A_JOB.fullmatch(member.name)
        return member._replace(name=match[1]) if match else None
    return Member(labels[JOB_NAME_LABEL], "submitter") if JOB_NAME_LABEL in labels else None


def _cluster_has_stopped(cluster: Fields) -> bool:
    return has_condition(cluster, "RayClusterSuspended") or cluster.child("status").text("state") == "suspended"


CLUSTER = Kind(
    name="RayCluster",
    api_version="ray.io/v1",
    parts=_cluster_parts,
    suspend=("suspend",),
    has_stopped=_cluster_has_stopped,
    pod_owners=("RayCluster",),
    member=_cluster_member,
    selectors=(f"{_CLUSTER_LABEL}={{name}}",),
)
JOB = Kind(
    name="RayJob",
    api_version="ray.io/v1",
    parts=_job_parts,
    suspend=("suspend",),
    has_stopped=lambda job: job.child("status").text("jobDeploymentStatus") in ("", "Suspended"),
    steer=_steer_job,
    pod_owners=("RayCluster", "Job"),
    member=_job_member,
    selectors=(_CLUSTER_LABEL, f"{JOB_NAME_LABEL}={{name}}"),
)
SERVICE = Kind(
    name="RayService", api_version="ray.io/v1", parts=lambda spec: _cluster_parts(spec.child("rayClusterConfig"))
)
