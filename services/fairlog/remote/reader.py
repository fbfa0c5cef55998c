"""The views, through the API."""

from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import asdict

from fairlog.readmodel.reader import Page, Reader, Table, V, WorkloadQuery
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
from fairlog.remote.session import Session
from fairlog_schemas.events import ConfigEvent


class _Kind(Struct):
    kind: str


class RemoteReader(Reader):
    """With `at`, as of that time or seq. With `current`, `config` first waits for all that was sent before."""

    def __init__(
        self, session: Session, at: str | None = None, *, current: bool = False, only_pool: str | None = None
    ) -> None:
        self._session = session
        self._at = at
        self._current = current
        self._only_pool = only_pool

    async def pools(self) -> Page[PoolView]:
        page = await self._session.get(Page[PoolView], "pools", at=self._at)
        items = [pool for pool in page.items if self._only_pool in (None, pool.name)]
        return Page(items=items, total=len(items), view=page.view)

    async def rows(self, pool: str, table: Table[V], key: str | None = None) -> Page[V]:
        page_type: Any = Page
        page: Page[V] = await self._session.get(page_type[table.view], table.name, pool, name=key, at=self._at)
        return page

    async def queues(self, pool: str) -> Page[QueueView | LocalQueueView]:
        page = await self._session.get(Page[Raw], "queues", pool, at=self._at)
        return Page(items=[self._queue(bytes(item)) for item in page.items], total=page.total, view=page.view)

    async def workloads(self, pool: str, query: WorkloadQuery) -> Page[WorkloadView]:
        filters = asdict(query)
        state = ",".join(filters.pop("states"))
        return await self._session.get(Page[WorkloadView], "workloads", pool, **filters, state=state, at=self._at)

    async def budgets(self, pool: str, now_ms: int = 0) -> Page[BudgetView]:
        return await self._session.get(Page[BudgetView], "budgets", pool, at=self._at)

    async def shares(self, pool: str, now_ms: int = 0) -> Page[ShareView]:
        return await self._session.get(Page[ShareView], "shares", pool, at=self._at)

    async def topology(self, pool: str) -> Page[DomainView]:
        return await self._session.get(Page[DomainView], "topology", pool, at=self._at)

    async def checks(self, pool: str) -> Page[CheckView]:
        return await self._session.get(Page[CheckView], "checks", pool, at=self._at)

    async def config(self, pool: str) -> Page[ConfigEvent]:
        return await self._session.get(Page[ConfigEvent], "config", pool, at=self._at, current=self._current)

    def _queue(self, json: bytes) -> QueueView | LocalQueueView:
        if msgspec.json.decode(json, type=_Kind).kind == "local_queue":
            return self._session.decode(LocalQueueView, json)
        return self._session.decode(QueueView, json)
