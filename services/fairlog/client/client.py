"""The client: one connection's worth of publishing, waiting and following."""

import asyncio
import os
import re
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from functools import partial

from fairlog.client.attempts import Update
from fairlog.client.checks import CheckUpdate, follow_check
from fairlog.client.following import follow
from fairlog.client.records import Sendable, identified_records
from fairlog.client.watching import Change, watch_pool
from fairlog.errors import InputError
from fairlog.log import connection
from fairlog.log.names import home_partition
from fairlog.log.publisher import Publisher, open_publisher
from fairlog.log.topics import count_partitions
from fairlog.log.verdicts import Expected, Watch
from fairlog.service.patience import OnOutage, Patience
from fairlog.settings import Settings
from fairlog_schemas.events import DEFAULT_POOL
from fairlog_schemas.ledger import Entry
from fairlog_schemas.parts import NAME_PATTERN
from fairlog_schemas.records import Record

_EVENTS_PER_TRY = 2000  # what is sent again after an outage: far fewer than the ids that a pool remembers


class Client:
    """Made by `connect`. Tasks may share it."""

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

    async def publish(self, events: Iterable[Sendable]) -> None:
        """Send the events in order, and return once Kafka has stored them all."""
        await self._publish(identified_records(events))

    async def send(self, events: Iterable[Sendable]) -> list[Entry]:
        """Send the events in order, and return their ledger entries. A rejection is an entry, not an error."""
        records = identified_records(events)
        by_partition: dict[int, dict[int, bytes]] = defaultdict(dict)
        for index, record in enumerate(records):
            by_partition[home_partition(record.pool, self._partitions)][index] = record.json
        awaited = [(await self._watch(partition), Expected(some)) for partition, some in by_partition.items()]
        entries: dict[int, Entry] = {}
        with ExitStack() as stack:
            for watch, expected in awaited:
                await watch.expect(expected)
                stack.callback(watch.forget, expected)
            await self._publish(records)
            for watch, expected in awaited:
                await watch.wait(expected)
                entries |= expected.entries
        return [entries[index] for index in range(len(records))]

    def follow(self, executor: str, *, pool: str = DEFAULT_POOL) -> AsyncGenerator[Update, None]:
        """The live attempts of the workloads that name `executor`, and then every change to them, for ever."""
        return follow(self._settings, self._patience, _checked(pool), executor)

    def follow_check(self, check: str, *, pool: str = DEFAULT_POOL) -> AsyncGenerator[CheckUpdate, None]:
        """The work that awaits this admission check, and then every change to that, for ever."""
        return follow_check(self._settings, self._patience, _checked(pool), check)

    def watch(self, *, pool: str = DEFAULT_POOL) -> AsyncGenerator[Change, None]:
        """The pool's configuration and live workloads, and then every change to them, for ever."""
        return watch_pool(self._settings, self._patience, _checked(pool))

    async def _publish(self, records: list[Record]) -> None:
        for start in range(0, len(records), _EVENTS_PER_TRY):
            await self._patience.ride_out(partial(self._try_to_publish, records[start : start + _EVENTS_PER_TRY]))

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
                    lambda: self._closing.enter_async_context(connection.connect(self._settings))
                )
                self._watches[partition] = Watch(kafka, partition, self._patience)
                self._closing.push_async_callback(self._watches[partition].aclose)
            return self._watches[partition]


def _checked(pool: str) -> str:
    if not re.fullmatch(NAME_PATTERN, pool):
        raise InputError(f"{pool!r} is no name for a pool; write one that matches {NAME_PATTERN}")
    return pool


@asynccontextmanager
async def connect(
    environment: Mapping[str, str] | None = None, *, patience_s: float | None = 60, on_outage: OnOutage | None = None
) -> AsyncIterator[Client]:
    """Connect as the FAIRLOG_* variables say, or raise UnavailableError within seconds.

    From then on, each call rides out an outage for `patience_s`, or for ever if that is None. `on_outage` is told
    the error when an outage begins, and None when it is over.
    """
    settings = Settings.from_environment(os.environ if environment is None else environment)
    async with connection.connect(settings) as kafka:
        partitions = await count_partitions(kafka, kafka.names.events, create=True)
    async with AsyncExitStack() as closing:
        yield Client(settings, Patience(patience_s, on_outage), partitions, closing)
