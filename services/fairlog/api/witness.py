"""What a pool holds now, for checking a sender's rights. The ledger answers whenever Redis cannot."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from fairlog.api.backend import Backend
from fairlog.api.engines import Engines
from fairlog.api.workers import decode_page
from fairlog.errors import UnavailableError
from fairlog.readmodel.memory import MemoryReader
from fairlog.readmodel.reader import NoSuchPoolError, Page, Reader, Table, V, WorkloadQuery
from fairlog.readmodel.views import WorkloadView
from fairlog_schemas.codec import decoder

T = TypeVar("T")
Name = tuple[str, str]  # a workload's namespace and name


class Witness:
    """It shows the pool as it was when first asked, or later. `names` are all that `workload` may be given."""

    def __init__(self, user: str | None, backend: Backend, pool: str, names: Iterable[Name]) -> None:
        self._caller = user
        self._backend = backend
        self._pool = pool
        self._names = set(names)
        self._trusts_view: bool | None = None
        self._in_ledger: dict[Name, WorkloadView] | None = None

    async def rows(self, pool: str, table: Table[V], key: str | None = None) -> Page[V]:
        """As a Reader's."""
        if page := await self._from_view(lambda view: view.rows(pool, table, key)):
            return page
        return decode_page(table.view, await self._backend.for_senders.ask(self._caller, pool, _rows, pool, table, key))

    async def workload(self, name: Name) -> WorkloadView | None:
        """One that is live, or ended lately."""
        query, pool = WorkloadQuery(namespace=name[0], name=name[1]), self._pool
        try:
            if page := await self._from_view(lambda view: view.workloads(pool, query)):
                return page.items[0] if page.items else None
        except NoSuchPoolError:
            return None
        if self._in_ledger is None:
            json = await self._backend.for_senders.ask(self._caller, pool, _workloads, pool, self._names)
            self._in_ledger = {(view.namespace, view.name): view for view in decoder(list[WorkloadView]).decode(json)}
        return self._in_ledger.get(name)

    async def _from_view(self, question: Callable[[Reader], Awaitable[T]]) -> T | None:
        if self._trusts_view is None:
            self._trusts_view = await self._backend.view_catches_up(self._pool)
        try:
            return await question(self._backend.reader) if self._trusts_view else None
        except UnavailableError:
            self._trusts_view = False
            return None


async def _rows(engines: Engines, pool: str, table: Table[V], key: str | None) -> Page[V]:
    return await MemoryReader([await engines.viewed(pool)]).rows(pool, table, key)


async def _workloads(engines: Engines, pool: str, names: set[Name]) -> list[WorkloadView]:
    try:
        viewed = await engines.viewed(pool)
    except NoSuchPoolError:
        return []
    return [view for name in names if (view := viewed.workload("/".join(name)))]
