"""The forest of cohorts, with ClusterQueues as its leaves."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Final

from fairlog.engine.model.accounts import Account
from fairlog.engine.model.allowances import Allowances, ceiling
from fairlog.engine.model.shapes import Amounts, FlavorResource
from fairlog.engine.model.tallies import Tally
from fairlog_schemas.decisions import NO_FLAVOR, QueueKind
from fairlog_schemas.events import ClusterQueueSet, CohortSet, QueueSet
from fairlog_schemas.parts import Limit, ResourceQuota

QueueId = tuple[QueueKind, str]
_SPARE_ACCOUNTS: Final = 64
_NO_POLICY: Final = ClusterQueueSet(name="-")


class ResourceGroup:
    """Resources of a pod set that take their flavor together, with a ClusterQueue's accounts for each such flavor."""

    def __init__(self, resources: tuple[str, ...], accounts: dict[str, list[Account]]) -> None:
        self.resources = resources
        self.flavors = list(accounts)
        self.accounts = accounts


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
        self.reclaims = False
        self.stops_at_borrowing = self.stops_at_preempting = False
        self.prefers_preempting = False  # to borrowing
        self.weighs_preempting = False  # even if some flavor fits
        self.has_checks = False
        self.weight_milli = 1000
        self.order_by_usage: str | None = None

        self.parent: Queue | None = None
        self.children: dict[QueueId, Queue] = {}
        self.path: tuple[Queue, ...] = (self,)  # from here to the root
        self.root = self
        self.levels: tuple[tuple[str, ...], ...] = (self.id,)  # the ids of its path
        self.min_runtime_ms = 0
        self.fence: Queue | None = None  # the nearest cohort outside which its work evicts nothing
        self.height = 0
        self._child_heights: Counter[int] = Counter()

        self.accounts: dict[FlavorResource, Account] = {}
        self.most_accounts = _SPARE_ACCOUNTS
        self.flavors_of: dict[str, tuple[str, ...]] | None = None  # per resource; None without quotas
        self.group_of: dict[str, int] = {}  # resources with the same number take their flavor together
        self.has_quota_limits = False  # whether any queue on its path limits borrowing or lending
        self._limits_quota = False
        self.cap: Amounts = {}
        self.capped_path: tuple[Queue, ...] = ()
        self.planned = Tally()  # these two are kept only where there is a cap
        self.present = Tally()
        self.limits: tuple[Limit, ...] = ()
        self.allowances: Allowances | None = None
        self.limited_path: tuple[Queue, ...] = ()

        self.waiting = 0  # these four count a ClusterQueue's workloads
        self.checking = 0
        self.admitted = 0
        self.evicting = 0
        self.version = 0  # counts the changes of usage in or below it

        # What the rules have worked out, kept until the configuration or the `version` beside it changes.
        self.resource_groups: dict[bytes, list[ResourceGroup]] = {}
        self.pod_set_orders: dict[object, tuple[int, ...]] = {}
        self.pod_set_orders_version = -1
        self.lendable: dict[object, int] = {}
        self.lendable_version = -1
        self.share = self.preemptible_share = 0
        self.share_version = -1
        self.totals: Amounts = {}  # of a root's tree
        self.totals_version = -1

    def account(self, key: FlavorResource) -> Account:
        account = self.accounts.get(key)
        if account is None:
            above = None if self.parent is None else self.parent.account(key)
            account = self.accounts[key] = Account(above, is_guarantee=key[0] == NO_FLAVOR)
        return account

    def subtree(self) -> Iterator[Queue]:
        yield self
        for child in self.children.values():
            yield from child.subtree()

    def drop_idle_accounts(self) -> None:
        """For a root: anyone can name a new resource, and its accounts must not outlive their use."""
        queues = list(self.subtree())
        needed = {key for queue in queues for key, account in queue.accounts.items() if not account.is_idle}
        for queue in queues:
            queue.accounts = {key: account for key, account in queue.accounts.items() if key in needed}
            queue.resource_groups.clear()
        self.most_accounts = 2 * len(self.accounts) + _SPARE_ACCOUNTS

    def configure(self, spec: QueueSet | None, *, deleted: bool = False) -> None:
        self.spec, self.deleted = spec, deleted
        if isinstance(spec, ClusterQueueSet):
            self.policy = spec
            self.strategy = spec.strategy
            self.has_checks = bool(spec.admission_checks)
            self.order_by_usage = spec.order_by_usage
            self.evicts_own = spec.preemption.within_queue != "Never"
            self.evicts_equals = spec.preemption.within_queue == "LowerOrNewerEqualPriority"
            self.reclaims = spec.preemption.reclaim != "Never"
            self.preempts = self.evicts_own or self.reclaims
            self.stops_at_borrowing = spec.when_can_borrow == "MayStopSearch"
            self.stops_at_preempting = spec.when_can_preempt == "MayStopSearch"
            self.prefers_preempting = spec.preference == "PreemptionOverBorrowing"
            self.weighs_preempting = self.stops_at_preempting or self.prefers_preempting
        self.weight_milli = 1000 if spec is None else spec.weight.milli
        self.cap = {} if spec is None else ceiling(spec.max, spec.max_workloads)
        self.resource_groups.clear()
        quotas = self._read_quotas(spec)
        limits = [limit for quota in quotas.values() for limit in (quota.borrowing_limit, quota.lending_limit)]
        self._limits_quota = deleted or any(limit is not None for limit in limits)
        for key in [*self.accounts, *(key for key in quotas if key not in self.accounts)]:
            quota = quotas.get(key) or ResourceQuota()
            self.account(key).set_quota(
                quota.nominal.milli,
                None if quota.borrowing_limit is None else quota.borrowing_limit.milli,
                0 if deleted else None if quota.lending_limit is None else quota.lending_limit.milli,
            )

    def _read_quotas(self, spec: QueueSet | None) -> dict[FlavorResource, ResourceQuota]:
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
        for key, account in self.accounts.items():
            account.move_to(None if parent is None else parent.account(key))

    def trace_paths(self) -> None:
        for queue in self.subtree():
            queue.path = (queue, *(queue.parent.path if queue.parent else ()))
            queue.root = queue.path[-1]
            queue.has_quota_limits = any(level._limits_quota for level in queue.path)
            queue.capped_path = tuple(level for level in queue.path if level.cap)
            queue.limited_path = tuple(level for level in queue.path if level.allowances)
            queue._inherit()

    def _inherit(self) -> None:
        parent, spec = self.parent, self.spec
        self.levels = (self.id, *(parent.levels if parent else ()))
        self.min_runtime_ms, self.fence = (parent.min_runtime_ms, parent.fence) if parent else (0, None)
        if spec is not None and spec.min_runtime_s is not None:
            self.min_runtime_ms = spec.min_runtime_s * 1000
        if isinstance(spec, CohortSet) and spec.preemption_fence:
            self.fence = self

    def _count_child(self, height: int, sign: int) -> None:
        self._child_heights[height] += sign
        self._child_heights = +self._child_heights
        before, self.height = self.height, max(self._child_heights, default=-1) + 1
        if self.parent is not None and self.height != before:
            self.parent._count_child(self.height, 1)
            self.parent._count_child(before, -1)
