"""What all requests share: connections, which are made when first needed, and threads for long work."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from typing import Generic, TypeVar

from fairlog import client
from fairlog.api.identity import Identities
from fairlog.api.lanes import Lane
from fairlog.api.past import Past
from fairlog.api.rates import Rates
from fairlog.errors import UnavailableError
from fairlog.log import connection
from fairlog.log.names import home_partition
from fairlog.log.topics import count_partitions
from fairlog.readmodel.reader import NODES, NoSuchPoolError
from fairlog.readmodel.redis_reader import SILENT_AFTER_S, RedisReader
from fairlog.settings import Settings

T = TypeVar("T")
_PATIENCE_S = 15


class Backend:
    """Nothing here outlives its use as a cache, so any instance can answer any request."""

    def __init__(self, settings: Settings, identities: Identities, rates: Rates, reader: RedisReader) -> None:
        self.settings = settings
        self.identities = identities
        self.rates = rates
        self.reader = reader
        self.closing = AsyncExitStack()
        self.stopping = asyncio.Event()
        self.scans = self.closing.enter_context(Lane("scan", threads=2))
        self.present = Past(settings, self.closing.enter_context(Lane("present")))
        self.past = Past(settings, self.closing.enter_context(Lane("past")))
        self.client = _Lazy(self.closing, lambda: client.connect(os.environ, patience_s=_PATIENCE_S)).get
        self.kafka = _Lazy(self.closing, lambda: connection.connect(settings)).get

    async def unavailable(self) -> list[str]:
        async def ask_kafka() -> None:
            kafka = await self.kafka()
            await kafka.describe([kafka.names.ledger])

        answers = await asyncio.gather(ask_kafka(), self.reader.progress(), return_exceptions=True)
        return [name for name, answer in zip(("Kafka", "Redis"), answers, strict=True) if isinstance(answer, Exception)]

    async def shows(self, pool: str) -> bool:
        try:
            await self.reader.rows(pool, NODES, "")
        except NoSuchPoolError:
            return False
        return True

    async def wait_for_the_view(self, pool: str) -> None:
        """Return once it shows every entry that was committed before this call, whoever sent its event."""
        kafka = await self.kafka()
        partition = home_partition(pool, await count_partitions(kafka, kafka.names.ledger, create=True))
        ends = await kafka.end_offsets(kafka.names.ledger, [partition])
        progress = await self.reader.progress()
        if progress.log is None:
            raise progress.not_ready()
        await self.reader.wait_for_offsets(progress.log, ends, _PATIENCE_S)

    async def let_the_view_reach(self, pool: str, seq: int) -> None:
        """A verdict stands without the view, whose answers then say that they are stale."""
        with suppress(UnavailableError):
            if min((await self.reader.progress()).silent_s.values(), default=SILENT_AFTER_S) < SILENT_AFTER_S:
                await self.reader.wait_for_seq(pool, seq, _PATIENCE_S)


@asynccontextmanager
async def open_backend(settings: Settings, identities: Identities, rates: Rates) -> AsyncIterator[Backend]:
    async with RedisReader.open(settings) as reader:
        backend = Backend(settings, identities, rates, reader)
        async with backend.closing:
            yield backend


class _Lazy(Generic[T]):
    def __init__(self, closing: AsyncExitStack, opener: Callable[[], AbstractAsyncContextManager[T]]) -> None:
        self._open: Callable[[], Awaitable[T]] = lambda: closing.enter_async_context(opener())
        self._opening: asyncio.Future[T] | None = None

    async def get(self) -> T:
        """All who ask meanwhile share one attempt, and its failure."""
        if self._opening is None or (self._opening.done() and self._opening.exception()):
            self._opening = asyncio.ensure_future(self._open())
        return await asyncio.shield(self._opening)
