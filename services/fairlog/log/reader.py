"""Reading a topic's committed records from given offsets."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from typing import NamedTuple, TypeVar

from aiokafka.errors import OffsetOutOfRangeError
from aiokafka.protocol.fetch import FetchRequest

from fairlog.errors import FairlogError
from fairlog.log.batches import Stored, committed_records
from fairlog.log.connection import Kafka, raise_for

T = TypeVar("T")
WAIT_MS = 500
_PARTITION_BYTES = 512 * 1024  # a larger batch still comes whole
_FETCH_BYTES = 4 * 1024 * 1024
_UNPACKED_BYTES = 8 * 1024 * 1024
_READ_COMMITTED = 1


class LostOffsetError(FairlogError):
    """The partition does not hold the offset that was asked for."""


class Fetched(NamedTuple):
    partition: int
    records: list[Stored]
    next_offset: int
    committed_end: int  # the end, or where the first open transaction begins
    end: int


class Reader:
    """`offsets` says where each partition's next read begins. A read that fails or is cancelled moves none."""

    def __init__(self, kafka: Kafka, topic: str, offsets: Mapping[int, int]) -> None:
        self.offsets = dict(offsets)
        self._kafka = kafka
        self._topic = topic
        self._turn = 0

    async def read(self, wait_ms: int = WAIT_MS) -> list[Fetched]:
        """One result for each partition. Wait up to `wait_ms` if there is nothing new."""
        results = await self._kafka.retrying(lambda: self._fetch_all(wait_ms))
        self.offsets.update((fetched.partition, fetched.next_offset) for fetched in results)
        return results

    async def read_to(self, ends: Mapping[int, int], patience_s: float | None = None) -> AsyncIterator[Fetched]:
        """Read until every partition has reached its end, or open transactions have held it back for `patience_s`."""
        reached: dict[int, int] = {}
        moved_s = time.monotonic()
        try:
            while patience_s is None or time.monotonic() - moved_s < patience_s:
                reached |= {p: self.offsets.pop(p) for p, offset in [*self.offsets.items()] if offset >= ends[p]}
                if not self.offsets:
                    return
                before = dict(self.offsets)
                for fetched in await self.read():
                    yield fetched
                if self.offsets != before:
                    moved_s = time.monotonic()
        finally:
            self.offsets |= reached

    async def _fetch_all(self, wait_ms: int) -> list[Fetched]:
        # The broker fills its answer in the order asked, so the partitions take turns at being first.
        self._turn = (self._turn + 1) % max(len(self.offsets), 1)
        partitions = list(self.offsets)
        led = await self._kafka.by_leader(self._topic, partitions[self._turn :] + partitions[: self._turn])
        if len(led) == 1:
            return await self._fetch(*led.popitem(), wait_ms)
        # A broker with nothing to say holds up the others' answers, so it may wait only briefly.
        fetches = [self._fetch(node, partitions, min(wait_ms, 25)) for node, partitions in led.items()]
        return [fetched for results in await asyncio.gather(*fetches) for fetched in results]

    async def _fetch(self, node: int, partitions: list[int], wait_ms: int) -> list[Fetched]:
        wanted = [(partition, self.offsets[partition], _PARTITION_BYTES) for partition in partitions]
        request = FetchRequest(wait_ms, 1, _FETCH_BYTES, _READ_COMMITTED, [(self._topic, wanted)])
        response = await self._kafka.client.send(node, request)
        raise_for(response.error_code, self._topic)
        results = []
        for partition, code, end, committed_end, _, aborted, _, data in response.topics[0][1]:
            offset = self.offsets[partition]
            if code == OffsetOutOfRangeError.errno:
                raise LostOffsetError(
                    f"partition {partition} of {self._topic} has no offset {offset}: its records were deleted or "
                    "the topic was made again; `fairlog restore` fills new topics from a backup"
                )
            raise_for(code, self._topic)
            records, next_offset = committed_records(data or b"", aborted or (), offset, _UNPACKED_BYTES)
            results.append(Fetched(partition, records, next_offset, committed_end, end))
        return results


async def read_range(kafka: Kafka, topic: str, partition: int, start: int, end: int) -> list[Stored]:
    """The committed records from `start` to before `end`."""
    reader = Reader(kafka, topic, {partition: start})
    records: list[Stored] = []
    while start < end:
        (fetched,) = await reader.read(wait_ms=0)
        records += (record for record in fetched.records if record.offset < end)
        if fetched.next_offset == start:
            break
        start = fetched.next_offset
    return records


async def find_last(
    kafka: Kafka, topic: str, partition: int, find: Callable[[list[Stored]], T | None], end: int | None = None
) -> T | None:
    """Show `find` ever longer tails of the partition, until it finds something or has seen all."""
    if end is None:
        end = (await kafka.end_offsets(topic, [partition], committed=True))[partition]
    first = (await kafka.start_offsets(topic, [partition]))[partition] if end else 0
    tail: list[Stored] = []
    window = 1
    while end > first:
        start = max(first, end - window)
        tail = await read_range(kafka, topic, partition, start, end) + tail
        if tail and (found := find(tail)) is not None:
            return found
        end, window = start, window * 2
    return None
