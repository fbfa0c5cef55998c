"""Direct access to Kafka and Redis. What Redis does not hold is worked out from the ledger."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from fairlog.cli.backends.interface import LiveBackend, Look, Progress
from fairlog.cli.backends.local import LocalBackend
from fairlog.cli.output import note
from fairlog.errors import UnavailableError
from fairlog.readmodel.reader import Reader, ViewNotReadyError
from fairlog.settings import Settings
from fairlog_schemas.events import ConfigEvent, PoolSet

if TYPE_CHECKING:
    from fairlog.audit.moments import Moment
    from fairlog.configuration.applying import Sender
    from fairlog.heartbeats.reading import ReadOutput
    from fairlog.log.dead import DeadRecords
    from fairlog.log.entries import Head
    from fairlog.readmodel.status import SystemStatus
    from fairlog_schemas.records import Record

_REBUILD_PATIENCE_S = 5
_SCHEDULER_PATIENCE_S = 5


class KafkaBackend(LocalBackend, LiveBackend):
    def __init__(self, settings: Settings) -> None:
        super().__init__(files=())
        self._settings = settings

    def require_address(self) -> None:
        _ = self._settings.kafka

    async def look(self, look: Look, pool: str | None, at: Moment | None) -> None:
        if at is not None:
            return await super().look(look, pool, at)
        from fairlog.readmodel.redis_reader import RedisReader

        async def once(*, whole: bool = True) -> None:
            if pool is None and whole and not (progress := await reader.progress()).whole:
                raise progress.not_ready()
            await look(reader, int(time.time() * 1000))

        async with RedisReader.open(self._settings) as reader:
            with suppress(ViewNotReadyError):
                return await once()
            from fairlog.service.patience import Patience

            with suppress(ViewNotReadyError):
                return await Patience(_REBUILD_PATIENCE_S).ride_out(once, _is_rebuilding)
            return await once(whole=False)  # part of the list of pools is the last resort

    @asynccontextmanager
    async def present(self, pools: Collection[str]) -> AsyncIterator[Reader]:
        from fairlog.configuration.current import wait_for_the_present
        from fairlog.readmodel.redis_reader import RedisReader

        async with RedisReader.open(self._settings) as reader:
            for pool in pools:
                await wait_for_the_present(self._settings, reader, pool)
            yield reader

    async def configuration(self, pool: str) -> list[ConfigEvent]:
        """Sending must work without Redis too."""
        from fairlog.configuration.in_view import configuration_in_view

        shown = await configuration_in_view(self._settings, pool)
        return await super().configuration(pool) if shown is None else shown

    async def status(self) -> SystemStatus:
        from fairlog.readmodel.status import system_status

        return await system_status(self._settings)

    @asynccontextmanager
    async def output(self, pool: str) -> AsyncIterator[ReadOutput]:
        from fairlog.heartbeats.outputs import Outputs
        from fairlog.heartbeats.reading import read_output
        from fairlog.heartbeats.roll import REPLY_TIMEOUT_S
        from fairlog.readmodel.connection import connect
        from fairlog.readmodel.redis_reader import RedisReader

        async with connect(self._settings, REPLY_TIMEOUT_S) as redis:
            yield partial(read_output, Outputs(redis, self._settings, pool), RedisReader(redis), pool)

    async def dead(self, limit: int) -> DeadRecords:
        from fairlog.log.dead import last_dead

        return await last_dead(self._settings, limit)

    async def ledger(
        self, pool: str | None, after: Mapping[str, Head], take: Callable[[list[bytes]], None], *, follow: bool
    ) -> None:
        from fairlog.log.ledger import read_ledger

        async with aclosing(read_ledger(self._settings, pool=pool, after=after, follow=follow, warn=note)) as batches:
            async for lines in batches:
                take([line.line for line in lines])

    async def pool_settings(self, pool: str) -> PoolSet | None:
        """From Kafka alone, as `publish` needs neither Redis nor a scheduler. Events that wait may change them."""
        from fairlog.audit.replica import Replica
        from fairlog.configuration.current import wait_for_the_scheduler
        from fairlog.log.connection import connect
        from fairlog.log.topics import read_log

        async with connect(self._settings) as kafka:
            if await read_log(kafka) is None:
                return PoolSet()
            try:
                await wait_for_the_scheduler(self._settings, pool, _SCHEDULER_PATIENCE_S)
            except UnavailableError:
                return None
            replica = await Replica.from_snapshot(kafka, pool)
            await replica.advance(kafka)
        return replica.pool.state.catalog.settings

    def sender(self) -> AbstractAsyncContextManager[Sender]:
        from fairlog.log.publisher import open_publisher

        return open_publisher(self._settings)

    async def publish(self, records: Sequence[Record], progress: Progress) -> list[str]:
        from fairlog.log.publisher import publish

        await publish(self._settings, records, progress)
        return []  # Kafka takes anything


def _is_rebuilding(error: BaseException) -> bool:
    return isinstance(error, ViewNotReadyError)
