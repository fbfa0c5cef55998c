"""Reading a topic's committed records from given offsets."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

from aiokafka.errors import CorruptRecordException, OffsetOutOfRangeError

from fairlog.errors import FairlogError
from fairlog.log.batches import ChecksumError, Stored, committed_records
from fairlog.log.connection import Kafka, raise_for
from fairlog.log.internals import FetchRequest

T = TypeVar("T")
REPAIR = "`fairlog salvage` saves what is sound, and `fairlog restore` fills new topics with it"
WAIT_MS = 500
_PARTITION_BYTES = 512 * 1024  # a larger batch still comes whole
_FETCH_BYTES = 4 * 1024 * 1024
_UNPACKED_BYTES = 8 * 1024 * 1024
_READ_COMMITTED = 1


class LostOffsetError(FairlogError):
    """The partition does not hold the offset that was asked for, or not as it was written."""

    def __init__(self, loss: str) -> None:
        super().__init__(f"{loss}; {REPAIR}")
        self.loss = loss


class RottenBatchError(LostOffsetError):
    """The batch that holds the offset fails its checksum. Those after it may be sound."""


class Fetched(NamedTuple):
    partition: int
    records: list[Stored]
    next_offset: int
    committed_end: int  # the end, or where the first open transaction begins
    end: int


class _Answer(NamedTuple):
    """A broker that throttles us answers at once, with no results."""

    results: list[Fetched]
    throttle_ms: int


class Reader:
    """`offsets` says where each partition's next read begins. A read that fails or is cancelled moves none."""

    def __init__(self, kafka: Kafka, topic: str, offsets: Mapping[int, int]) -> None:
        self.offsets = dict(offsets)
        self._kafka = kafka
        self._topic = topic
        self._turn = 0
        self._most_bytes = _FETCH_BYTES

    async def read(self, wait_ms: int = WAIT_MS) -> list[Fetched]:
        """One result for each partition. Wait up to `wait_ms` if there is nothing new, and for any quota."""
        # The broker fills its answer in the order asked, so the partitions take turns at being first.
        self._turn = (self._turn + 1) % max(len(self.offsets), 1)
        partitions = list(self.offsets)
        unanswered = partitions[self._turn :] + partitions[: self._turn]
        results: dict[int, Fetched] = {}
        while unanswered:
            answers = await self._kafka.retrying(partial(self._fetch_all, unanswered, wait_ms))
            results |= {fetched.partition: fetched for answer in answers for fetched in answer.results}
            if unanswered := [partition for partition in unanswered if partition not in results]:
                # An answer that alone exceeds the quota would be withheld every time.
                self._most_bytes = max(min(self._most_bytes, _PARTITION_BYTES) // 4, 1)
                await asyncio.sleep(max(answer.throttle_ms for answer in answers) / 1000)
            else:
                self._most_bytes = min(2 * self._most_bytes, _FETCH_BYTES)
        self.offsets.update((fetched.partition, fetched.next_offset) for fetched in results.values())
        return list(results.values())

    async def read_to(self, ends: Mapping[int, int], patience_s: float | None = None) -> AsyncIterator[Fetched]:
        """Read until every partition has reached its end, or open transactions have held it back for `patience_s`."""
        reached: dict[int, int] = {}
        moved_s = time.monotonic()
        try:
            while True:
                reached |= {p: self.offsets.pop(p) for p, offset in [*self.offsets.items()] if offset >= ends[p]}
                if not self.offsets:
                    return
                before = dict(self.offsets)
                for fetched in await self.read(0 if patience_s == 0 else WAIT_MS):
                    yield fetched
                if self.offsets != before:
                    moved_s = time.monotonic()
                elif patience_s is not None and time.monotonic() - moved_s >= patience_s and await self._has_read_all():
                    return
        finally:
            self.offsets |= reached

    async def _has_read_all(self) -> bool:
        """An empty fetch does not tell, as a new leader serves less than the old one did for a moment."""
        ends = await self._kafka.end_offsets(self._topic, self.offsets, committed=True)
        return all(offset >= ends[partition] for partition, offset in self.offsets.items())

    async def _fetch_all(self, partitions: list[int], wait_ms: int) -> list[_Answer]:
        led = await self._kafka.by_leader(self._topic, partitions)
        if len(led) == 1:
            return [await self._fetch(*led.popitem(), wait_ms)]
        # A broker with nothing to say holds up the others' answers, so it may wait only briefly.
        return await asyncio.gather(*(self._fetch(node, some, min(wait_ms, 25)) for node, some in led.items()))

    async def _fetch(self, node: int, partitions: list[int], wait_ms: int) -> _Answer:
        wanted = [(partition, self.offsets[partition], _PARTITION_BYTES) for partition in partitions]
        request = FetchRequest(wait_ms, 1, self._most_bytes, _READ_COMMITTED, [(self._topic, wanted)])
        response = await self._kafka.client.send(node, request)
        raise_for(response.error_code, self._topic)
        answers = [answer for _, of_topic in response.topics for answer in of_topic]
        for partition, code, *_ in answers:
            if code == OffsetOutOfRangeError.errno:
                await self._kafka.confirm_leader(self._topic, partition, node)
        return _Answer([self._opened(*answer) for answer in answers], response.throttle_time_ms)

    def _opened(
        self, partition: int, code: int, end: int, committed_end: int, _start: int, aborted: Any, data: bytes | None
    ) -> Fetched:
        offset, place = self.offsets[partition], f"partition {partition} of {self._topic}"
        try:
            raise_for(code, self._topic)
            records, next_offset = committed_records(data or b"", aborted or (), offset, _UNPACKED_BYTES)
        except OffsetOutOfRangeError:
            unless = "" if self._kafka.settings.archive else " (after a trim, set FAIRLOG_ARCHIVE)"
            loss = f"has no offset {offset}: its records were deleted{unless} or the topic was made again"
            raise LostOffsetError(f"{place} {loss}") from None
        except (ChecksumError, CorruptRecordException) as error:
            kind = RottenBatchError if isinstance(error, ChecksumError) else LostOffsetError
            raise kind(f"{place} is corrupt on its leader's disk at offset {offset}") from None
        return Fetched(partition, records, next_offset, committed_end, end)


async def read_range(kafka: Kafka, topic: str, partition: int, start: int, end: int) -> list[Stored]:
    """The committed records from `start` to before `end`."""
    fetches = Reader(kafka, topic, {partition: start}).read_to({partition: end}, patience_s=0)
    return [record async for fetched in fetches for record in fetched.records if record.offset < end]


async def read_remaining(kafka: Kafka, topic: str, partition: int, start: int, end: int) -> list[Stored]:
    """As `read_range`, less what a trim or an erasure has deleted, even meanwhile."""
    while True:
        try:
            return await read_range(kafka, topic, partition, start, end)
        except LostOffsetError:
            if (first := (await kafka.start_offsets(topic, [partition]))[partition]) <= start:
                raise
            start = first


async def read_records(
    kafka: Kafka, topic: str, partition: int, start: int = 0, patience_s: float | None = None
) -> AsyncGenerator[Stored, None]:
    """Those that the partition still has, from `start` to its present end."""
    start = max(start, (await kafka.start_offsets(topic, [partition]))[partition])
    ends = await kafka.end_offsets(topic, [partition])
    async for fetched in Reader(kafka, topic, {partition: start}).read_to(ends, patience_s):
        for record in fetched.records:
            yield record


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
        tail = await read_remaining(kafka, topic, partition, start, end) + tail
        if tail and (found := find(tail)) is not None:
            return found
        end, window = start, window * 2
    return None
