"""Workloads, and the claims that they have on quota and nodes."""

from __future__ import annotations

from sys import intern
from typing import Final

from fairlog.engine.model.allowances import EVERYONE
from fairlog.engine.model.lifecycle import Phase
from fairlog.engine.model.routes import Route
from fairlog.engine.model.shapes import Amounts, Charges, Shape
from fairlog.engine.model.tallies import Application
from fairlog.engine.model.tree import Queue
from fairlog_schemas.decisions import Assignment, Evicted, Span
from fairlog_schemas.events import NO_PAYLOAD, PoolSet, WorkloadArrival
from fairlog_schemas.parts import Outcome, Toleration

Rank = tuple[int, int]  # lower goes first

RUNNING: Final = "running"
EVICTING: Final = "evicting"
HELD: Final = "held"
RESERVED: Final = "reserved"
CHECKING: Final = "checking"
REMEMBERED_PREEMPTIONS: Final = 5
_LONGEST_OWN_GRACE_S: Final = 3600  # unless the pool says otherwise
_NOT_ADMITTED: Final = 1 << 60
_NO_TAGS: Final[dict[str, str]] = {}
_NO_NODES: Final[frozenset[str]] = frozenset()


def billed_account(named: str | None, charged_group: str | None, groups: tuple[str, ...]) -> str | None:
    if named is not None:
        return named
    if charged_group is not None and charged_group != EVERYONE:
        return charged_group
    return groups[0] if groups else None


def grace_s(settings: PoolSet, asked_s: int | None) -> int:
    """How long an evicted attempt keeps its room. What a workload asks for can only lengthen the pool's grace."""
    longest_s = _LONGEST_OWN_GRACE_S if settings.max_eviction_grace_s is None else settings.max_eviction_grace_s
    return max(settings.eviction_grace_s, min(asked_s or 0, longest_s))


class Workload:
    """One live workload. `user` is "" for work without one."""

    __slots__ = (
        "account",
        "active",
        "after",
        "application",
        "attempt",
        "attempts",
        "avoid_nodes",
        "check_failures",
        "claim",
        "cooldown_end_ms",
        "eviction_grace_s",
        "executor",
        "failed_flavors",
        "failures",
        "groups",
        "has_default_runtime",
        "key",
        "last_eviction",
        "max_attempts",
        "max_runtime_s",
        "namespace",
        "not_before_ms",
        "outcome",
        "payload",
        "phase",
        "placed_in",
        "preempted_ms",
        "priority",
        "queue",
        "queued_in",
        "route",
        "shape",
        "submitted_ms",
        "suspended_by",
        "tags",
        "uid",
        "user",
    )  # fmt: skip

    def __init__(self, event: WorkloadArrival, shape: Shape, uid: int, priority: int, submitted_ms: int) -> None:
        self.uid = uid
        self.namespace = intern(event.namespace)
        self.key = f"{self.namespace}/{event.name}"
        self.queue = intern(event.queue or "")
        self.user = intern(event.user or "")
        self.groups = event.groups
        self.account = event.account
        self.tags = event.tags or _NO_TAGS
        self.application = event.application
        self.priority = priority
        self.max_runtime_s = event.max_runtime_s
        self.max_attempts = event.max_attempts
        self.eviction_grace_s = event.eviction_grace_s
        self.executor = event.executor
        self.payload = event.payload.copy() if len(event.payload) else NO_PAYLOAD
        self.shape = shape  # that of its attempt or its claim, if it has one
        self.submitted_ms = submitted_ms

        self.phase = Phase.WAITING
        self.active = True
        self.suspended_by: str | None = None  # if that was not its own user
        self.has_default_runtime = False  # `max_runtime_s` is its queue's choice
        self.after: dict[int, bool] | None = None  # the uids that must end first, and whether each must succeed
        self.outcome: Outcome | None = None  # set once it is to end
        self.placed_in: str | None = None  # its ClusterQueue, if it follows no LocalQueue
        self.attempts = 0
        self.failures = 0  # attempts that were lost or never started
        self.check_failures = 0  # admission checks that said to retry, or nothing
        self.failed_flavors: tuple[str, ...] = ()  # by those, the latest last
        self.not_before_ms: int | None = None
        self.avoid_nodes: frozenset[str] = _NO_NODES
        self.preempted_ms: tuple[int, ...] = ()
        self.cooldown_end_ms: int | None = None  # until then it preempts nobody
        self.last_eviction: tuple[int, Evicted] | None = None  # and when, so that a wait can be explained
        self.attempt: Attempt | None = None
        self.claim: Claim | None = None  # room that is held or reserved while it waits

        self.route: Route | None = None
        self.queued_in: Queue | None = None  # the ClusterQueue in whose line it waits

    @property
    def name(self) -> str:
        return self.key[len(self.namespace) + 1 :]

    @property
    def rank(self) -> Rank:
        return -self.priority, self.uid

    @property
    def can_wait(self) -> bool:
        """Whether it belongs in a line, if its route leads to one."""
        return self.wants_to_start and (self.claim is None or self.claim.kind != CHECKING)

    @property
    def wants_to_start(self) -> bool:
        is_free = self.active and self.not_before_ms is None and self.after is None
        return is_free and self.phase is Phase.WAITING and self.outcome is None

    @property
    def limited_groups(self) -> tuple[str, ...]:
        """The groups that limits see."""
        return self.groups if self.account is None else (self.account,)

    @property
    def is_preempting(self) -> bool:
        """Whether room is held for it until its victims have stopped."""
        return self.claim is not None and self.claim.kind == HELD

    @property
    def is_charged_to_its_owners(self) -> bool:
        """Though it waits."""
        return self.claim is not None and self.claim.kind != RESERVED

    def account_with(self, charged_group: str | None) -> str | None:
        """The account that an attempt is billed to, if limits charge it to that group."""
        return billed_account(self.account, charged_group, self.groups)

    def application_in(self, queue: Queue) -> Application | None:
        return None if self.application is None else (queue.name, self.user, self.application)


class Claim:
    """Quota and node room that is charged to a workload.

    Usage is kept in two views. *Planned* is what will be in use once every eviction is over, and *present* is what is
    in use now. Evicting claims are only in the present, held ones only in the plan, and the others in both. New work
    must fit both.
    """

    __slots__ = (
        "account", "application", "assignments", "charges", "expected_start_ms", "group", "kind", "on_nodes", "order",
        "priority", "queue", "shape", "workload",
    )  # fmt: skip

    def __init__(self, kind: str, workload: Workload, queue: Queue, assignments: tuple[Assignment, ...]) -> None:
        self.kind = kind
        self.workload = workload
        self.queue = queue
        self.priority = workload.priority
        self.application = workload.application_in(queue)
        self.group: str | None = None
        self.account: str | None = None
        self.order = _NOT_ADMITTED  # counts the pool's admissions
        self.expected_start_ms: int | None = None  # of a reservation, where it is known
        self.assign(workload.shape, assignments)

    def charge_to(self, group: str | None) -> None:
        self.group, self.account = group, self.workload.account_with(group)

    def assign(self, shape: Shape, assignments: tuple[Assignment, ...]) -> None:
        shape = self.shape = shape if shape.flexible is None else shape.sized_for(assignments)
        self.assignments = assignments
        if len(assignments) != len(shape.pod_sets):
            raise ValueError(f"{self.workload.key} has {len(shape.pod_sets)} pod sets, not {len(assignments)}")
        self.charges: Charges = shape.charges_of(assignments)
        self.on_nodes: dict[str, Amounts] = {}
        for index, pods in enumerate(shape.pod_sets):
            assignment = assignments[index]
            for node, count in assignment.nodes.items():
                there = self.on_nodes.get(node)
                if there is None and count == 1:
                    self.on_nodes[node] = pods.each
                else:
                    there = self.on_nodes[node] = dict(there or ())
                    for resource, amount in pods.each.items():
                        there[resource] = there.get(resource, 0) + amount * count

    @property
    def end_ms(self) -> int | None:
        """When it will have left at the latest, if that is known."""
        return None


class Checking(Claim):
    """Room that is kept while admission checks are answered."""

    def begin(self, order: int, time_ms: int, late: bool, due_ms: dict[str, int]) -> None:
        self.order = order
        self.since_ms = time_ms
        self.late = late  # reserved in a backlog, so nobody could answer from `since_ms` on
        self.checks = tuple(due_ms)
        self.awaited = due_ms  # those that are not yet ready, each with the last moment for its answer
        self.node_selector: dict[str, str] = {}  # these two are what the answers add to its pods
        self.tolerations: tuple[Toleration, ...] = ()


class Attempt(Claim):
    """One admission of a workload, until it is released."""

    __slots__ = (
        "admitted_ms", "admitted_seq", "evicted_seq", "eviction", "grace_end_ms", "is_adopted", "late", "levels",
        "span_start_ms", "spans", "start_id", "started_ms",
    )  # fmt: skip

    def begin(self, order: int, seq: int, time_ms: int, late: bool) -> None:
        self.order = order
        self.admitted_seq = seq
        self.admitted_ms = time_ms
        self.late = late  # admitted in a backlog, so `admitted_ms` is too early
        self.started_ms: int | None = None
        self.start_id: str | None = None  # of the event that started it, by which an executor knows its own claim
        self.is_adopted = False
        self.span_start_ms = time_ms
        self.spans: tuple[Span, ...] = ()
        self.eviction: Evicted | None = None
        self.evicted_seq = 0
        self.grace_end_ms = 0
        self.levels = self.queue.levels  # it is billed to the cohorts that it was admitted under

    @property
    def start_ms(self) -> int:
        """From when its time limit and its minimum run time count."""
        return self.admitted_ms if self.started_ms is None else self.started_ms

    @property
    def protected_until_ms(self) -> int:
        return self.start_ms + self.queue.min_runtime_ms

    @property
    def end_ms(self) -> int | None:
        if self.eviction is not None:
            return self.grace_end_ms
        limit_s = self.workload.max_runtime_s
        if limit_s is None:
            return None
        return self.start_ms + limit_s * 1000
