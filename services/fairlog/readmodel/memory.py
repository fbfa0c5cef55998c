"""Reading views straight from engines in memory. Each answer is worked out afresh, with no index."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from functools import cache

from msgspec.structs import replace

from fairlog.engine.pool import Pool
from fairlog.engine.queries import State
from fairlog.readmodel.keys import rank_text
from fairlog.readmodel.reader import (
    HOLDING_STATES,
    LOCAL_QUEUES,
    QUEUES,
    Freshness,
    NoSuchPoolError,
    Page,
    Reader,
    Table,
    V,
    WorkloadQuery,
)
from fairlog.readmodel.render.held_back import is_held_back
from fairlog.readmodel.rollup import all_queues
from fairlog.readmodel.viewed import ViewedPool
from fairlog.readmodel.views import LocalQueueView, PoolView, QueueView, WorkloadView
from fairlog_schemas.times import format_time


class MemoryReader(Reader):
    """A bare Pool knows no workload that has ended. To see those, apply its entries through a ViewedPool."""

    def __init__(self, pools: Iterable[Pool | ViewedPool]) -> None:
        viewed = (pool if isinstance(pool, ViewedPool) else ViewedPool(pool) for pool in pools)
        self._pools = {each.pool.name: each for each in viewed}

    async def pools(self) -> Page[PoolView]:
        views = [
            viewed.summary(Counter(workload.state for workload in _all_workloads(viewed)))
            for _, viewed in sorted(self._pools.items())
            if viewed.pool.seq
        ]
        return Page(items=views, total=len(views), view=Freshness())

    async def rows(self, pool: str, table: Table[V], key: str | None = None) -> Page[V]:
        viewed, freshness = self._find(pool)
        keys = sorted(viewed.keys(table)) if key is None else [key]
        views = [view for each in keys if (view := viewed.row(table, each)) is not None]
        return Page(items=views, total=len(views), view=freshness)

    async def queues(self, pool: str) -> Page[QueueView | LocalQueueView]:
        tree, local = await self.rows(pool, QUEUES), await self.rows(pool, LOCAL_QUEUES)
        return Page(items=all_queues(tree.items, local.items), total=tree.total + local.total, view=tree.view)

    async def workloads(
        self, pool: str, query: WorkloadQuery, among: list[WorkloadView] | None = None
    ) -> Page[WorkloadView]:
        viewed, freshness = self._find(pool)
        sections = query.sections
        views = _all_workloads(viewed) if among is None else among
        found = {_position(view, query): view for view in views if _passes(view, query)}

        def order(position: str) -> tuple[int, str]:
            section, _, member = position.partition(":")
            return sections.index(section), member

        rest = sorted((each for each in found if query.after is None or order(each) > order(query.after)), key=order)
        return Page(
            items=_with_places(viewed.pool.state, [found[position] for position in rest[: query.limit]]),
            total=len(found),
            next=rest[query.limit - 1] if len(rest) > query.limit else None,
            view=freshness,
        )

    def _find(self, pool: str) -> tuple[ViewedPool, Freshness]:
        viewed = self._pools.get(pool)
        if viewed is None or not viewed.pool.seq:
            raise NoSuchPoolError(pool, Freshness())
        return viewed, freshness_of(viewed)


def freshness_of(viewed: ViewedPool) -> Freshness:
    return Freshness(seq=viewed.pool.seq, time=format_time(viewed.pool.time_ms))


def _all_workloads(viewed: ViewedPool) -> list[WorkloadView]:
    return [view for key in viewed.workload_keys() if (view := viewed.workload(key))]


def _is_in_line(view: WorkloadView) -> bool:
    return view.state == "waiting" and view.waits_for is None


def _with_places(state: State, views: list[WorkloadView]) -> list[WorkloadView]:
    @cache
    def ranks(name: str) -> list[tuple[int, int]]:
        waiting = state.waiting_in(state.queues["cluster_queue", name])
        return sorted((-each.priority, each.uid) for each in waiting if not is_held_back(state, each))

    def place(view: WorkloadView) -> int:
        return bisect_right(ranks(view.cluster_queue), (-view.priority, view.uid))

    return [replace(view, place=place(view)) if _is_in_line(view) else view for view in views]


def _passes(view: WorkloadView, query: WorkloadQuery) -> bool:
    if query.line is not None:
        return _is_in_line(view) and view.cluster_queue == query.line
    return (
        view.state in query.states
        and query.namespace in (None, view.namespace)
        and query.name in (None, view.name)
        and view.name.startswith(query.prefix)
        and query.queue in (None, view.queue, view.cluster_queue)
        and query.user in (None, view.user or "")
        and (query.group is None or (query.group == view.charged_group and view.state in HOLDING_STATES))
    )


def _position(view: WorkloadView, query: WorkloadQuery) -> str:
    section = f"{view.state}:" if query.line is None else f"line:{rank_text(view.priority, view.uid)}"
    return f"{section}{view.namespace}/{view.name}"
