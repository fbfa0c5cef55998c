"""What all requests share: connections, which are made when first needed, and processes for costly work."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from typing import Generic, TypeVar

from fairlog.api.identity import Identities
from fairlog.api.rates import Rates
from fairlog.api.workers import Workers
from fairlog.client.client import connect_to_kafka
from fairlog.dispatch.dispatcher import Dispatcher, open_dispatcher
from fairlog.errors import UnavailableError
from fairlog.log import connection
from fairlog.log.names import home_partition
from fairlog.log.topics import count_partitions
from fairlog.readmodel.reader import ViewNotReadyError
from fairlog.readmodel.redis_reader import RedisReader
from fairlog.readmodel.status import SystemStatus, system_status
from fairlog.service.patience import Patience
from fairlog.settings import Settings

T = TypeVar("T")
_PATIENCE_S = 15
_RECENT_S = 2
_SHORT_PATIENCE_S = 3  # a busy projector writes every two seconds


class Backend:
    """Nothing here outlives its use as a cache, so any instance can answer any request."""

    def __init__(
        self,
        settings: Settings,
        identities: Identities,
        rates: Rates,
        reader: RedisReader,
        dispatcher: Dispatcher,
        read_timeout_s: int,
    ) -> None:
        self.settings = settings
        self.identities = identities
        self.rates = rates
        self.reader = reader
        self.dispatcher = dispatcher
        self.closing = AsyncExitStack()
        self.stopping = asyncio.Event()
        self.scans = Workers(settings, read_timeout_s, size=4, share=2)  # whole ledgers, and rehearsals
        self.lookups = Workers(settings, read_timeout_s, size=3, share=2)  # an engine at one moment
        self.for_senders = Workers(settings, read_timeout_s, size=1, share=1)  # so that no reader holds up a report
        for workers in (self.scans, self.lookups, self.for_senders):
            self.closing.push_async_callback(workers.close)
        self._view_patience_s = _PATIENCE_S
        self._status: asyncio.Task[SystemStatus] | None = None
        self._status_s = 0.0
        self.client = _Lazy(self.closing, lambda: connect_to_kafka(settings, Patience(_PATIENCE_S))).get
        self.kafka = _Lazy(self.closing, lambda: connection.connect(settings)).get

    async def unavailable(self) -> list[str]:
        async def ask_kafka() -> None:
            kafka = await self.kafka()
            await kafka.describe([kafka.names.ledger])

        answers = await asyncio.gather(ask_kafka(), self.reader.progress(), return_exceptions=True)
        return [name for name, answer in zip(("Kafka", "Redis"), answers, strict=True) if isinstance(answer, Exception)]

    async def recent_status(self) -> SystemStatus:
        """However many dashboards poll, Kafka is asked once in a while."""
        if self._status is None or (self._status.done() and time.monotonic() - self._status_s > _RECENT_S):
            self._status, self._status_s = asyncio.create_task(system_status(self.settings)), time.monotonic()
        return await asyncio.shield(self._status)

    async def view_catches_up(self, pool: str) -> bool:
        """Whether it soon shows every entry that was committed before this call, whoever sent its event."""
        kafka = await self.kafka()
        partition = home_partition(pool, await count_partitions(kafka, kafka.names.ledger, create=True))
        ends = await kafka.end_offsets(kafka.names.ledger, [partition])
        with suppress(UnavailableError, TimeoutError):
            async with asyncio.timeout(_SHORT_PATIENCE_S):
                progress = await self.reader.progress()
                if progress.log and progress.is_written:
                    await self.reader.wait_for_offsets(progress.log, ends, _SHORT_PATIENCE_S)
                    return True
        return False

    async def let_the_view_reach(self, pool: str, seq: int) -> None:
        """A verdict stands without the view. Once a wait for it has been in vain, the next ones are short."""
        try:
            async with asyncio.timeout(self._view_patience_s):
                while (await self.reader.progress()).is_written:
                    with suppress(ViewNotReadyError):
                        await self.reader.wait_for_seq(pool, seq, 1)
                        self._view_patience_s = _PATIENCE_S
                        return
        except (UnavailableError, TimeoutError):
            self._view_patience_s = _SHORT_PATIENCE_S


@asynccontextmanager
async def open_backend(
    settings: Settings, identities: Identities, rates: Rates, read_timeout_s: int
) -> AsyncIterator[Backend]:
    async with RedisReader.open(settings) as reader, open_dispatcher(settings) as dispatcher:
        backend = Backend(settings, identities, rates, reader, dispatcher, read_timeout_s)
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
