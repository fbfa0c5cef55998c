"""The layout of a snapshot. It is never compiled, as msgspec reads these annotations."""

from msgspec import Raw, Struct

from fairlog.engine.model.lifecycle import Phase
from fairlog.engine.model.tree import QueueId
from fairlog_schemas.decisions import Assignment, Evicted, Span
from fairlog_schemas.events import ClusterQueueSet, ConfigEvent, WorkloadArrival
from fairlog_schemas.parts import Outcome, Toleration


class SavedChecks(Struct, array_like=True):
    """The fields of `Checking` that are its own."""

    order: int
    since_ms: int
    late: bool
    checks: tuple[str, ...]
    awaited: dict[str, int]
    node_selector: dict[str, str]
    tolerations: tuple[Toleration, ...]


class SavedClaim(Struct, array_like=True):
    kind: str
    cluster_queue: str
    group: str | None
    assignments: tuple[Assignment, ...]
    account: str | None
    levels: tuple[tuple[str, ...], ...] | None  # of an attempt whose queue has moved since
    checks: SavedChecks | None


class Progress(Struct, array_like=True):
    """The fields of `Attempt` that are its own."""

    order: int
    admitted_seq: int
    admitted_ms: int
    late: bool
    started_ms: int | None
    span_start_ms: int
    spans: tuple[Span, ...]
    eviction: Evicted | None
    evicted_seq: int
    grace_end_ms: int
    start_id: str | None = None
    is_adopted: bool = False


class Status(Struct, omit_defaults=True):
    """The fields of `Workload` that change after its arrival."""

    phase: Phase = Phase.WAITING
    active: bool = True
    outcome: Outcome | None = None
    placed_in: str | None = None
    attempts: int = 0
    failures: int = 0
    check_failures: int = 0
    failed_flavors: tuple[str, ...] = ()
    not_before_ms: int | None = None
    preempted_ms: tuple[int, ...] = ()
    cooldown_end_ms: int | None = None
    last_eviction: tuple[int, Evicted] | None = None
    suspended_by: str | None = None
    has_default_runtime: bool = False
    after: dict[int, bool] | None = None


class SavedWorkload(Struct, array_like=True):
    uid: int
    submitted_ms: int
    shape: int
    arrival: WorkloadArrival
    status: Status
    queued_in: str | None
    avoid_nodes: list[str]
    claim: SavedClaim | None
    progress: Progress | None


class Counters(Struct):
    """The fields of `State` that are plain values."""

    seq: int
    time_ms: int
    tick_ms: int | None
    ticks: int
    idle_ticks: int
    late_from: int | None
    last_uid: int
    admissions: int


class SavedBudget(Struct):
    """The fields of `Budget` that neither its settings nor its claims give."""

    since_ms: int
    period_end_ms: int | None
    settled: dict[str, int]
    carried: dict[str, int]
    carried_from_ms: int


class SavedUsage(Struct):
    as_of_ms: int
    scale: int
    sums: list[tuple[tuple[str, ...], dict[str, int]]]


class Versioned(Struct):
    version: int


class Snapshot(Versioned):
    pool: str
    head: str
    rules: int
    counters: Counters
    ids: list[tuple[str, int]]
    config: list[ConfigEvent]
    draining: list[ClusterQueueSet]
    created: list[tuple[QueueId, int | None]]
    shapes: list[Raw]
    workloads: list[SavedWorkload]
    outcomes: dict[str, Outcome]
    budgets: dict[str, SavedBudget]
    open_windows: list[str]
    recent_usage: SavedUsage | None
    setters: list[tuple[tuple[str, str, str, str], tuple[str, int, int]]] = []
