"""Sending events, and waiting for their verdicts."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import NamedTuple

from fairlog.errors import UnavailableError
from fairlog.log.connection import Kafka, connect
from fairlog.log.group import describe_group
from fairlog.log.names import home_partition
from fairlog.log.topics import count_partitions
from fairlog.log.verdicts import Expected, NoVerdictError, Watch, no_verdict
from fairlog.log.writer import Destination, Message, Writer, open_writer
from fairlog.service.patience import Patience
from fairlog.settings import Settings
from fairlog_schemas.ledger import Entry
from fairlog_schemas.records import Record

__all__ = ["NoVerdictError", "Publisher", "UnacknowledgedError", "open_publisher", "publish", "publish_and_wait"]

Progress = Callable[[int], object]  # told how many more events are done
VERDICT_TIMEOUT_S = 30.0
_NO_SCHEDULER_S = 3.0
_CHUNK_BYTES = 512 * 1024


class UnacknowledgedError(UnavailableError):
    """Kafka failed during a send. The events that `progress` was told of are stored; later ones may or may not be."""


class Receipt(NamedTuple):
    """Where an event is. Its entry's `source` says the same."""

    partition: int
    offset: int


class Publisher:
    """Made by `open_publisher`. Tasks may share it. After any error but NoVerdictError, open another."""

    def __init__(self, kafka: Kafka, writer: Writer, partitions: int) -> None:
        self._kafka = kafka
        self._writer = writer
        self._partitions = partitions

    async def publish(self, records: Iterable[Record], progress: Progress | None = None) -> list[Receipt]:
        """Send the events in order, each keyed by its pool, and return once Kafka has acknowledged them all."""
        receipts: list[Receipt] = []
        for chunk in _chunks(records):
            homes = [(self._kafka.names.events, home_partition(record.pool, self._partitions)) for record in chunk]
            messages: dict[Destination, list[Message]] = defaultdict(list)
            for home, record in zip(homes, chunk, strict=True):
                messages[home].append((record.pool.encode(), record.json, ()))
            try:
                written = await self._writer.write(messages)
            except UnavailableError as error:
                raise UnacknowledgedError(str(error)) from error
            offsets = {home: (offset for batch in batches for offset in batch) for home, batches in written.items()}
            receipts += (Receipt(home[1], next(offsets[home])) for home in homes)
            if progress:
                progress(len(chunk))
        return receipts

    async def publish_and_wait(
        self, records: Sequence[Record], progress: Progress | None = None, timeout_s: float = VERDICT_TIMEOUT_S
    ) -> list[Entry]:
        """Each event's entry, in the events' order. `timeout_s` counts from the ledger's last sign of life."""
        partitions = {home_partition(record.pool, self._partitions) for record in records}
        starts = await self._kafka.end_offsets(self._kafka.names.ledger, partitions, committed=True)
        receipts = await self.publish(records)
        entries: dict[int, Entry] = {}
        for partition, start in starts.items():
            offsets = {index: each.offset for index, each in enumerate(receipts) if each.partition == partition}
            async with (
                connect(self._kafka.settings) as kafka,
                aclosing(Watch(kafka, partition, Patience(timeout_s), start)) as watch,
            ):
                await watch.expect(expected := Expected(offsets, progress))
                await watch.wait(expected, self._require_scheduler)
            entries |= expected.entries
        return [entries[index] for index in range(len(receipts))]

    async def _require_scheduler(self, silent_s: float) -> None:
        if silent_s > _NO_SCHEDULER_S and not (await describe_group(self._kafka, "scheduler")).members:
            raise no_verdict("no scheduler is running", "start one with `fairlog scheduler`")


@asynccontextmanager
async def open_publisher(settings: Settings) -> AsyncIterator[Publisher]:
    """It makes the topics if they are missing, so events may be sent before any scheduler has run."""
    async with connect(settings) as kafka:
        partitions = await count_partitions(kafka, kafka.names.events, create=True)
        async with open_writer(settings) as writer:
            yield Publisher(kafka, writer, partitions)


async def publish(settings: Settings, records: Iterable[Record], progress: Progress | None = None) -> list[Receipt]:
    async with open_publisher(settings) as publisher:
        return await publisher.publish(records, progress)


async def publish_and_wait(
    settings: Settings,
    records: Sequence[Record],
    progress: Progress | None = None,
    timeout_s: float = VERDICT_TIMEOUT_S,
) -> list[Entry]:
    async with open_publisher(settings) as publisher:
        return await publisher.publish_and_wait(records, progress, timeout_s)


def _chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    chunk, size = [], 0
    for record in records:
        chunk.append(record)
        size += len(record.json)
        if size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
