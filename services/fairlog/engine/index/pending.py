"""A ClusterQueue's waiting workloads, as equivalence classes in blocked sets."""

from __future__ import annotations

from heapq import heappop, heappush

from fairlog.engine.model.fit_index import FitIndex, Key
from fairlog.engine.model.recent_usage import UsageKey
from fairlog.engine.model.shapes import WORKLOADS, FlavorResource
from fairlog.engine.model.state import State
from fairlog.engine.model.tallies import Application
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Workload
from fairlog.engine.rules.backfill import Backfill
from fairlog.engine.rules.blocked import Blocked, WakeKey
from fairlog_schemas.decisions import NO_FLAVOR


class EquivalenceClass:
    """Waiting workloads that differ only in when they came."""

    __slots__ = ("application", "first", "handicap", "key", "later", "owner", "pending", "places", "rank", "uids")

    def __init__(self, pending: PendingQueue, key: object, first: Workload, application: Application | None) -> None:
        self.pending = pending
        self.key = key
        self.application = application
        self.first = first
        self.rank: Key = first.rank
        self.owner: UsageKey | None = None  # these two are for a queue that orders by usage
        self.handicap = 0
        self.later: dict[int, Workload] | None = None
        self.uids: list[int] | None = None  # a heap of `later`, which may list some that have left
        self.places: dict[BlockedSet, int] = {}  # with its need there

    def add_later(self, workload: Workload) -> None:
        if self.later is None or self.uids is None:
            self.later, self.uids = {}, []
        self.later[workload.uid] = workload
        heappush(self.uids, workload.uid)
        if len(self.uids) > 2 * len(self.later) + 16:
            self.uids = sorted(self.later)

    def pop_next(self) -> Workload | None:
        while self.later and self.uids:
            workload = self.later.pop(heappop(self.uids), None)
            if workload is not None:
                return workload
        return None

    def lead_by(self, first: Workload) -> None:
        rank: Key = (self.rank[0], self.handicap + first.uid)  # the workload's own priority may just have changed
        for blocked_set, need in self.places.items():
            blocked_set.index.move(self.rank, rank, need, self)
        self.first, self.rank = first, rank


class BlockedSet:
    """The classes of one queue that are blocked alike, by rank. `like` is what blocked the first of them."""

    def __init__(self, pending: PendingQueue, key: object, like: Blocked, is_holder: bool, serial: int) -> None:
        self.pending = pending
        self.key = key
        self.like = like
        self.reason = like.reason
        self.resources = tuple(like.needs)
        self.keys: list[FlavorResource] = [(like.flavor or NO_FLAVOR, name) for name in self.resources]
        self.is_holder = is_holder  # of the queue's reservation, whose quota and nodes are free to it alone
        self.serial = serial
        self.index: FitIndex[EquivalenceClass] = FitIndex(len(self.resources) + 2)
        self.is_listed = False  # whether it is woken through a wait list
        self.wait_list: WaitList | None = None
        self.wait_key: Key = ()
        self.wait_need = 0

    def best_rank(self) -> Key:
        """No head from it has a better one. Under order by usage, its first need not be its earliest."""
        first = self.index.first_key()
        return first if self.pending.queue.order_by_usage is None else (first[0], 0)


class WaitList:
    """The blocked sets of any queue that need one shared thing, best first. `like` is one of them."""

    def __init__(self, key: object, like: BlockedSet) -> None:
        self.key = key
        self.like = like.like
        self.resources = like.resources
        self.keys = like.keys
        self.root = like.pending.queue.root
        self.index: FitIndex[BlockedSet] = FitIndex(len(self.resources) + 2)
        flavor, group = like.like.flavor, like.like.resources
        self.charged: list[tuple[int, FlavorResource]] = [
            (at, (flavor, name)) for at, name in enumerate(self.resources) if flavor is not None and name in group
        ]


class PendingQueue:
    def __init__(self, state: State, queue: Queue) -> None:
        self.queue = queue
        self.arrivals: dict[int, Workload] = {}  # not yet in a class
        self.classes: dict[object, EquivalenceClass] = {}
        self.by_application: dict[Application, dict[EquivalenceClass, None]] = {}
        self.distinctions = distinctions(state, queue)

        self.sets: dict[object, BlockedSet] = {}  # but for those at a limit, which are out of line
        self.limit_sets: dict[object, BlockedSet] = {}
        self.listed: dict[WakeKey, dict[BlockedSet, None]] = {}
        self.open: dict[BlockedSet, None] = {}  # sets to look at when the queue is next asked
        self.unlisted: dict[BlockedSet, None] = {}  # sets whose place in their wait list is out of date
        self.backfill: tuple[object, Backfill] | None = None  # with what it was made for
        self.backfill_version = 0  # of its tree's usage, when that was last asked for
        self.first: Workload | None = None  # of an ordered line
        self.first_stands_in: int | None = None  # the version of the configuration, until the line's front changes
        self.blocked_first: Workload | None = None  # the same, once it has been tried and filed as the first
        self.watched: list[WakeKey] = []

    def note_move(self, workload: Workload) -> None:
        """It has joined or left this line."""
        if self.first is not None and workload.rank <= self.first.rank:
            self.first_stands_in = None

    def class_key(self, workload: Workload) -> tuple[object, Application | None]:
        by_owner, by_application, by_runtime, by_local_queue = self.distinctions
        application = workload.application_in(self.queue) if by_application else None
        key = (
            workload.shape.key,
            workload.priority,
            workload.cooldown_end_ms is None,
            workload.avoid_nodes,
            workload.failed_flavors,
            workload.claim,
            application,
            by_owner and (workload.user, workload.groups, workload.account),
            by_local_queue and (workload.namespace, workload.queue),
            by_runtime and (workload.max_runtime_s, workload.application is None),
        )
        return key, application


def distinctions(state: State, queue: Queue) -> tuple[bool, bool, bool, bool]:
    """Whether the rules read a workload's owner, its application, its time limit and its LocalQueue in this queue."""
    has_budgets = bool(state.budgets.by_name)
    limited = bool(queue.limited_path) or has_budgets or queue.order_by_usage is not None
    counted = any(WORKLOADS in level.cap for level in queue.capped_path)
    timed = state.catalog.has_nodes or has_budgets or queue.strategy == "Backfill"
    return limited or bool(state.windows), limited or counted, timed, queue.order_by_usage == "local_queue"
