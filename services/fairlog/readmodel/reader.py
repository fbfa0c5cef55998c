"""The one interface through which views are read, wherever they are kept."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar, get_args

from msgspec import Struct
from msgspec.structs import replace

from fairlog.errors import FairlogError, InputError, UnavailableError
from fairlog.readmodel.balances import budgets_at, shares_at
from fairlog.readmodel.domains import domains_of
from fairlog.readmodel.views import (
    AwaitingView,
    BudgetView,
    CheckView,
    ConfigView,
    DomainView,
    LocalQueueView,
    NodeView,
    PoolView,
    QueueView,
    ReservationView,
    ShareView,
    StoredBudget,
    StoredShare,
    TrackerView,
    WindowView,
    WorkloadState,
    WorkloadView,
)
from fairlog_schemas.events import ConfigEvent, TopologySet, type_of
from fairlog_schemas.times import parse_time

V = TypeVar("V")

STATES: tuple[WorkloadState, ...] = get_args(WorkloadState)  # in the order in which they are listed
HOLDING_STATES: tuple[WorkloadState, ...] = ("running", "admitted", "evicting")
ENDED_STATES: tuple[WorkloadState, ...] = ("failed", "cancelled", "succeeded")
DEFAULT_PAGE_SIZE = 100
MAX_PAGE_SIZE = 10_000
_CONFIG_ORDER = (
    "pool.set",
    "topology.set",
    "admission_check.set",
    "flavor.set",
    "priority_class.set",
    "namespace.set",
    "cohort.set",
    "cluster_queue.set",
    "local_queue.set",
    "limits.set",
    "placement.set",
    "node.set",
    "node.cordoned",
    "budget.set",
    "window.set",
)


class NotFoundError(FairlogError):
    """There is no pool, or no object, of that name."""


class NoSuchPoolError(NotFoundError):
    def __init__(self, pool: str, view: "Freshness") -> None:
        super().__init__(f'pool "{pool}" not found: it has had no event yet; `fairlog get pools` lists the pools')
        self.view = view


class ViewNotReadyError(UnavailableError):
    """The view is being rebuilt, or has not reached what was waited for."""


class Table(Struct, Generic[V], frozen=True):
    """All of a pool's views of one kind, by key."""

    name: str
    view: type[V]

    def __reduce__(self) -> str:
        """Pickled as the name of its constant below, so that it is the same object in another process."""
        return self.name.upper()


QUEUES = Table("queues", QueueView)  # key: kind/name; only `Reader.queues` fills in sums and loans
LOCAL_QUEUES = Table("local_queues", LocalQueueView)  # key: namespace/name
NODES = Table("nodes", NodeView)
USERS = Table("users", TrackerView)  # work without a user is under ""
GROUPS = Table("groups", TrackerView)
RESERVATIONS = Table("reservations", ReservationView)  # key: namespace/name
WINDOWS = Table("windows", WindowView)
BUDGETS = Table("budgets", StoredBudget)  # these two are for `Reader.budgets` and `Reader.shares`
SHARES = Table("shares", StoredShare)
TOPOLOGIES = Table("topologies", TopologySet)  # for `Reader.topology`
CHECKS = Table("checks", CheckView)  # these two are for `Reader.checks`
AWAITING = Table("awaiting", AwaitingView)  # key: namespace/name
CONFIG = Table("config", ConfigView)


class Freshness(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How far an answer can be trusted to be the present.

    `behind` counts the ledger's records that the view has yet to show. `silent_s` is set when no projector has
    compared the view with the ledger for that long, so that it may be further behind. `rebuilding` is set on a list
    of pools that lacks those being rebuilt.
    """

    seq: int | None = None
    time: str | None = None
    behind: int = 0
    silent_s: int | None = None
    rebuilding: bool = False


class Page(Struct, Generic[V], frozen=True, kw_only=True, omit_defaults=True):
    """Views as of one entry. `next` is the `after` of the following page, if there is one."""

    items: list[V]
    total: int
    next: str | None = None
    view: Freshness


class WorkloadQuery(Struct, frozen=True, kw_only=True):
    """Which workloads to list. They come by state, then by `namespace/name`.

    `queue` is a ClusterQueue or the queue that the workload named. `group` is the one that it is charged to.
    `line` lists one ClusterQueue's line instead, from its head.
    """

    namespace: str | None = None
    name: str | None = None
    prefix: str = ""
    queue: str | None = None
    user: str | None = None
    group: str | None = None
    states: tuple[WorkloadState, ...] = STATES
    line: str | None = None
    limit: int = DEFAULT_PAGE_SIZE
    after: str | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.limit <= MAX_PAGE_SIZE:
            raise InputError(f"a page holds 1 to {MAX_PAGE_SIZE:,} workloads; ask for a limit in that range")
        if self.group is not None and (self.queue, self.user) != (None, None):
            raise InputError("a group cannot be combined with a queue or a user; filter by one or the other")
        if self.name is not None and self.prefix:
            raise InputError("a name cannot be combined with a prefix; give one or the other")
        filters = (self.namespace, self.name, self.prefix or None, self.queue, self.user, self.group)
        if self.line is not None and (any(given is not None for given in filters) or "waiting" not in self.states):
            raise InputError("a line is listed whole; leave out the other filters, or filter by queue instead")
        if self.after is not None and self.after.partition(":")[0] not in self.sections:
            raise InputError("that is no page of this listing; pass on the last page's `next`, with the same filters")

    @property
    def sections(self) -> list[str]:
        """The parts of the listing, in order. A page's `next` is `section:position`."""
        return ["line"] if self.line is not None else [state for state in STATES if state in self.states]


class Reader(ABC):
    """Every answer shows whole entries only. Asking about a pool without entries raises NoSuchPoolError."""

    @abstractmethod
    async def pools(self) -> Page[PoolView]:
        """All pools, by name."""

    @abstractmethod
    async def rows(self, pool: str, table: Table[V], key: str | None = None) -> Page[V]:
        """A table's views in the order of their keys, or only the one with this key, if there is one."""

    @abstractmethod
    async def queues(self, pool: str) -> Page[QueueView | LocalQueueView]:
        """ClusterQueues, cohorts and then LocalQueues, each by name."""

    @abstractmethod
    async def workloads(self, pool: str, query: WorkloadQuery) -> Page[WorkloadView]:
        """One page of workloads."""

    async def budgets(self, pool: str, now_ms: int = 0) -> Page[BudgetView]:
        """By name and resource, at the pool's last entry or at `now_ms`, whichever is later."""
        page = await self.rows(pool, BUDGETS)
        items = budgets_at(page.items, _latest_ms(page.view, now_ms))
        return Page(items=items, total=len(items), view=page.view)

    async def shares(self, pool: str, now_ms: int = 0) -> Page[ShareView]:
        """All who have recent usage, likewise."""
        page = await self.rows(pool, SHARES)
        return Page(items=shares_at(page.items, _latest_ms(page.view, now_ms)), total=page.total, view=page.view)

    async def topology(self, pool: str) -> Page[DomainView]:
        """The domains of each topology, each followed by those within it."""
        topologies, nodes = await self.rows(pool, TOPOLOGIES), await self.rows(pool, NODES)
        items = [domain for topology in topologies.items for domain in domains_of(topology, nodes.items)]
        return Page(items=items, total=len(items), view=nodes.view)

    async def checks(self, pool: str) -> Page[CheckView]:
        """The admission checks by name, with the work that awaits each."""
        checks, work = await self.rows(pool, CHECKS), await self.rows(pool, AWAITING)
        in_order = sorted(work.items, key=lambda each: (parse_time(each.since), each.uid))
        items = [
            replace(check, awaiting=tuple(each for each in in_order if check.name in each.due))
            for check in checks.items
        ]
        return Page(items=items, total=len(items), view=work.view)

    async def config(self, pool: str) -> Page[ConfigEvent]:
        """The events that would recreate the configuration, less queues that a rule made. They name no pool."""
        page = await self.rows(pool, CONFIG)
        events = sorted((row.event for row in page.items), key=lambda event: _CONFIG_ORDER.index(type_of(event)))
        return Page(items=events, total=page.total, view=page.view)


def _latest_ms(view: Freshness, now_ms: int) -> int:
    return now_ms if view.time is None else max(now_ms, parse_time(view.time))
