"""Everything that an event can cause. Readers skip the decisions and fields that they do not know."""

from typing import Literal, final

from msgspec import Raw, Struct, field

from fairlog_schemas.events import NO_PAYLOAD
from fairlog_schemas.parts import ChildTemplate, Labels, Outcome, Toleration
from fairlog_schemas.quantity import Resources

NO_FLAVOR = ""
QueueKind = Literal["cohort", "cluster_queue"]


class Assignment(Struct, frozen=True, omit_defaults=True):
    """Where a pod set goes: its flavor per resource and its pods per node, where the pool has them.

    Under a topology the nodes are in domain order. `count` is given for a pod set with `min_count`. Admission checks
    may ask that `node_selector` and `tolerations` be added to its pods.
    """

    name: str
    flavors: dict[str, str] = {}
    nodes: dict[str, int] = {}
    count: int | None = None
    node_selector: Labels = {}
    tolerations: tuple[Toleration, ...] = ()


class Span(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What an attempt held for a time, per flavor. The flavor is "" in a queue without quotas."""

    start: str = field(name="from")
    end: str = field(name="to")
    group: str | None = None
    resources: dict[str, Resources]


class Decision(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="type"):
    """The base of all decisions."""


class WorkloadDecision(Decision, frozen=True, kw_only=True):
    """`workload` is `namespace/name`. No other workload of the pool ever has the same `uid`."""

    workload: str
    uid: int


class Placed(WorkloadDecision, frozen=True, kw_only=True, tag="placed"):
    """A placement rule chose its ClusterQueue. Without one, the workload follows its LocalQueue.

    The `rule` is `adopted` for adopted work that names no LocalQueue, and so returns to the ClusterQueue it runs in.
    """

    rule: str
    cluster_queue: str | None = None


class Queued(WorkloadDecision, frozen=True, kw_only=True, tag="queued"):
    """It joined that ClusterQueue's line."""

    cluster_queue: str


class Unqueued(WorkloadDecision, frozen=True, kw_only=True, tag="unqueued"):
    """It left its line, as its way there is closed. `reason` is the code that `explain` gives. Rules 1 omit this."""

    reason: str


class TimeLimited(WorkloadDecision, frozen=True, kw_only=True, tag="time_limited"):
    """It gave no time limit, and takes this one from its queue."""

    max_runtime_s: int


class Admitted(WorkloadDecision, frozen=True, kw_only=True, tag="admitted"):
    """The executor may start this attempt. `adopted` marks one that runs already."""

    attempt: int
    cluster_queue: str
    group: str | None = None
    executor: str | None = None
    payload: Raw = NO_PAYLOAD
    pod_sets: tuple[Assignment, ...]
    adopted: bool = False


class QuotaReserved(WorkloadDecision, frozen=True, kw_only=True, tag="quota_reserved"):
    """It leaves its line, and this room is kept for it, unbilled, until all of `checks` are ready."""

    cluster_queue: str
    group: str | None = None
    checks: tuple[str, ...]
    pod_sets: tuple[Assignment, ...]


class QuotaReleased(WorkloadDecision, frozen=True, kw_only=True, tag="quota_released"):
    """Its checks need no answer any more, and the room is free.

    `reason` is `retry`, `timeout` or `rejected`, each with the `check`; `preempted`, with `by`; or `changed`, if the
    workload or the configuration has. Its next try takes the `failed_flavors` last.
    """

    reason: str
    check: str | None = None
    message: str | None = None
    by: str | None = None
    failed_flavors: tuple[str, ...] = ()
    not_before: str | None = None
    cooldown_until: str | None = None


class Moved(WorkloadDecision, frozen=True, kw_only=True, tag="moved"):
    """The attempt goes on, with its displaced pods on other nodes. `pod_sets` says where all its pods are now."""

    attempt: int
    executor: str | None = None
    pod_sets: tuple[Assignment, ...]


@final
class Evicted(WorkloadDecision, frozen=True, kw_only=True, tag="evicted"):
    """The executor must stop this attempt.

    `reason` is `preempted`, `drained`, `node_deleted`, `suspended`, `cancelled`, `time_limit`, `start_timeout`,
    `lost`, `displaced`, `budget` or `window`. A preemption names the preemptor in `by`, and the `rule` that allowed
    it: `within_queue`, `reclaim`, `borrow` or `fair_sharing`. Work that is preempted too often preempts nobody before
    `cooldown_until`.
    """

    attempt: int
    reason: str
    by: str | None = None
    rule: str | None = None
    executor: str | None = None
    cooldown_until: str | None = None


class Released(WorkloadDecision, frozen=True, kw_only=True, tag="released"):
    """The attempt holds nothing any more. This ends every attempt, and is enough to bill it.

    `reason` is that of its eviction, or `finished`. `started` is when the executor confirmed it, if it did.
    `account` is the one that it is billed to; rules 1 omit it.
    """

    attempt: int
    reason: str
    user: str | None = None
    account: str | None = None
    cluster_queue: str
    started: str | None = None
    not_before: str | None = None
    spans: tuple[Span, ...]


class Ended(WorkloadDecision, frozen=True, kw_only=True, tag="ended"):
    """It is gone and its name is free.

    `reason` is its executor's, `time_limit`, `max_attempts`, `dependency` or `admission_check`.
    """

    outcome: Outcome
    reason: str | None = None


class Reserved(WorkloadDecision, frozen=True, kw_only=True, tag="reserved"):
    """These nodes, and the quota of `pod_sets`, are kept for a workload that has waited long."""

    cluster_queue: str
    nodes: tuple[str, ...]
    pod_sets: tuple[Assignment, ...]


class Unreserved(WorkloadDecision, frozen=True, kw_only=True, tag="unreserved"):
    """The reservation is over."""

    nodes: tuple[str, ...]


class Held(WorkloadDecision, frozen=True, kw_only=True, tag="held"):
    """This room is kept for a preemptor until its victims are released."""

    cluster_queue: str
    group: str | None = None
    pod_sets: tuple[Assignment, ...]


class Unheld(WorkloadDecision, frozen=True, kw_only=True, tag="unheld"):
    """The room is no longer kept."""

    pod_sets: tuple[Assignment, ...]


class Unlinked(WorkloadDecision, frozen=True, kw_only=True, tag="unlinked"):
    """The attempt is no longer charged to the group."""

    group: str


class QueueCreated(Decision, frozen=True, kw_only=True, tag="queue_created"):
    """A placement rule made this queue, with the settings in `template`."""

    name: str
    kind: QueueKind
    parent: str | None = None
    template: ChildTemplate | None = None


class QueueRemoved(Decision, frozen=True, kw_only=True, tag="queue_removed"):
    """A queue that a placement rule made has been empty for a minute, and is gone."""

    name: str
    kind: QueueKind


class WindowRemoved(Decision, frozen=True, kw_only=True, tag="window_removed"):
    """The window is over, and is gone."""

    name: str


@final
class Rejected(Decision, frozen=True, kw_only=True, tag="rejected"):
    """The event changed nothing. `reason` is a stable code; `message` names the field and the cure."""

    reason: str
    message: str


class Duplicate(Decision, frozen=True, kw_only=True, tag="duplicate"):
    """The event repeats the `id` of the entry at seq `of`, and changed nothing."""

    of: int


class PassFailed(Decision, frozen=True, kw_only=True, tag="pass_failed"):
    """The event was applied, but a bug stopped the scheduling after it."""


AnyDecision = (
    Placed
    | Queued
    | Unqueued
    | TimeLimited
    | Admitted
    | QuotaReserved
    | QuotaReleased
    | Moved
    | Evicted
    | Released
    | Ended
    | Reserved
    | Unreserved
    | Held
    | Unheld
    | Unlinked
    | QueueCreated
    | QueueRemoved
    | WindowRemoved
    | Rejected
    | Duplicate
    | PassFailed
)
