"""The client's way to the log when it has Kafka."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from functools import partial

from fairlog.audit.replica import Replica
from fairlog.client.checks import CheckUpdate, follow_check
from fairlog.client.following import Move, MoveMaker
from fairlog.log.connection import Kafka, connect
from fairlog.log.names import home_partition
from fairlog.log.publisher import Publisher, open_publisher
from fairlog.log.topics import count_partitions, open_log, read_log
from fairlog.log.verdicts import Expected, Watch
from fairlog.service.patience import Patience
from fairlog.settings import Settings
from fairlog_schemas.ledger import Entry
from fairlog_schemas.records import Record

_EVENTS_PER_TRY = 2000  # what is sent again after an outage: far fewer than the ids that a pool remembers


class OverKafka:
    def __init__(self, settings: Settings, patience: Patience, partitions: int, closing: AsyncExitStack) -> None:
        self._settings = settings
        self._patience = patience
        self._partitions = partitions
        self._closing = closing
        self._publisher: Publisher | None = None
        self._publisher_closing = AsyncExitStack()
        self._publishing = asyncio.Lock()
        self._watches: dict[int, Watch] = {}
        self._opening_watch = asyncio.Lock()
        closing.push_async_callback(self._publisher_closing.aclose)

    async def publish(self, records: list[Record]) -> None:
        for start in range(0, len(records), _EVENTS_PER_TRY):
            await self._patience.ride_out(partial(self._try_to_publish, records[start : start + _EVENTS_PER_TRY]))

    async def send(self, records: list[Record]) -> list[Entry]:
        by_partition: dict[int, dict[int, bytes]] = defaultdict(dict)
        for index, record in enumerate(records):
            by_partition[home_partition(record.pool, self._partitions)][index] = record.json
        awaited = [(await self._watch(partition), Expected(some)) for partition, some in by_partition.items()]
        entries: dict[int, Entry] = {}
        with ExitStack() as stack:
            for watch, expected in awaited:
                await watch.expect(expected)
                stack.callback(watch.forget, expected)
            await self.publish(records)
            for watch, expected in awaited:
                await watch.wait(expected)
                entries |= expected.entries
        return [entries[index] for index in range(len(records))]

    def moves(self, pool: str) -> AsyncGenerator[Move, None]:
        return pool_as_it_moves(self._settings, self._patience, pool)

    def follow_check(self, pool: str, check: str) -> AsyncGenerator[CheckUpdate, None]:
        return follow_check(self.moves(pool), check)

    async def _try_to_publish(self, records: list[Record]) -> None:
        async with self._publishing:
            # One that fails or is cancelled is not put back, as nothing is known of its last write.
            publisher, self._publisher = self._publisher, None
            if publisher is None:
                await self._publisher_closing.aclose()
                publisher = await self._publisher_closing.enter_async_context(open_publisher(self._settings))
            await publisher.publish(records)
            self._publisher = publisher

    async def _watch(self, partition: int) -> Watch:
        async with self._opening_watch:
            if partition not in self._watches:
                kafka = await self._patience.ride_out(
                    lambda: self._closing.enter_async_context(connect(self._settings))
                )
                self._watches[partition] = Watch(kafka, partition, self._patience)
                self._closing.push_async_callback(self._watches[partition].aclose)
            return self._watches[partition]


@asynccontextmanager
async def over_kafka(settings: Settings, patience: Patience) -> AsyncIterator[OverKafka]:
    async with connect(settings) as kafka:
        partitions = await count_partitions(kafka, kafka.names.events, create=True)
    async with AsyncExitStack() as closing:
        yield OverKafka(settings, patience, partitions, closing)


async def pool_as_it_moves(settings: Settings, patience: Patience, name: str) -> AsyncGenerator[Move, None]:
    """First at the ledger's end. From there on, its engine tracks what changes."""
    async with AsyncExitStack() as stack:
        kafka = await patience.ride_out(lambda: stack.enter_async_context(connect(settings)))
        replica = await patience.ride_out(lambda: Replica.from_snapshot(kafka, name))
        maker = MoveMaker(replica.pool, lambda: patience.ride_out(lambda: _log_id(kafka)))
        async for _ in replica.follow(kafka, patience, maker.observe):
            yield maker.take()


async def _log_id(kafka: Kafka) -> str:
    return (await read_log(kafka) or await open_log(kafka)).id
