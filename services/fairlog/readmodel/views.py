"""The things that can be looked at. These structs are also the JSON that `fairlog get -o json` prints."""

from typing import Literal

from msgspec import Raw, Struct, field

from fairlog_schemas.decisions import Assignment, QueueKind
from fairlog_schemas.events import NO_PAYLOAD, BudgetSet, ConfigEvent
from fairlog_schemas.parts import Labels, PodSet, Taint
from fairlog_schemas.quantity import Quantity, Resources

WorkloadState = Literal["running", "admitted", "evicting", "waiting", "suspended", "failed", "cancelled", "succeeded"]


class Counts(Struct, frozen=True):
    """Workloads. `inadmissible` is the part of `waiting` that is parked until something changes."""

    waiting: int
    inadmissible: int
    admitted: int
    evicting: int


class PoolView(Struct, frozen=True, kw_only=True):
    """A pool as of the entry `seq`, whose hash is `head`."""

    name: str
    seq: int
    time: str
    head: str
    cluster_queues: int
    nodes: int
    workloads: dict[WorkloadState, int]
    rules: int = 1  # a projector that leaves it out knows no others


class WorkloadView(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A live workload, or one that ended lately.

    A waiting one has a `place` in its ClusterQueue's line, from 1, or else `waits_for` says what keeps it out.
    `awaited_checks` are the admission checks that have yet to be ready, each with the time that it is due.
    `suspended_by` names whoever suspended it, unless that was its own user.
    """

    namespace: str
    name: str
    uid: int
    state: WorkloadState
    queue: str | None = None
    cluster_queue: str | None = None
    place: int | None = None
    waits_for: str | None = None
    awaited_checks: dict[str, str] = {}
    reason: str | None = None
    priority: int
    user: str | None = None
    groups: tuple[str, ...] = ()
    charged_group: str | None = None
    account: str | None = None
    suspended_by: str | None = None
    application: str | None = None
    tags: Labels = {}
    attempt: int
    submitted: str
    admitted: str | None = None
    started: str | None = None
    ended: str | None = None
    max_runtime_s: int | None = None
    requests: Resources
    pod_sets: tuple[PodSet, ...]
    assignments: tuple[Assignment, ...] = ()
    executor: str | None = None
    payload: Raw = NO_PAYLOAD


class QuotaView(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One resource of one flavor. The flavor is "" where there are no quotas, and `nominal` is then `guaranteed`.

    `lent` is the part of `unused` that other queues are using.
    """

    flavor: str
    resource: str
    nominal: Quantity
    used: Quantity
    borrowed: Quantity
    unused: Quantity
    lent: Quantity
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None


class QueueView(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A cohort or a ClusterQueue. A cohort's numbers include all below it. `inactive` says why it admits nothing."""

    kind: QueueKind
    name: str
    parent: str | None = None
    strategy: str | None = None
    inactive: str | None = None
    created_by_rule: bool = False
    workloads: Counts
    quotas: tuple[QuotaView, ...]
    max: Resources | None = None
    max_workloads: int | None = None
    weight: Quantity
    share: str | None = None


class LocalQueueView(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind", tag="local_queue"):
    """A namespace's way into a ClusterQueue. `inactive` says why its work is in no line."""

    namespace: str
    name: str
    cluster_queue: str
    inactive: str | None = None
    workloads: Counts


class NodeView(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`held` is kept for a preemptor, and then overlaps `preempting`, or for admission checks.

    `free` is what new work could have.
    """

    name: str
    schedulable: bool
    cordoned: bool
    capacity: Resources
    occupied: Resources
    allocating: Resources
    allocated: Resources
    preempting: Resources
    held: Resources
    free: Resources
    workloads: int
    reserved_for: str | None = None
    labels: Labels = {}
    taints: tuple[Taint, ...] = ()


class UsageView(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a user or group holds in and below one queue. Headroom is the least that is left from here upward."""

    kind: QueueKind
    queue: str
    used: Resources
    running: int
    max_resources: Resources = {}
    max_workloads: int | None = None
    headroom: Resources = {}
    headroom_workloads: int | None = None
    children: "tuple[UsageView, ...]" = ()


class TrackerView(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A user or a group that holds something. For a group, `users` counts each user's running workloads."""

    name: str
    queues: tuple[UsageView, ...]
    users: dict[str, int] = {}


class ReservationView(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Room kept for a waiting workload: `reserved` as it has waited long, `held` as it preempts, or for `checking`."""

    workload: str
    kind: Literal["reserved", "held", "checking"]
    cluster_queue: str
    user: str | None = None
    requests: Resources
    nodes: tuple[str, ...]


class DomainView(Struct, frozen=True, kw_only=True):
    """The nodes that agree on a level's label and on all wider ones. `domain` is those values, widest first.

    `closed` counts the nodes that are cordoned, unschedulable or reserved. They add nothing to `free`.
    """

    topology: str
    level: str
    domain: tuple[str, ...]
    nodes: int
    closed: int
    capacity: Resources
    free: Resources


class AwaitingView(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A workload whose room is kept `since` then. `due` has each check that is not ready, and its timeout's end."""

    workload: str
    uid: int
    cluster_queue: str
    user: str | None = None
    requests: Resources
    pod_sets: tuple[PodSet, ...]
    assignments: tuple[Assignment, ...]
    since: str
    due: dict[str, str]


class CheckView(Struct, frozen=True, kw_only=True):
    """An admission check, and the work that awaits its answer, longest first."""

    name: str
    timeout_s: int
    awaiting: tuple[AwaitingView, ...] = ()


class WindowView(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`nodes` are those that it covers now. With no `users` or `groups` it is for maintenance."""

    name: str
    start: str = field(name="from")
    until: str
    is_open: bool
    nodes: tuple[str, ...]
    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    reason: str | None = None


class BudgetView(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One resource of one budget, in hours. It `runs_out` then if as much goes on being held as is now."""

    name: str
    covers: str
    resource: str
    hours: Quantity
    spent: Quantity
    committed: Quantity
    left: Quantity
    runs_out: str | None = None
    period: str | None = None
    renews: str | None = None
    when_spent: str


class ShareView(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Recent usage of a queue `within` its cohort, or of a user, account or LocalQueue `within` a ClusterQueue.

    A `usage` of 1 is all of one resource of the tree, held for ever. `place` counts from the least usage over `weight`.
    """

    kind: str
    name: str
    within: str
    hours: dict[str, float]
    usage: float
    weight: float
    place: int = 0


class Line(Struct, frozen=True, array_like=True):
    """An amount that changes evenly with time, in thousandths times milliseconds."""

    at_zero: int
    slope: int


class StoredBudget(Struct, frozen=True):
    """What is spent and committed of each resource. `Reader.budgets` reads these lines at a time."""

    spec: BudgetSet
    period_end_ms: int | None
    lines: dict[str, tuple[Line, Line]]


class StoredShare(Struct, frozen=True):
    """A share as it would count at `time_ms`. `Reader.shares` lets it decay from there."""

    share: ShareView
    time_ms: int
    half_life_ms: int


class ConfigView(Struct, frozen=True):
    """One piece of configuration, as the event that would make it."""

    event: ConfigEvent
