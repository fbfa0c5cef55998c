"""The pods of KubeRay's kinds, with those that its operator adds."""

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.parts import Part, containers_of, count_in, with_containers

_SUBMITTER = {"resources": {"requests": {"cpu": "500m", "memory": "200Mi"}}}
_AUTOSCALER = {"requests": {"cpu": "500m", "memory": "512Mi"}}


def cluster_parts(spec: Fields) -> list[Part]:
    head = spec.child("headGroupSpec").child("template")
    if spec.flag("enableInTreeAutoscaling"):
        spec.warn("enableInTreeAutoscaling", "the workload keeps the size that it starts with")
        resources = spec.child("autoscalerOptions").child("resources").values or _AUTOSCALER
        head = with_containers(head, [*containers_of(head), {"resources": resources}])
    workers = (
        Part(group.required("groupName"), group.child("template"), count_in(group, "replicas") * _hosts(group))
        for group in spec.children("workerGroupSpecs")
    )
    return [Part("head", head, 1), *workers]


def job_parts(spec: Fields) -> list[Part]:
    spec.refuse("clusterSelector", "a RayJob on a cluster that exists", "label that RayCluster instead")
    head, *workers = cluster_parts(spec.child("rayClusterSpec"))
    mode = spec.choice("submissionMode", "K8sJobMode", "SidecarMode", "HTTPMode", "InteractiveMode")
    if mode == "SidecarMode":
        head = head._replace(template=with_containers(head.template, [*containers_of(head.template), _SUBMITTER]))
    if mode != "K8sJobMode":
        return [head, *workers]
    given = spec.child("submitterPodTemplate")
    return [head, *workers, Part("submitter", given if given.values else with_containers(given, [_SUBMITTER]), 1)]


def service_parts(spec: Fields) -> list[Part]:
    return cluster_parts(spec.child("rayClusterConfig"))


def _hosts(group: Fields) -> int:
    return max(1, count_in(group, "numOfHosts"))
