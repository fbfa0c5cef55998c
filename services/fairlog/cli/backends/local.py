"""Answers that this process works out from a ledger: that of the files, or else Kafka's."""

from __future__ import annotations

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from typing import TYPE_CHECKING

from fairlog.cli.backends.interface import Backend, Look, Proofs
from fairlog.readmodel.reader import NotFoundError, Reader

if TYPE_CHECKING:
    from fairlog.audit.findings import Verification
    from fairlog.audit.history import History, HistoryQuery
    from fairlog.audit.moments import Moment
    from fairlog.audit.source import Origin
    from fairlog.audit.usage import Usage, UsageQuery
    from fairlog.engine.pool import Pool
    from fairlog.explain.results import DryRun, Explanation
    from fairlog_schemas.events import ConfigEvent
    from fairlog_schemas.records import Record


class LocalBackend(Backend):
    def __init__(self, files: tuple[str, ...]) -> None:
        self._files = files
        self._pools: dict[str, Pool] = {}  # kept, as standard input can be read only once

    def reading(self) -> AbstractContextManager[Origin]:
        from fairlog.audit.source import Origin
        from fairlog.cli.backends.progress import with_progress

        return with_progress(Origin(self._files))

    async def look(self, look: Look, pool: str | None, at: Moment | None) -> None:
        from fairlog.audit.source import view_at, views_at
        from fairlog.readmodel.memory import MemoryReader

        with self.reading() as origin:
            views = await views_at(origin, at) if pool is None else [await view_at(origin, pool, at)]
        last_ms = max((viewed.pool.time_ms for viewed in views), default=0)
        await look(MemoryReader(views), at.time_ms if at and at.time_ms else last_ms)

    @asynccontextmanager
    async def present(self, pools: Collection[str]) -> AsyncIterator[Reader]:
        from fairlog.readmodel.memory import MemoryReader

        await self._load(pools)
        yield MemoryReader(self._pools.values())

    async def configuration(self, pool: str) -> list[ConfigEvent]:
        from fairlog.audit.source import no_pool

        await self._load([pool])
        if not self._pools[pool].seq:
            raise no_pool(pool)
        return self._pools[pool].state.catalog.events()

    async def explanation(
        self, pool: str, workload: str, *, at: Moment | None, timeline: bool, quick: bool
    ) -> Explanation:
        from fairlog.explain.asking import ask

        with self.reading() as origin:
            return await ask(origin, pool, workload, at=at, timeline=timeline, quick=quick)

    async def history(self, query: HistoryQuery) -> History:
        from fairlog.audit.history import history

        with self.reading() as origin:
            return await history(origin, query)

    async def usage(self, query: UsageQuery) -> Usage:
        from fairlog.audit.usage import usage

        with self.reading() as origin:
            return await usage(origin, query, origin.present_ms())

    async def verify(self, pool: str | None, heads: Sequence[str], *, plain: bool, proofs: Proofs) -> Verification:
        from fairlog.audit.verify import verify

        with self.reading() as origin:
            return await verify(origin, pool=pool, heads=heads, plain=plain, **proofs._asdict())

    async def dry_run(self, records: Sequence[Record], required: int = 0) -> DryRun:
        from fairlog.explain.dry_run import dry_run

        await self._load([name := records[0].pool])
        with self.reading() as origin:
            return dry_run(self._pools[name], records, now_ms=origin.present_ms(), required=required)

    async def _load(self, names: Collection[str]) -> None:
        """A pool that has had no event is empty, as its first event would find it."""
        from fairlog.audit.source import pool_at, views_at
        from fairlog.engine.pool import Pool

        names = [name for name in names if name not in self._pools]
        with self.reading() as origin:
            if len(names) > 1:
                self._pools |= {viewed.pool.name: viewed.pool for viewed in await views_at(origin)}
            elif names:
                with suppress(NotFoundError):
                    self._pools[names[0]] = await pool_at(origin, names[0])
            for name in (name for name in names if name not in self._pools):
                self._pools[name] = Pool(name)
                if self._files:
                    origin.warn(f"the files after --from have nothing of pool {name}, so it is taken to be empty")
