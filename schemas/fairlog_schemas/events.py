"""Everything that can be said to a pool. `X.set` creates or wholly replaces."""

from typing import Annotated, Literal, final

from msgspec import Meta, Raw, field

from fairlog_schemas.parts import (
    MAX_LEVELS,
    Acl,
    CheckUse,
    ChildTemplate,
    Count,
    Dependency,
    FlavorQuota,
    FlavorSearch,
    Labels,
    LabelSelector,
    Limit,
    Name,
    Ordinal,
    Outcome,
    Part,
    Period,
    PlacementRule,
    PodSet,
    PositiveSeconds,
    Preemption,
    Priority,
    QueueName,
    RemainingPods,
    Replacement,
    RunningPodSet,
    Seconds,
    StopPolicy,
    Taint,
    Text,
    Toleration,
)
from fairlog_schemas.quantity import Quantity, Resources

DEFAULT_POOL = "default"
NO_PAYLOAD = Raw()


class Event(Part, frozen=True, kw_only=True, tag_field="type"):
    """The fields that every event may have. `comment` is for people, such as a ticket number."""

    pool: Name | None = None
    id: Text | None = None
    actor: Text | None = None
    time: str | None = None
    comment: Text | None = None


class PoolSet(Event, frozen=True, kw_only=True, tag="pool.set"):
    """The pool's settings. With `nodes`, every pod is placed on a node; without, quota alone admits.

    `topology` serves queues without quotas. A pod that asks for none of the `scarce_resources` takes a node that has
    one only if no other fits. Resources whose names begin with one of `ignored_resources` need no quota.
    `max_eviction_grace_s` bounds a workload's own grace, and is an hour if absent. The last two are for executors:
    how long started work may be unready, and the resource that the devices of each Kubernetes DeviceClass count as.
    """

    nodes: bool = False
    node_order: Literal["binpack", "spread"] = "binpack"
    fair_sharing: bool = False
    eviction_grace_s: Seconds = 30
    reservation_delay_s: Seconds = 60
    start_timeout_s: PositiveSeconds | None = None
    max_waiting: Count | None = None
    usage_half_life_s: PositiveSeconds | None = None
    topology: Text | None = None
    scarce_resources: tuple[Text, ...] = ()
    ignored_resources: tuple[Text, ...] = ()
    max_eviction_grace_s: Seconds | None = None
    recovery_timeout_s: Seconds | None = None
    device_classes: dict[Text, Text] = {}


class PoolDeleted(Event, frozen=True, kw_only=True, tag="pool.deleted"):
    """Returns the pool's settings to their defaults. Its queues, workloads and history stay."""


class PoolUpgraded(Event, frozen=True, kw_only=True, tag="pool.upgraded"):
    """Moves the pool to a newer version of the `rules`. Its entry is the first under them, and there is no way back."""

    rules: Ordinal


class LedgerRedacted(Event, frozen=True, kw_only=True, tag="ledger.redacted"):
    """Erases payloads. `fairlog redact` works out its fields.

    `workloads` maps each `namespace/name` to a uid: the workloads of that name up to that uid lose their payloads.
    `entries` vouches for the line that replaces each entry that held one.
    """

    workloads: dict[str, Count]
    entries: tuple[Replacement, ...] = ()


class FlavorSet(Event, frozen=True, kw_only=True, tag="flavor.set"):
    """A kind of hardware. If it is `autoscaled`, its work is admitted on quota alone and gets no nodes."""

    name: Text
    node_labels: Labels = {}
    node_taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology: Text | None = None
    autoscaled: bool = False


class FlavorDeleted(Event, frozen=True, kw_only=True, tag="flavor.deleted"):
    """ClusterQueues that list the flavor stop admitting."""

    name: Text


class TopologySet(Event, frozen=True, kw_only=True, tag="topology.set"):
    """The node labels that say how close nodes are, widest first."""

    name: Text
    levels: Annotated[tuple[Text, ...], Meta(min_length=1, max_length=MAX_LEVELS)]


class TopologyDeleted(Event, frozen=True, kw_only=True, tag="topology.deleted"):
    """ClusterQueues that use it stop admitting."""

    name: Text


class AdmissionCheckSet(Event, frozen=True, kw_only=True, tag="admission_check.set"):
    """Something outside that must agree before work starts. No answer within `timeout_s` counts as `retry`."""

    name: Text
    timeout_s: PositiveSeconds = 1800


class AdmissionCheckDeleted(Event, frozen=True, kw_only=True, tag="admission_check.deleted"):
    """ClusterQueues that list it stop admitting."""

    name: Text


class QueueSet(Event, frozen=True, kw_only=True):
    """The fields that cohorts and ClusterQueues share."""

    name: QueueName
    quotas: tuple[FlavorQuota, ...] | None = None
    guaranteed: Resources | None = None
    max: Resources | None = None
    max_workloads: Count | None = None
    weight: Quantity = Quantity(1)
    submit_acl: Acl | None = None
    admin_acl: Acl | None = None
    default_runtime_s: PositiveSeconds | None = None
    max_runtime_s: PositiveSeconds | None = None
    max_priority: Priority | None = None
    max_waiting: Count | None = None
    min_runtime_s: Seconds | None = None


class CohortSet(QueueSet, frozen=True, kw_only=True, tag="cohort.set"):
    """A parent of queues, which lend each other quota. Work below a `preemption_fence` evicts nothing outside it."""

    parent: QueueName | None = None
    child_template: ChildTemplate | None = None
    preemption_fence: bool = False


class CohortDeleted(Event, frozen=True, kw_only=True, tag="cohort.deleted"):
    """A cohort that others still name remains, as a bare root."""

    name: QueueName


class ClusterQueueSet(QueueSet, frozen=True, kw_only=True, tag="cluster_queue.set"):
    """A line of workloads and its quota. Without `quotas` there is no quota check."""

    cohort: QueueName | None = None
    strategy: Literal["BestEffortFIFO", "StrictFIFO", "Backfill"] = "BestEffortFIFO"
    preemption: Preemption = Preemption()
    when_can_borrow: FlavorSearch = "MayStopSearch"
    when_can_preempt: FlavorSearch = "TryNextFlavor"
    namespace_selector: LabelSelector | None = None
    stop_policy: StopPolicy = "None"
    order_by_usage: Literal["user", "account", "local_queue"] | None = None
    preference: Literal["BorrowingOverPreemption", "PreemptionOverBorrowing"] | None = None
    admission_checks: tuple[CheckUse, ...] = ()


class ClusterQueueDeleted(Event, frozen=True, kw_only=True, tag="cluster_queue.deleted"):
    """It admits and lends nothing more, and goes when its running work has ended."""

    name: QueueName


class LocalQueueSet(Event, frozen=True, kw_only=True, tag="local_queue.set"):
    """A namespace's way into a ClusterQueue."""

    namespace: Name = "default"
    name: QueueName
    cluster_queue: QueueName
    stop_policy: StopPolicy = "None"


class LocalQueueDeleted(Event, frozen=True, kw_only=True, tag="local_queue.deleted"):
    """Its waiting work waits for it to come back; its running work stays."""

    namespace: Name = "default"
    name: QueueName


class NamespaceSet(Event, frozen=True, kw_only=True, tag="namespace.set"):
    """Labels for `namespace_selector` to match."""

    name: Name
    labels: Labels = {}


class NamespaceDeleted(Event, frozen=True, kw_only=True, tag="namespace.deleted"):
    """Drops the namespace's labels. Its workloads and LocalQueues stay."""

    name: Name


class PriorityClassSet(Event, frozen=True, kw_only=True, tag="priority_class.set"):
    """A named priority. Workloads take its value when they are submitted."""

    name: Text
    value: Priority


class PriorityClassDeleted(Event, frozen=True, kw_only=True, tag="priority_class.deleted"):
    """Workloads that took its value keep it."""

    name: Text


class LimitsSet(Event, frozen=True, kw_only=True, tag="limits.set"):
    """Replaces the user and group limits of one cohort or one ClusterQueue."""

    cohort: QueueName | None = None
    cluster_queue: QueueName | None = None
    limits: tuple[Limit, ...]


class LimitsDeleted(Event, frozen=True, kw_only=True, tag="limits.deleted"):
    """The same as setting an empty list."""

    cohort: QueueName | None = None
    cluster_queue: QueueName | None = None


class PlacementSet(Event, frozen=True, kw_only=True, tag="placement.set"):
    """Replaces the placement rules. An empty list turns placement off."""

    rules: tuple[PlacementRule, ...]


class PlacementDeleted(Event, frozen=True, kw_only=True, tag="placement.deleted"):
    """Turns placement off."""


class NodeSet(Event, frozen=True, kw_only=True, tag="node.set"):
    """A machine. `occupied` is what others use there."""

    name: Text
    capacity: Resources = {}
    occupied: Resources = {}
    labels: Labels = {}
    taints: tuple[Taint, ...] = ()
    schedulable: bool = True


class NodeDeleted(Event, frozen=True, kw_only=True, tag="node.deleted"):
    """Evicts every workload with a pod there, whole."""

    name: Text


class NodeCordoned(Event, frozen=True, kw_only=True, tag="node.cordoned"):
    """An operator's mark that keeps new pods off. `node.set` does not clear it."""

    name: Text


class NodeUncordoned(Event, frozen=True, kw_only=True, tag="node.uncordoned"):
    """Clears the mark of `node.cordoned`."""

    name: Text


class BudgetSet(Event, frozen=True, kw_only=True, tag="budget.set"):
    """Resource-hours for one ClusterQueue, cohort, user or account, in each `period` or once.

    Setting it again keeps what has been spent, unless `spent` gives other hours in place of that.
    """

    name: Text
    cluster_queue: QueueName | None = None
    cohort: QueueName | None = None
    user: Text | None = None
    account: Text | None = None
    hours: Resources
    period: Period | None = None
    utc_offset_s: Annotated[int, Meta(ge=-86_399, le=86_399)] = 0
    when_spent: Literal["Hold", "Drain"] = "Hold"
    spent: Resources | None = None


class BudgetDeleted(Event, frozen=True, kw_only=True, tag="budget.deleted"):
    """What it has spent is forgotten."""

    name: Text


class WindowSet(Event, frozen=True, kw_only=True, tag="window.set"):
    """Keeps nodes for some users and groups for a time, or with none for maintenance. It goes when it is over."""

    name: Text
    start: str = field(name="from")
    until: str
    nodes: tuple[Text, ...] = ()
    node_selector: Labels | None = None
    users: tuple[Text, ...] = ()
    groups: tuple[Text, ...] = ()
    notice_s: Seconds = 86_400
    reason: Text | None = None


class WindowDeleted(Event, frozen=True, kw_only=True, tag="window.deleted"):
    """Its nodes take any work again."""

    name: Text


@final
class ClockTicked(Event, frozen=True, kw_only=True, tag="clock.ticked"):
    """Timers fire on this event and on no other. After an outage, `late_from` is the first seq decided late."""

    late_from: Ordinal | None = None


class WorkloadEvent(Event, frozen=True, kw_only=True):
    """The fields that name a workload."""

    namespace: Name = "default"
    name: Name


class WorkloadArrival(WorkloadEvent, frozen=True, kw_only=True):
    """The fields that submitted and adopted work share. `eviction_grace_s` asks for more time to stop."""

    queue: Annotated[str, Meta(max_length=4096)] | None = None
    user: Annotated[str, Meta(max_length=1024)] | None = None
    groups: tuple[Text, ...] = ()
    account: Text | None = None
    tags: Labels = {}
    application: Text | None = None
    priority: Priority = 0
    priority_class: Text | None = None
    max_runtime_s: PositiveSeconds | None = None
    max_attempts: Ordinal = 5
    eviction_grace_s: Seconds | None = None
    executor: Text | None = None
    payload: Raw = NO_PAYLOAD


@final
class WorkloadSubmitted(WorkloadArrival, frozen=True, kw_only=True, tag="workload.submitted"):
    """New work. `payload` is any JSON for the `executor`; the ledger keeps it, so it must hold no secret."""

    pod_sets: Annotated[tuple[PodSet, ...], Meta(min_length=1)]
    after: tuple[Dependency, ...] = ()


@final
class WorkloadAdopted(WorkloadArrival, frozen=True, kw_only=True, tag="workload.adopted"):
    """Work that runs already. It is charged like any other, whatever the limits say."""

    cluster_queue: QueueName
    pod_sets: Annotated[tuple[RunningPodSet, ...], Meta(min_length=1)]


class WorkloadReport(WorkloadEvent, frozen=True, kw_only=True):
    """An event about a live workload. It is rejected if the `uid` or `attempt` that it gives is stale."""

    uid: Ordinal | None = None
    attempt: Ordinal | None = None


class WorkloadUpdated(WorkloadReport, frozen=True, kw_only=True, tag="workload.updated"):
    """Changes the fields that it gives. `queue` and `pod_sets` can change only while the workload waits."""

    priority: Priority | None = None
    max_runtime_s: PositiveSeconds | None = None
    active: bool | None = None
    queue: QueueName | None = None
    pod_sets: Annotated[tuple[PodSet, ...], Meta(min_length=1)] | None = None


class WorkloadCancelled(WorkloadReport, frozen=True, kw_only=True, tag="workload.cancelled"):
    """A request to stop it for good."""


class WorkloadStarted(WorkloadReport, frozen=True, kw_only=True, tag="workload.started"):
    """The executor confirms an admission."""


class WorkloadResized(WorkloadReport, frozen=True, kw_only=True, tag="workload.resized"):
    """Some pods are done. Pod sets that are not listed stay as they are."""

    pod_sets: Annotated[tuple[RemainingPods, ...], Meta(min_length=1)]


class WorkloadReleased(WorkloadReport, frozen=True, kw_only=True, tag="workload.released"):
    """The executor confirms that an evicted attempt has stopped."""


class WorkloadLost(WorkloadReport, frozen=True, kw_only=True, tag="workload.lost"):
    """The attempt died through no fault of its own. It waits again after a back-off, off the `avoid_nodes`."""

    reason: str | None = None
    avoid_nodes: tuple[Text, ...] = ()


class WorkloadDisplaced(WorkloadReport, frozen=True, kw_only=True, tag="workload.displaced"):
    """The attempt's pods on these nodes need another place. It is `moved`, or else evicted with no back-off."""

    nodes: Annotated[tuple[Text, ...], Meta(min_length=1)]


class WorkloadChecked(WorkloadReport, frozen=True, kw_only=True, tag="workload.checked"):
    """The answer to an admission check. With `ready`, its admission passes on `node_selector` and `tolerations`.

    With `retry`, `back_off_s` takes the place of the pool's own back-off.
    """

    check: Text
    state: Literal["ready", "retry", "rejected"]
    message: Annotated[str, Meta(max_length=4096)] | None = None
    node_selector: Labels = {}
    tolerations: tuple[Toleration, ...] = ()
    back_off_s: PositiveSeconds | None = None


class WorkloadFinished(WorkloadReport, frozen=True, kw_only=True, tag="workload.finished"):
    """It has stopped, or will never run. `reason` is for people, and is passed on in `ended`."""

    outcome: Outcome = "succeeded"
    reason: str | None = None


ConfigEvent = (
    PoolSet
    | PoolDeleted
    | FlavorSet
    | FlavorDeleted
    | TopologySet
    | TopologyDeleted
    | AdmissionCheckSet
    | AdmissionCheckDeleted
    | CohortSet
    | CohortDeleted
    | ClusterQueueSet
    | ClusterQueueDeleted
    | LocalQueueSet
    | LocalQueueDeleted
    | NamespaceSet
    | NamespaceDeleted
    | PriorityClassSet
    | PriorityClassDeleted
    | LimitsSet
    | LimitsDeleted
    | PlacementSet
    | PlacementDeleted
    | NodeSet
    | NodeDeleted
    | NodeCordoned
    | NodeUncordoned
    | BudgetSet
    | BudgetDeleted
    | WindowSet
    | WindowDeleted
)
SingleEvent = (
    ConfigEvent
    | PoolUpgraded
    | LedgerRedacted
    | ClockTicked
    | WorkloadSubmitted
    | WorkloadAdopted
    | WorkloadUpdated
    | WorkloadCancelled
    | WorkloadStarted
    | WorkloadResized
    | WorkloadReleased
    | WorkloadLost
    | WorkloadDisplaced
    | WorkloadChecked
    | WorkloadFinished
)


@final
class Batch(Event, frozen=True, kw_only=True, tag="batch"):
    """Events applied all or none, followed by one scheduling pass. They carry no `pool` or `time`."""

    events: tuple[SingleEvent, ...]


AnyEvent = SingleEvent | Batch


def type_of(event: Event) -> str:
    """The event's `type` on the wire."""
    return str(event.__struct_config__.tag)


def events_in(event: AnyEvent) -> tuple[SingleEvent, ...]:
    """Those of a batch, or else itself."""
    return event.events if type(event) is Batch else (event,)
