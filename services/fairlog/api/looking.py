"""The routes that show what `fairlog get` and `fairlog status` show."""

import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from operator import methodcaller
from typing import Annotated, Any

from msgspec import Meta, Raw
from msgspec.structs import asdict, replace

from fairlog.api.calls import AtQuery, Call, Query, Route
from fairlog.api.engines import Engines
from fairlog.api.hiding import shown_workloads
from fairlog.api.problems import forbidden
from fairlog.api.searching import HeldUser, Wait, found_workloads, held_users, longest_waits
from fairlog.api.workers import decode_page
from fairlog.audit.moments import Moment
from fairlog.audit.source import Origin, read_lines
from fairlog.configuration.current import wait_for_the_present
from fairlog.log.dead import DeadRecords, last_dead
from fairlog.readmodel import reader as tables
from fairlog.readmodel.memory import MemoryReader
from fairlog.readmodel.reader import (
    DEFAULT_PAGE_SIZE,
    MAX_PAGE_SIZE,
    NoSuchPoolError,
    NotFoundError,
    Page,
    Table,
    V,
    WorkloadQuery,
)
from fairlog.readmodel.states import STATE_WORDS, read_states
from fairlog.readmodel.status import SystemStatus, system_status
from fairlog.readmodel.views import (
    BudgetView,
    CheckView,
    DomainView,
    LocalQueueView,
    PoolView,
    QueueView,
    ShareView,
    WorkloadView,
)
from fairlog.remote.wire import Caller, Extent, Point
from fairlog_schemas.codec import decoder
from fairlog_schemas.events import ConfigEvent
from fairlog_schemas.ledger import decode_entry
from fairlog_schemas.times import parse_time

PageSize = Annotated[int, Meta(ge=1, le=MAX_PAGE_SIZE)]
After = Annotated[str, Meta(description="The `next` of the page before.")]


class PresentQuery(AtQuery, frozen=True, kw_only=True):
    current: Annotated[bool, Meta(description="First wait until all that was sent is decided, and shows.")] = False


class RowsQuery(AtQuery, frozen=True, kw_only=True):
    name: str | None = None
    prefix: str = ""
    limit: PageSize | None = None
    after: After | None = None


class WorkloadsQuery(AtQuery, frozen=True, kw_only=True):
    namespace: str | None = None
    name: str | None = None
    prefix: Annotated[str, Meta(description="How the name begins.")] = ""
    queue: Annotated[str, Meta(description="A ClusterQueue, or the queue that the workload named.")] | None = None
    user: str | None = None
    group: Annotated[str, Meta(description="The group that it is charged to now.")] | None = None
    state: Annotated[str, Meta(description=f"Any of {', '.join(STATE_WORDS)}, with commas between.")] | None = None
    line: Annotated[str, Meta(description="A ClusterQueue, whose line is listed from its head.")] | None = None
    node: Annotated[str, Meta(description="A node on which it has pods now.")] | None = None
    loose: Annotated[
        bool, Meta(description="`prefix`, `user` and `queue` match any part, in any case, and `queue` a cohort too.")
    ] = False
    limit: PageSize = DEFAULT_PAGE_SIZE
    after: After | None = None


class WaitsQuery(AtQuery, frozen=True, kw_only=True):
    user: str | None = None
    limit: Annotated[int, Meta(ge=1, le=100)] = 10


class StatusQuery(Query, frozen=True, kw_only=True):
    recent: Annotated[bool, Meta(description="An answer of two seconds ago will do. It is for polling.")] = False


class DeadQuery(Query, frozen=True, kw_only=True):
    limit: PageSize = DEFAULT_PAGE_SIZE


async def me(call: Call, _: Query) -> Caller:
    """Who the API takes the caller for."""
    return call.caller


async def status(call: Call, query: StatusQuery) -> SystemStatus:
    """The services, and how far behind they are."""
    return await (call.backend.recent_status() if query.recent else system_status(call.backend.settings))


async def pools(call: Call, query: AtQuery) -> Page[PoolView]:
    """All pools."""
    page = await call.backend.reader.pools()
    if (moment := query.moment) is None:
        return page
    earlier = []
    for pool in page.items:
        if moment.includes(pool.seq, parse_time(pool.time)) and not page.view.behind:  # nothing has happened since
            earlier.append(pool)
            continue
        at = Moment(seq=min(moment.seq, pool.seq)) if moment.seq else moment
        earlier += decoder(list[PoolView]).decode(await call.look_up(pool.name, at, _summary_at, pool.name, at))
    return replace(page, items=earlier, total=len(earlier))


async def _summary_at(engines: Engines, pool: str, at: Moment) -> list[PoolView]:
    with suppress(NotFoundError):
        return (await MemoryReader([await engines.viewed(pool, at)]).pools()).items
    return []


async def extent(call: Call, _: Query) -> Extent:
    """The seq and time of a pool's first and last entries."""
    pool, origin = call.pool, Origin(settings=call.backend.settings)
    last = (await call.backend.reader.rows(pool, tables.NODES, "")).view
    async with aclosing(read_lines(origin, pool)) as batches:
        async for first, *_rest in batches:
            return Extent(Point(first.seq, decode_entry(first.line).time), Point(last.seq or 0, last.time or ""))
    raise NoSuchPoolError(pool, last)


async def queues(call: Call, query: AtQuery) -> Page[Any]:
    """ClusterQueues, cohorts and LocalQueues."""
    return await call.read(query, Raw, methodcaller("queues", call.pool))


async def budgets(call: Call, query: AtQuery) -> Page[Any]:
    """What each budget has spent, has committed and has left."""
    return await call.read(query, Raw, methodcaller("budgets", call.pool, _asked_ms(query)))


async def shares(call: Call, query: AtQuery) -> Page[Any]:
    """The recent usage and the place of each queue and user."""
    return await call.read(query, Raw, methodcaller("shares", call.pool, _asked_ms(query)))


async def topology(call: Call, query: AtQuery) -> Page[Any]:
    """The capacity and the free capacity of each domain of each topology."""
    return await call.read(query, Raw, methodcaller("topology", call.pool))


async def checks(call: Call, query: AtQuery) -> Page[CheckView]:
    """Admission checks, and the work that awaits each. A caller who has only some checks sees only those."""
    page, caller = await call.read(query, CheckView, methodcaller("checks", call.pool)), call.caller
    shown = [check for check in page.items if not caller.only_checks or check.name in caller.checks]
    return replace(page, items=shown, total=len(shown))


def _asked_ms(query: AtQuery) -> int:
    return time.time_ns() // 10**6 if (moment := query.moment) is None else moment.time_ms or 0


async def config(call: Call, query: PresentQuery) -> Page[Any]:
    """The events that would recreate the configuration."""
    if query.current:
        await wait_for_the_present(call.backend.settings, call.backend.reader, call.pool)
    return await call.read(query, Raw, methodcaller("config", call.pool))


async def workloads(call: Call, query: WorkloadsQuery) -> Page[WorkloadView]:
    """One page of the workloads that are live or ended lately, by state and then by name."""
    filters = {name: value for name, value in asdict(query).items() if name not in ("at", "state", "node", "loose")}
    wanted = WorkloadQuery(**filters, states=read_states(() if query.state is None else (query.state,)))
    if query.node is None and not query.loose:
        page = await call.read(query, WorkloadView, methodcaller("workloads", call.pool, wanted))
    else:
        pool, at = call.pool, query.moment
        page = decode_page(
            WorkloadView, await call.look_up(pool, at, found_workloads, pool, at, wanted, query.node, query.loose)
        )
    return replace(page, items=await shown_workloads(call.rights(), page.items))


async def waits(call: Call, query: WaitsQuery) -> Raw:
    """The waiting workloads that were submitted first, each with one reason."""
    return await call.look_up(call.pool, query.moment, longest_waits, call.pool, query.moment, query.user, query.limit)


async def held(call: Call, query: AtQuery) -> Raw:
    """The users whose waiting work a limit holds back, each with one such workload and its reason."""
    return await call.look_up(call.pool, query.moment, held_users, call.pool, query.moment)


async def dead(call: Call, query: DeadQuery) -> DeadRecords:
    """The last records that belong to no pool, and why. For administrators."""
    if not call.caller.admin:
        raise forbidden("dead records may hold anyone's payload, so they are for administrators; ask one")
    return await last_dead(call.backend.settings, query.limit)


def _table_route(table: Table[V], key: Callable[[V], str], summary: str) -> Route:
    async def rows(call: Call, query: RowsQuery) -> Page[V]:
        page = await call.read(query, table.view, methodcaller("rows", call.pool, table, query.name))
        found = [row for row in page.items if key(row).startswith(query.prefix)]
        rest = [row for row in found if query.after is None or key(row) > query.after]
        shown = rest[: query.limit]
        return replace(page, items=shown, total=len(found), next=key(shown[-1]) if len(rest) > len(shown) else None)

    rows.__name__, rows.__doc__ = table.name, summary
    page_type: Any = Page
    return Route(f"/v1/pools/{{pool}}/{table.name}", rows, RowsQuery, page_type[table.view])


ROUTES = (
    Route("/v1/me", me, Query, Caller, serves_checks=True, serves_nodes=True),
    Route("/v1/status", status, StatusQuery, SystemStatus),
    Route("/v1/dead", dead, DeadQuery, DeadRecords),
    Route("/v1/pools", pools, AtQuery, Page[PoolView]),
    Route("/v1/pools/{pool}/extent", extent, Query, Extent),
    Route("/v1/pools/{pool}/queues", queues, AtQuery, Page[QueueView | LocalQueueView]),
    Route("/v1/pools/{pool}/config", config, PresentQuery, Page[ConfigEvent]),
    Route("/v1/pools/{pool}/workloads", workloads, WorkloadsQuery, Page[WorkloadView]),
    Route("/v1/pools/{pool}/waits", waits, WaitsQuery, Page[Wait]),
    Route("/v1/pools/{pool}/held", held, AtQuery, Page[HeldUser]),
    Route("/v1/pools/{pool}/budgets", budgets, AtQuery, Page[BudgetView]),
    Route("/v1/pools/{pool}/shares", shares, AtQuery, Page[ShareView]),
    Route("/v1/pools/{pool}/topology", topology, AtQuery, Page[DomainView]),
    Route("/v1/pools/{pool}/checks", checks, AtQuery, Page[CheckView], serves_checks=True),
    _table_route(tables.WINDOWS, lambda window: window.name, "The times for which nodes are kept."),
    _table_route(tables.NODES, lambda node: node.name, "Nodes, and what is on them."),
    _table_route(tables.USERS, lambda user: user.name, "The users who hold something, against their limits."),
    _table_route(tables.GROUPS, lambda group: group.name, "The groups that hold something, against their limits."),
    _table_route(tables.RESERVATIONS, lambda room: room.workload, "The room that is kept for waiting workloads."),
)
