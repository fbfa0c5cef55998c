"""The answers. These structs are also the JSON that `fairlog explain -o json` prints."""

from typing import Literal

from msgspec import Struct

from fairlog_schemas.decisions import AnyDecision, Assignment, QueueKind, Rejected
from fairlog_schemas.events import Batch
from fairlog_schemas.quantity import Quantity, Resources

Outlook = Literal["not_yet", "never"]


class Result(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The base of all answers."""


class Holder(Result, frozen=True, kw_only=True):
    """A workload that has some of what is short.

    `state` is `admitted`, `running`, `evicting`, `held`, `reserved` or `checking`.
    """

    workload: str
    user: str | None = None
    cluster_queue: str
    state: str
    holds: Resources
    until: str | None = None


class Setter(Result, frozen=True, kw_only=True):
    """The entry that last changed a limit or a cap."""

    actor: str | None = None
    time: str
    seq: int


class Reason(Result, frozen=True, kw_only=True):
    """One check that fails. `code` is stable, and `message` says all of it but who holds what.

    A `permanent` one does not pass with time or as other work ends. Without a `resource`, the numbers count workloads,
    or pods where the code is `nodes` or `topology`. Those of a `budget` are hours. `workloads` and `holders` list the
    first few of `count`.
    """

    code: str
    message: str
    permanent: bool = False
    queue_kind: QueueKind | None = None
    queue: str | None = None
    user: str | None = None
    group: str | None = None
    budget: str | None = None
    pod_set: str | None = None
    flavor: str | None = None
    level: str | None = None
    domain: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    resource: str | None = None
    need: Quantity | None = None
    free: Quantity | None = None
    limit: Quantity | None = None
    held_by_queue: dict[str, Quantity] = {}
    nodes: dict[str, int] = {}
    until: str | None = None
    count: int | None = None
    workloads: tuple[str, ...] = ()
    holders: tuple[Holder, ...] = ()
    setter: Setter | None = None


class Remedy(Result, frozen=True, kw_only=True):
    """A change that started the workload on a copy of the pool.

    It starts once those that it `evicts` have stopped, and any admission checks are ready.
    """

    summary: str
    steps: tuple[str, ...]
    event: Batch
    evicts: tuple[str, ...] = ()
    also_starts: tuple[str, ...] = ()


class Eviction(Result, frozen=True, kw_only=True):
    """`reason`, `by` and `rule` are those of the `evicted` decision."""

    message: str
    time: str
    attempt: int
    reason: str
    by: str | None = None
    rule: str | None = None


class Spell(Result, frozen=True, kw_only=True):
    """A stretch of a workload's life. While it waits, `code` and `message` are its first reason's as that began."""

    start: str
    seq: int
    duration_ms: int
    state: str
    code: str
    message: str


class Explanation(Result, frozen=True, kw_only=True):
    """One workload as of the entry `seq`. `summary` is one line, and `remedies` has the smallest first."""

    pool: str
    seq: int
    time: str
    workload: str
    uid: int | None = None
    state: str
    summary: str
    cluster_queue: str | None = None
    submitted: str | None = None
    requests: Resources = {}
    place: int | None = None
    outlook: Outlook | None = None
    reasons: tuple[Reason, ...] = ()
    estimated_start: str | None = None
    remedies: tuple[Remedy, ...] = ()
    assignments: tuple[Assignment, ...] = ()
    evictions: tuple[Eviction, ...] = ()
    timeline: tuple[Spell, ...] = ()


class Effect(Result, frozen=True, kw_only=True):
    """What would become of one workload.

    `outcome` is `admitted`, `evicted`, `reserved`, `held` (until its victims stop), `checking`, `moved`, `waiting` or
    `ended`.
    """

    workload: str
    outcome: str
    message: str
    estimated_start: str | None = None


class Verdict(Result, frozen=True, kw_only=True):
    """What one event would cause."""

    rejection: Rejected | None = None
    decisions: tuple[AnyDecision, ...]


class DryRun(Result, frozen=True, kw_only=True):
    """What events would do after the entry `seq`: a verdict for each, and the effects of all of them together."""

    pool: str
    seq: int
    summary: str
    effects: tuple[Effect, ...]
    verdicts: tuple[Verdict, ...]
