"""The values that events are made of."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from fairlog_schemas.quantity import Quantity, Resources

NAME_PATTERN = "[A-Za-z0-9][A-Za-z0-9_.-]{0,252}"
MAX_PODS = 100_000
MAX_LEVELS = 16

Name = Annotated[str, Meta(pattern=rf"^{NAME_PATTERN}\Z")]
Text = Annotated[str, Meta(min_length=1, max_length=1024)]
QueueName = Annotated[str, Meta(min_length=1, max_length=4096)]
Priority = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Ordinal = Annotated[int, Meta(ge=1, le=2**63 - 1)]
Seconds = Annotated[int, Meta(ge=0, le=10**10)]
PositiveSeconds = Annotated[int, Meta(ge=1, le=10**10)]
Labels = dict[str, str]
Effect = Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
StopPolicy = Literal["None", "Hold", "HoldAndDrain"]
FlavorSearch = Literal["MayStopSearch", "TryNextFlavor"]
Outcome = Literal["succeeded", "failed", "cancelled"]
Period = Literal["day", "week", "month", "quarter", "year"]


class Part(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """The one base of all input, so that an unknown field is refused at any depth."""


class Taint(Part, frozen=True, kw_only=True):
    """Keeps off the pods that do not tolerate it, unless its effect is PreferNoSchedule."""

    key: Text
    value: str = ""
    effect: Effect


class Toleration(Part, frozen=True, kw_only=True):
    """Covers matching taints. An empty key or effect matches any."""

    key: str = ""
    operator: Literal["Equal", "Exists"] = "Equal"
    value: str = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""


class Requirement(Part, frozen=True, kw_only=True):
    """A test of one label."""

    key: Text
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: tuple[str, ...] = ()


class AffinityTerm(Part, frozen=True, kw_only=True):
    """Holds if all of its expressions do. As in Kubernetes, a term with none matches no node."""

    match_expressions: tuple[Requirement, ...] = ()


class LabelSelector(Part, frozen=True, kw_only=True):
    """Selects what has all of these labels and meets all of these expressions."""

    match_labels: Labels = {}
    match_expressions: tuple[Requirement, ...] = ()


class ResourceQuota(Part, frozen=True, kw_only=True):
    """One resource of one flavor. An absent limit is no limit."""

    nominal: Quantity = Quantity(0)
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None


class FlavorQuota(Part, frozen=True, kw_only=True):
    """Flavors that list the same resources are alternatives, tried in order."""

    flavor: Text
    resources: dict[str, ResourceQuota]


class Preemption(Part, frozen=True, kw_only=True):
    """Whom a queue's waiting work may evict."""

    within_queue: Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority"] = "Never"
    reclaim: Literal["Never", "LowerPriority", "Any"] = "Never"
    borrow: Literal["Never", "LowerPriority"] = "Never"
    borrow_max_priority: Priority | None = None


class Acl(Part, frozen=True, kw_only=True):
    """Users and groups. `"*"` in either list means everyone."""

    users: tuple[Text, ...] = ()
    groups: tuple[Text, ...] = ()


class ChildTemplate(Part, frozen=True, kw_only=True):
    """The settings of ClusterQueues that placement rules create below a cohort."""

    guaranteed: Resources | None = None
    max: Resources | None = None
    max_workloads: Count | None = None
    preemption: Preemption = Preemption()


class Limit(Part, frozen=True, kw_only=True):
    """An allowance that each listed user and group gets whole."""

    users: tuple[Text, ...] = ()
    groups: tuple[Text, ...] = ()
    max_resources: Resources = {}
    max_workloads: Count | None = None
    max_priority: Priority | None = None
    max_waiting: Count | None = None


class Dependency(Part, frozen=True, kw_only=True):
    """A workload of the same namespace that must end first, and how."""

    name: Name
    outcome: Literal["succeeded", "any"] = "succeeded"


class RuleFilter(Part, frozen=True, kw_only=True):
    """Whom a placement rule is for. A list of one entry with any of `^$*+?()[{}|` is a regular expression."""

    type: Literal["allow", "deny"] = "allow"
    users: tuple[Text, ...] = ()
    groups: tuple[Text, ...] = ()


class PlacementRule(Part, frozen=True, kw_only=True):
    """One way to find a workload's queue."""

    name: Literal["provided", "user", "tag", "fixed", "local_queue"]
    value: QueueName | None = None
    create: bool = False
    parent: "PlacementRule | None" = None
    filter: RuleFilter | None = None


class Slice(Part, frozen=True, kw_only=True):
    """`size` pods that must share one domain of `level`."""

    level: Text
    size: Ordinal


class TopologyRequest(Part, frozen=True, kw_only=True):
    """How close a pod set's pods must be. `slices` go from the widest in. Pod sets of one `group` are placed as one."""

    required: Text | None = None
    preferred: Text | None = None
    slices: Annotated[tuple[Slice, ...], Meta(max_length=MAX_LEVELS)] = ()
    group: Text | None = None


class CheckUse(Part, frozen=True, kw_only=True):
    """An admission check that work must pass if it takes one of these flavors, or with none listed any flavor."""

    name: Text
    flavors: tuple[Text, ...] = ()


class PodSet(Part, frozen=True, kw_only=True):
    """`count` equal pods, each of which needs `requests`. With `min_count`, as many as fit will do, down to that."""

    name: Text = "main"
    count: Ordinal = 1
    requests: Resources = {}
    node_selector: Labels = {}
    node_affinity: tuple[AffinityTerm, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology: TopologyRequest | None = None
    min_count: Ordinal | None = None


class RunningPodSet(PodSet, frozen=True, kw_only=True):
    """Pods that run already: their flavor per resource, and their number per node."""

    flavors: dict[str, Text] = {}
    nodes: dict[str, Ordinal] = {}


class RemainingPods(Part, frozen=True, kw_only=True):
    """What is left of a running pod set."""

    name: Text = "main"
    count: Count
    nodes: dict[str, Count] = {}


class Replacement(Part, frozen=True, kw_only=True):
    """The SHA-256 of the line that may stand in for the entry at `seq`."""

    seq: Ordinal
    sha256: Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
