"""A pod template as a pod set."""

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.metadata import labels_in
from fairlog.formats.kubernetes.requests import pod_requests
from fairlog.formats.kubernetes.selectors import PREFERRED, REQUIRED, node_affinity, tolerations
from fairlog.formats.kubernetes.topology import annotated_request
from fairlog_schemas.parts import PodSet

_POD_KEYS = (
    *("containers", "initContainers", "resources", "overhead", "nodeSelector", "affinity", "tolerations"),
    *("priorityClassName", "priority", "nodeName", "topologySpreadConstraints", "schedulingGates", "resourceClaims"),
    *("volumes", "ephemeralContainers", "restartPolicy", "terminationGracePeriodSeconds", "activeDeadlineSeconds"),
    *("dnsPolicy", "serviceAccountName", "serviceAccount", "automountServiceAccountToken", "hostNetwork", "hostPID"),
    *("hostIPC", "shareProcessNamespace", "securityContext", "imagePullSecrets", "hostname", "subdomain", "os"),
    *("schedulerName", "hostAliases", "dnsConfig", "readinessGates", "runtimeClassName", "enableServiceLinks"),
    *("preemptionPolicy", "setHostnameAsFQDN", "hostUsers", "hostnameOverride", "workloadRef", "schedulingGroup"),
    "evictionResponders",
)


def pod_set(template: Fields, count: int, name: str = "main") -> PodSet:
    spec = template.only("metadata", "spec").child("spec").only(*_POD_KEYS)
    if not spec.children("containers"):
        raise spec.error("containers", "missing; add at least one")
    _refuse_what_is_unsupported(spec)
    return PodSet(
        name=name,
        count=count,
        requests=pod_requests(spec),
        node_selector=labels_in(spec, "nodeSelector"),
        node_affinity=node_affinity(spec.child("affinity").child("nodeAffinity")),
        tolerations=tolerations(spec),
        topology=annotated_request(template),
    )


def _refuse_what_is_unsupported(spec: Fields) -> None:
    spec.refuse("nodeName", "pods that are bound already", "select the node by its label kubernetes.io/hostname")
    spec.refuse("resourceClaims", "dynamic resource allocation", "request an extended resource instead")
    spec.refuse("schedulingGates", "scheduling gates")
    spec.refuse("workloadRef", "Kubernetes' own gang scheduling")
    spec.refuse("schedulingGroup", "Kubernetes' own gang scheduling")
    _refuse_rules_between_pods(spec)
    if spec.text("runtimeClassName") and "overhead" not in spec:
        spec.warn("runtimeClassName", "a RuntimeClass's overhead is not counted; if it has one, give it as overhead")


def _refuse_rules_between_pods(spec: Fields) -> None:
    """A rule that must hold is refused. A mere preference gets a warning."""
    affinity = spec.child("affinity").only("nodeAffinity", "podAffinity", "podAntiAffinity")
    for kind in affinity:
        rules = affinity.child(kind).only(REQUIRED, PREFERRED)
        if kind != "nodeAffinity":
            rules.refuse(REQUIRED, "affinity between pods")
        if rules.children(PREFERRED):
            rules.warn(PREFERRED, "ignored: fairlog chooses among the nodes that fit by the pool's node_order")
    for constraint in spec.children("topologySpreadConstraints"):
        if constraint.text("whenUnsatisfiable") != "ScheduleAnyway":
            spec.refuse("topologySpreadConstraints", "spreading pods over a topology")
        constraint.warn("", "ignored: fairlog chooses among the nodes that fit by the pool's node_order")
