"""Holds one partition of the events topic against the ledger: each record is there unaltered, or has an excuse."""

from collections import deque
from collections.abc import Sequence
from typing import Self

from fairlog.archive.catalog import Mark
from fairlog.audit.findings import DifferenceError, SourceCounts
from fairlog.log.arrivals import event_in, may_be_schedulers_time
from fairlog.log.batches import Stored
from fairlog.log.connection import Kafka
from fairlog.log.names import forwarded_from, forwarded_mark, home_partition
from fairlog.log.positions import read_stored_position
from fairlog.log.reader import Reader
from fairlog.log.topics import Log
from fairlog_schemas.ledger import Entry, Source
from fairlog_schemas.records import Record
from fairlog_schemas.times import format_time, parse_time

PATIENCE_S = 3.0  # a commit shows within moments; a transaction that stays open hides what follows it


class _Cursor:
    """A partition's committed records, one by one."""

    def __init__(self, kafka: Kafka, partition: int, offset: int) -> None:
        self.is_held_back = False
        self._kafka = kafka
        self._partition = partition
        self._offset = offset
        self._records: deque[Stored] = deque()

    async def next_before(self, end: int) -> Stored | None:
        if not self._records and self._offset < end and not self.is_held_back:
            await self._fill(end)
        return self._records.popleft() if self._records and self._records[0].offset < end else None

    async def end(self) -> int:
        return (await self._kafka.end_offsets(self._kafka.names.events, [self._partition]))[self._partition]

    async def _fill(self, end: int) -> None:
        reader = Reader(self._kafka, self._kafka.names.events, {self._partition: self._offset})
        async for fetched in reader.read_to({self._partition: end}, PATIENCE_S):
            self._offset = fetched.next_offset
            if fetched.records:
                return self._records.extend(fetched.records)
        self.is_held_back = self._offset < end
        return None


class EventCheck:
    """Give it the partition's entries in order, and then `finish`. With `only`, it passes over other pools.

    `firsts` say, by partition, where Kafka's records begin.
    """

    def __init__(
        self,
        kafka: Kafka,
        log: Log,
        partition: int,
        firsts: Sequence[Mark],
        only: str | None,
        counts: SourceCounts,
        unchecked: list[str],
    ) -> None:
        self.position = firsts[partition].position  # each record before it is accounted for
        self.forwarded = dict(firsts[partition].forwarded)  # as in a Mark
        self._firsts = firsts
        self._kafka = kafka
        self._log = log
        self._partition = partition
        self._only = only
        self._counts = counts
        self._unchecked = unchecked
        self._cursor = _Cursor(kafka, partition, self.position)
        self._homes: dict[int, tuple[_Cursor, int]] = {}  # where forwarded copies are sought, and up to which offset
        self._stored_position = 0
        self._next_offset = 0
        self._off_the_stamps: set[str] = set()

    async def open(self) -> Self:
        self._stored_position = await read_stored_position(self._kafka, self._log.id, self._partition)
        return self

    async def check(self, entry: Entry, time_before_ms: int) -> None:
        if home_partition(entry.pool, self._log.partitions) != self._partition:
            raise _differs(entry, "it is not on its pool's partition")
        if entry.source is None or entry.source.log != self._log.id:
            if self._next_offset or not (entry.source or self._log.restores):
                raise _differs(entry, "it names no event of this log, and no restore wrote it")
            self._counts.restored += 1
            return
        stored = await self._source_of(entry, entry.source)
        record = _read(stored)
        if record is None or record.json != bytes(entry.event):
            raise _differs(entry, f"its event is not the one at {self._place(stored.offset)}")
        self._check_time(entry, time_before_ms, stored.timestamp)
        self._counts.matched += 1

    def _check_time(self, entry: Entry, time_before_ms: int, stamp_ms: int) -> None:
        try:
            time_ms = parse_time(entry.time)
        except ValueError:
            return  # the auditor tells of that
        if time_ms == max(time_before_ms, stamp_ms):
            return
        if not may_be_schedulers_time(time_ms, time_before_ms, stamp_ms):
            time = format_time(max(time_before_ms, stamp_ms))
            raise _differs(entry, f"its time is {entry.time}, but the broker's stamp on its event makes it {time}")
        if entry.pool not in self._off_the_stamps:
            self._off_the_stamps.add(entry.pool)
            self._unchecked.append(
                f"some times in pool {entry.pool}, first at seq {entry.seq}, are a scheduler's and not the broker's"
            )

    async def pass_strays(self, before_ms: int) -> None:
        """Instead of `finish`: go on over the older records that were forwarded or are dead, up to the next event."""
        while (stored := await self._cursor.next_before(self._stored_position)) and stored.timestamp < before_ms:
            if (record := _read(stored)) and home_partition(record.pool, self._log.partitions) == self._partition:
                return
            await self._excuse(stored)

    async def finish(self) -> None:
        while stored := await self._cursor.next_before(self._stored_position):
            await self._excuse(stored)
        end = await self._cursor.end()
        while stored := await self._cursor.next_before(end):
            if self._only is None or ((record := _read(stored)) and record.pool == self._only):
                self._counts.undecided += 1

    async def _source_of(self, entry: Entry, source: Source) -> Stored:
        if source.partition != self._partition or source.offset < self._next_offset:
            raise _differs(entry, "its source is on another partition, or was taken before")
        self._next_offset = source.offset + 1
        while stored := await self._cursor.next_before(self._next_offset):
            if stored.offset == source.offset:
                self._pass(stored)
                return stored
            await self._excuse(stored)
        raise _differs(entry, f"there is no event at {self._place(source.offset)}, which it names as its source")

    async def _excuse(self, stored: Stored) -> None:
        """For a record that a scheduler has passed, and that has no entry."""
        if (record := _read(stored)) is None:
            self._counts.dead += self._only is None
        elif self._only in (None, record.pool):
            home = home_partition(record.pool, self._log.partitions)
            if home == self._partition or not await self._was_forwarded(stored, record, home):
                lack = "has no entry" if home == self._partition else "never reached its pool's partition"
                raise DifferenceError("source", f"the event at {self._place(stored.offset)} {lack}", record.pool)
            self._counts.forwarded += 1
        self._pass(stored)

    def _pass(self, stored: Stored) -> None:
        self.position = stored.offset + 1
        if origin := forwarded_from(stored.headers):
            self.forwarded[origin[0]] = max(origin[1] + 1, self.forwarded.get(origin[0], 0))

    async def _was_forwarded(self, stored: Stored, record: Record, home: int) -> bool:
        """Copies arrive in the order of their originals, so one pass over each home finds them all."""
        if stored.offset < self._firsts[home].forwarded.get(self._partition, 0):  # the copy was trimmed
            return True
        cursor, end = self._homes.get(home) or (_Cursor(self._kafka, home, self._firsts[home].position), 0)
        mark = forwarded_mark(self._partition, stored.offset)
        for is_stale in (True, False):
            end = end if is_stale else await cursor.end()
            self._homes[home] = (cursor, end)
            while copy := await cursor.next_before(end):
                if mark in copy.headers and copy.value == record.json:
                    return True
        if cursor.is_held_back:
            self._unchecked.append(f"an open transaction hides events that were forwarded to partition {home}")
        return cursor.is_held_back

    def _place(self, offset: int) -> str:
        return f"offset {offset} of partition {self._partition} of {self._kafka.names.events}"


def _read(stored: Stored) -> Record | None:
    """None for a dead record."""
    return None if isinstance(event := event_in(stored), str) else event


def _differs(entry: Entry, message: str) -> DifferenceError:
    return DifferenceError("source", message, entry.pool, entry.seq)
