"""The forest of cohorts, with ClusterQueues as its leaves."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sortedcontainers import SortedList

from fairlog.engine.accounts import Account
from fairlog.engine.shapes import WORKLOADS, Amounts, Cell, Shape
from fairlog.engine.tallies import Ladder, Tally
from fairlog.engine.workloads import RUNNING, Attempt, Claim
from fairlog_schemas.decisions import NO_FLAVOR, QueueKind
from fairlog_schemas.events import ClusterQueueSet, QueueSet
from fairlog_schemas.parts import Limit, ResourceQuota
from fairlog_schemas.quantity import Resources

if TYPE_CHECKING:
    from fairlog.engine.deciding.plain import PlainRequest
    from fairlog.engine.limits import Allowances
    from fairlog.engine.waiting.lines import Line
    from fairlog.engine.waiting.wakeups import Gate

QueueId = tuple[QueueKind, str]
FlavorOptions = tuple[tuple[tuple[str, ...], tuple[str, ...]], ...]  # per group: its resources, and their flavors
_SPARE_ACCOUNTS = 64
_NO_POLICY = ClusterQueueSet(name="-")


def ceiling(resources: Resources | None, workloads: int | None) -> Amounts:
    """A cap or a limit. What it does not name is unlimited."""
    amounts = {name: amount.milli for name, amount in sorted((resources or {}).items())}
    if workloads is not None:
        amounts[WORKLOADS] = workloads
    return amounts


class Queue:
    """A cohort or a ClusterQueue. A cohort that is merely named has no `spec`."""

    def __init__(self, kind: QueueKind, name: str) -> None:
        self.id: QueueId = (kind, name)
        self.name = name
        self.is_cohort = kind == "cohort"
        self.spec: QueueSet | None = None
        self.policy = _NO_POLICY  # a ClusterQueue's spec, under its own type
        self.deleted = False  # a ClusterQueue that only waits for its work to end
        self.active = False
        # Copies from `policy`, since compiled code reads its own objects directly, but a struct by name.
        self.strategy: str = _NO_POLICY.strategy
        self.preempts = False
        self.evicts_own = False
        self.evicts_equals = False

        self.parent: Queue | None = None
        self.children: dict[QueueId, Queue] = {}
        self.path: tuple[Queue, ...] = (self,)  # from here to the root
        self.root = self
        self.height = 0
        self._child_heights: Counter[int] = Counter()

        self.accounts: dict[Cell, Account] = {}
        self.most_accounts = _SPARE_ACCOUNTS
        self.flavors_of: dict[str, tuple[str, ...]] | None = None  # per resource; None without quotas
        self.group_of: dict[str, int] = {}  # resources with the same number take their flavor together
        self.cap: Amounts = {}
        self.capped_path: tuple[Queue, ...] = ()
        self.planned = Tally()  # these two are kept only where there is a cap
        self.present = Tally()
        self.limits: tuple[Limit, ...] = ()
        self.allowances: Allowances | None = None
        self.limited_path: tuple[Queue, ...] = ()

        self.claims: dict[Claim, None] = {}  # a ClusterQueue's own
        self.admitted = 0
        self.evicting = 0
        self.line: Line | None = None
        self.reservations = Ladder()  # these two are a root's, for its whole tree
        self.holds: dict[Claim, None] = {}

        # Built when first asked for, and kept up from then on.
        self.ladder: Ladder | None = None
        self.endings: SortedList[tuple[int, int, Attempt]] | None = None
        self.flavor_options: dict[tuple[bytes, tuple[str, ...]], FlavorOptions] = {}
        self.plain_requests: dict[Shape, PlainRequest | None] = {}
        self.lendable: tuple[int, dict[tuple[bool, str], int]] | None = None
        self.shares: SortedList[int] | None = None  # a root's: the values of `share_of`
        self.share_of: dict[Queue, int] = {}
        self.reshared: dict[Queue, None] = {}  # its children whose usage has changed since
        self.shares_version = 0

        self.version = 0  # a root's: counts the changes of usage in its tree
        self.gates: dict[tuple[str, str, tuple[str, ...]], Gate] = {}
        self.polled: dict[Line, None] = {}  # a root's: lines that any change in its tree may help

    def account(self, cell: Cell) -> Account:
        account = self.accounts.get(cell)
        if account is None:
            above = None if self.parent is None else self.parent.account(cell)
            account = self.accounts[cell] = Account(above, is_guarantee=cell[0] == NO_FLAVOR)
        return account

    def forget_flavors(self) -> None:
        self.flavor_options.clear()
        self.plain_requests.clear()

    def subtree(self) -> Iterator[Queue]:
        yield self
        for child in self.children.values():
            yield from child.subtree()

    def claims_below(self) -> list[Claim]:
        return [claim for queue in self.subtree() for claim in queue.claims]

    def running(self) -> Ladder:
        """All that runs in or below it."""
        if self.ladder is None:
            self.ladder = Ladder()
            for claim in self.claims_below():
                if claim.kind == RUNNING:
                    self.ladder.add(claim, 1)
        return self.ladder

    def running_by_end(self) -> SortedList[tuple[int, int, Attempt]]:
        """Of that, what has a time limit: each with its end and its place in the order of admission."""
        if self.endings is None:
            running = [each for each in self.claims_below() if isinstance(each, Attempt) and each.kind == RUNNING]
            self.endings = SortedList([(end_ms, each.order, each) for each in running if (end_ms := each.end_ms)])
        return self.endings

    def drop_idle_accounts(self) -> None:
        """For a root: anyone can name a new resource, and its accounts must not outlive their use."""
        queues = list(self.subtree())
        needed = {cell for queue in queues for cell, account in queue.accounts.items() if not account.is_idle}
        for queue in queues:
            queue.accounts = {cell: account for cell, account in queue.accounts.items() if cell in needed}
            queue.plain_requests.clear()
        self.most_accounts = 2 * len(self.accounts) + _SPARE_ACCOUNTS

    def configure(self, spec: QueueSet | None, *, deleted: bool = False) -> None:
        self.spec, self.deleted = spec, deleted
        if isinstance(spec, ClusterQueueSet):
            self.policy = spec
            self.strategy = spec.strategy
            self.evicts_own = spec.preemption.within_queue != "Never"
            self.evicts_equals = spec.preemption.within_queue == "LowerOrNewerEqualPriority"
            self.preempts = self.evicts_own or spec.preemption.reclaim != "Never"
        self.cap = {} if spec is None else ceiling(spec.max, spec.max_workloads)
        self.forget_flavors()
        quotas = self._read_quotas(spec)
        for cell in [*self.accounts, *(cell for cell in quotas if cell not in self.accounts)]:
            quota = quotas.get(cell) or ResourceQuota()
            self.account(cell).set_quota(
                quota.nominal.milli,
                None if quota.borrowing_limit is None else quota.borrowing_limit.milli,
                0 if deleted else None if quota.lending_limit is None else quota.lending_limit.milli,
            )

    def _read_quotas(self, spec: QueueSet | None) -> dict[Cell, ResourceQuota]:
        self.flavors_of, self.group_of = None, {}
        if spec is None:
            return {}
        if spec.quotas is None:
            guaranteed = spec.guaranteed or {}
            return {(NO_FLAVOR, resource): ResourceQuota(nominal=amount) for resource, amount in guaranteed.items()}
        self.flavors_of = {}
        for index, listed in enumerate(spec.quotas):
            for resource in listed.resources:
                self.flavors_of[resource] = (*self.flavors_of.get(resource, ()), listed.flavor)
                self.group_of.setdefault(resource, index)
        return {(listed.flavor, name): quota for listed in spec.quotas for name, quota in listed.resources.items()}

    def move_to(self, parent: Queue | None) -> None:
        """Take the subtree and its quota accounts along. Call `trace_paths` next."""
        if self.parent is not None:
            del self.parent.children[self.id]
            self.parent._count_child(self.height, -1)
        self.parent = parent
        if parent is not None:
            parent.children[self.id] = self
            parent._count_child(self.height, 1)
        for cell, account in self.accounts.items():
            account.move_to(None if parent is None else parent.account(cell))

    def trace_paths(self) -> None:
        for queue in self.subtree():
            queue.path = (queue, *(queue.parent.path if queue.parent else ()))
            queue.root = queue.path[-1]
            queue.capped_path = tuple(level for level in queue.path if level.cap)
            queue.limited_path = tuple(level for level in queue.path if level.allowances)

    def _count_child(self, height: int, sign: int) -> None:
        self._child_heights[height] += sign
        self._child_heights = +self._child_heights
        before, self.height = self.height, max(self._child_heights, default=-1) + 1
        if self.parent is not None and self.height != before:
            self.parent._count_child(self.height, 1)
            self.parent._count_child(before, -1)
