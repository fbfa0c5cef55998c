"""A pod template as a pod set."""

from fairlog.engine.queries import selects
from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.devices import with_devices
from fairlog.formats.kubernetes.metadata import labels_in
from fairlog.formats.kubernetes.requests import pod_requests
from fairlog.formats.kubernetes.selectors import PREFERRED, REQUIRED, label_selector, node_affinity, tolerations
from fairlog.formats.kubernetes.topology import annotated_request
from fairlog_schemas.parts import PodSet, TopologyRequest
from fairlog_schemas.quantity import Resources

GATE = "fairlog.io/placement"
QUEUE_GATES = (GATE, "kueue.x-k8s.io/admission", "kueue.x-k8s.io/topology")  # whoever queues the pods removes these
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


def pod_set(template: Fields, count: int, name: str = "main", devices: Resources | None = None) -> PodSet:
    """`devices` are those that each pod claims, if the caller has looked them up."""
    spec = template.only("metadata", "spec").child("spec").only(*_POD_KEYS)
    if not spec.children("containers"):
        raise spec.error("containers", "missing; add at least one")
    if devices is None:
        spec.refuse("resourceClaims", "claims in a Workload", "request the devices by their class's name")
    level = _level_of_affinity(template)
    _refuse_what_is_unsupported(spec, allows_affinity=level is not None)
    return PodSet(
        name=name,
        count=count,
        requests=with_devices(pod_requests(spec), devices or {}),
        node_selector=labels_in(spec, "nodeSelector"),
        node_affinity=node_affinity(spec.child("affinity").child("nodeAffinity")),
        tolerations=tolerations(spec),
        topology=annotated_request(template) or level,
    )


def _level_of_affinity(template: Fields) -> TopologyRequest | None:
    """Pods that must be near each other ask for a level. In a live cluster the rule may mean others' pods too."""
    rules = template.child("spec").child("affinity").child("podAffinity")
    terms = rules.children(REQUIRED)
    if not template.strict or len(terms) != 1 or set(terms[0]) != {"labelSelector", "topologyKey"}:
        return None
    own = template.child("metadata").labels("labels")
    if annotated_request(template) or not selects(label_selector(terms[0].child("labelSelector")), own):
        return None
    rules.warn(REQUIRED, "read as a required topology level for these pods alone")
    return TopologyRequest(required=terms[0].required("topologyKey"))


def _refuse_what_is_unsupported(spec: Fields, *, allows_affinity: bool) -> None:
    spec.refuse("nodeName", "pods that are bound already", "select the node by its label kubernetes.io/hostname")
    if any(gate.text("name") not in QUEUE_GATES for gate in spec.children("schedulingGates")):
        spec.refuse("schedulingGates", "scheduling gates")
    spec.refuse("workloadRef", "Kubernetes' own gang scheduling")
    spec.refuse("schedulingGroup", "Kubernetes' own gang scheduling")
    _refuse_rules_between_pods(spec, allows_affinity=allows_affinity)
    if spec.text("runtimeClassName") and "overhead" not in spec:
        spec.warn("runtimeClassName", "a RuntimeClass's overhead is not counted; if it has one, give it as overhead")


def _refuse_rules_between_pods(spec: Fields, *, allows_affinity: bool) -> None:
    """A rule that must hold is refused. A mere preference gets a warning."""
    affinity = spec.child("affinity").only("nodeAffinity", "podAffinity", "podAntiAffinity")
    for kind in affinity:
        rules = affinity.child(kind).only(REQUIRED, PREFERRED)
        if kind == "podAntiAffinity" or (kind == "podAffinity" and not allows_affinity):
            rules.refuse(REQUIRED, "affinity between pods")
        if rules.children(PREFERRED):
            rules.warn(PREFERRED, "ignored: fairlog chooses among the nodes that fit by the pool's node_order")
    for constraint in spec.children("topologySpreadConstraints"):
        if constraint.text("whenUnsatisfiable") != "ScheduleAnyway":
            spec.refuse("topologySpreadConstraints", "spreading pods over a topology")
        constraint.warn("", "ignored: fairlog chooses among the nodes that fit by the pool's node_order")
