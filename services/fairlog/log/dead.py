"""Records that belong to no pool's ledger."""

from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress

import msgspec

from fairlog.log.connection import connect
from fairlog.log.reader import Reader
from fairlog.log.topics import count_partitions
from fairlog.settings import Settings
from fairlog_schemas.ledger import Source


class DeadRecord(msgspec.Struct, frozen=True):
    """The record itself stays in the events topic, at `source`. `excerpt` is its start, with odd bytes escaped."""

    source: Source
    time: str
    cause: str
    bytes: int
    excerpt: str


async def read_dead(settings: Settings) -> AsyncIterator[DeadRecord]:
    """Oldest first."""
    async with connect(settings) as kafka:
        topic = kafka.names.dead
        partitions = range(await count_partitions(kafka, topic))
        reader = Reader(kafka, topic, await kafka.start_offsets(topic, partitions))
        async for fetched in reader.read_to(await kafka.end_offsets(topic, partitions), patience_s=3):
            for record in fetched.records:
                with suppress(msgspec.DecodeError):  # something that no scheduler wrote
                    yield msgspec.json.decode(record.value or b"", type=DeadRecord)


class DeadRecords(msgspec.Struct, frozen=True):
    """The last `items` of `total`."""

    items: list[DeadRecord]
    total: int


async def last_dead(settings: Settings, limit: int) -> DeadRecords:
    records: deque[DeadRecord] = deque(maxlen=min(limit, 2**31))
    total = 0
    async for record in read_dead(settings):
        records.append(record)
        total += 1
    return DeadRecords(list(records), total)
