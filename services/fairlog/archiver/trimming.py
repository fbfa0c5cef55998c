"""Deleting from Kafka what is old, and what the archive has just been shown to hold.

The cut is noted in the archive before anything is deleted. So a reader that finds Kafka's start gone can always tell
where to go on, and a trim that is interrupted is finished by the next.
"""

import time
from collections.abc import AsyncIterator, Callable
from itertools import chain
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from fairlog.archive.catalog import Mark, Marks
from fairlog.archive.files import Archive, required_archive
from fairlog.archive.payloads import next_bare
from fairlog.audit.archived.listing import check_listing
from fairlog.audit.archived.segments import check_run, runs_of
from fairlog.audit.auditor import read_entry
from fairlog.audit.findings import DifferenceError, SourceCounts
from fairlog.audit.live.events import EventCheck
from fairlog.audit.replica import ViewedPartition
from fairlog.audit.vouchers import Vouchers
from fairlog.errors import UnavailableError
from fairlog.log.archived import firsts_in_kafka, require_covered
from fairlog.log.connection import Kafka, connect
from fairlog.log.deleting import delete_before
from fairlog.log.entries import Chain, DamagedLedgerError, Joiner, read_link
from fairlog.log.reader import LostOffsetError, Reader
from fairlog.log.snapshots import Snapshot, SnapshotStore
from fairlog.log.topics import Log, no_topic_error, read_log
from fairlog.readmodel.snapshot import SNAPSHOT_VERSION
from fairlog.settings import Settings
from fairlog_schemas.ledger import is_stand_in
from fairlog_schemas.times import parse_time


class Trimmed(Struct, frozen=True, kw_only=True):
    """What one partition lost, or would lose. `records` are those of the events topic.

    `stopped_by` is `archive` if older entries wait to be archived. After a `problem`, it has lost nothing new.
    """

    partition: int
    entries: int = 0
    records: int = 0
    stopped_by: Literal["age", "archive", "end", "problem"]
    problem: str | None = None


async def trim(
    settings: Settings, keep_s: int, *, dry_run: bool = False, advance: Callable[[int], object] = lambda _: None
) -> list[Trimmed]:
    archive, found = required_archive(settings), []
    async with connect(settings) as kafka:
        if (log := await read_log(kafka)) is None:
            raise no_topic_error(kafka.names.ledger)
        if log.restoring:
            raise UnavailableError("a restore has not finished; wait for it, or run `fairlog restore` again")
        firsts = await firsts_in_kafka(kafka, log)
        for partition in range(log.partitions):
            while True:
                try:
                    found.append(await _Trim(kafka, archive, log, partition, firsts, keep_s).run(dry_run, advance))
                except (LostOffsetError, DamagedLedgerError, DifferenceError) as error:
                    if firsts != (firsts := await firsts_in_kafka(kafka, log)):  # another trim is running
                        continue
                    found.append(Trimmed(partition=partition, stopped_by="problem", problem=_in_words(error)))
                break
    return found


class _Trim:
    """Of one partition. It moves that partition's mark in `firsts`."""

    def __init__(
        self, kafka: Kafka, archive: Archive, log: Log, partition: int, firsts: list[Mark], keep_s: int
    ) -> None:
        self._kafka, self._archive, self._log, self._partition = kafka, archive, log, partition
        self._firsts, self._keep_s = firsts, keep_s
        self._before_ms = time.time_ns() // 1_000_000 - 1000 * keep_s
        self._chain, self._counts, self._offset = Chain(), SourceCounts(), 0
        self._bares: dict[str, str] = {}  # for each pool, a chain of what is to go that no erasure would alter
        self._stopped_by: Literal["age", "archive", "end"] = "end"

    async def run(self, dry_run: bool, advance: Callable[[int], object]) -> Trimmed:
        kafka, partition, firsts = self._kafka, self._partition, list(self._firsts)
        trimmed = self._archive.marks(self._log.id, partition).trimmed
        if is_unnoted := firsts[partition].offset > trimmed.offset:
            firsts[partition] = await self._first_whole(firsts[partition], trimmed)
        first = firsts[partition]
        self._chain, self._offset = Chain({pool: (seq, "") for pool, seq in first.seqs.items()}), first.offset
        events = await EventCheck(kafka, self._log, partition, firsts, None, self._counts, []).open()
        async for count in self._walk(events):
            advance(count)
        await events.pass_strays(self._before_ms)
        seqs = {pool: head.seq for pool, head in self._chain.heads.items()}
        cut = Mark(offset=self._offset, position=events.position, seqs=seqs, forwarded=events.forwarded)
        for pool in (pool for pool, seq in seqs.items() if seq > trimmed.seqs.get(pool, 0)):
            self._verify(pool, trimmed.seqs.get(pool, 0))
            self._compare(pool, first.seqs.get(pool, 0))
        # What lies before `first` is known to be old only if an old entry follows it.
        if not dry_run and (cut.offset > first.offset if is_unnoted else cut.offset or cut.position):
            await self._cut_at(cut)
        counts = self._counts
        return Trimmed(
            partition=partition,
            entries=counts.matched + counts.restored,
            records=counts.matched + counts.forwarded + counts.dead,
            stopped_by=self._stopped_by,
        )

    async def _first_whole(self, archived: Mark, trimmed: Mark) -> Mark:
        """Where Kafka has both the entries and their events, after a deletion that the archive has no note of."""
        kafka, partition, joiner = self._kafka, self._partition, Joiner(anywhere=True)
        offset = (await kafka.start_offsets(kafka.names.ledger, [partition]))[partition]
        first_event = (await kafka.start_offsets(kafka.names.events, [partition]))[partition]
        seqs, position = dict(archived.seqs), archived.position
        reader = Reader(kafka, kafka.names.ledger, {partition: offset})
        async for fetched in reader.read_to({partition: archived.offset}):
            for line, next_offset in joiner.join(fetched.records):
                if next_offset > archived.offset:
                    break
                entry = read_entry(line)
                source = entry.source if entry.source and entry.source.log == self._log.id else None
                if source and source.offset < first_event:
                    offset, seqs = next_offset, dict(archived.seqs)
                else:
                    seqs[entry.pool] = min(seqs.get(entry.pool, 0), entry.seq - 1)
                    position = min(position, source.offset) if source else position
        seqs = {pool: seq for pool, seq in seqs.items() if seq}
        return Mark(offset=offset, position=position, seqs=seqs, forwarded=trimmed.forwarded)

    async def _walk(self, events: EventCheck) -> AsyncIterator[int]:
        """This is the last chance to hold these entries against their events."""
        kafka, partition, joiner, times_ms = self._kafka, self._partition, Joiner(anywhere=True), dict[str, int]()
        archived = self._archive.marks(self._log.id, partition).archived
        ends = await kafka.end_offsets(kafka.names.ledger, [partition], committed=True)
        async for fetched in Reader(kafka, kafka.names.ledger, {partition: self._offset}).read_to(ends):
            stamps_ms = {record.offset + 1: record.timestamp for record in fetched.records}
            lines = joiner.join(fetched.records)
            for line, next_offset in lines:
                entry = read_entry(line)
                time_ms = parse_time(entry.time)
                is_old = min(time_ms, stamps_ms[next_offset]) < self._before_ms  # a pool's time may be far ahead
                if not is_old or next_offset > archived.offset:
                    self._stopped_by = "archive" if is_old else "age"
                    return
                self._chain.add(read_link(line), line)
                self._bares[entry.pool] = next_bare(self._bares.get(entry.pool, ""), line)
                await events.check(entry, times_ms.get(entry.pool, time_ms if entry.seq > 1 else 0))
                self._offset, times_ms[entry.pool] = next_offset, time_ms
            yield len(lines)

    def _verify(self, pool: str, after: int) -> None:
        """The segments that hold what is to go, and that the archive still has every earlier file."""
        catalog, head = check_listing(self._archive, pool), self._chain.heads[pool]
        require_covered(catalog, head.seq)
        segments = [each for each in catalog.segments if each.last > after and each.first <= head.seq]
        for run in runs_of(catalog, segments):
            if difference := check_run(self._archive.settings, catalog, run, plain=False).difference:
                raise DifferenceError.of(difference)

    def _compare(self, pool: str, after: int) -> None:
        """The archive's entries are Kafka's, less only those payloads that a redaction names."""
        archive, last, bare, vouchers = self._archive, self._chain.heads[pool].seq, "", Vouchers(pool)
        for line in chain.from_iterable(archive.lines_between(archive.catalog(pool), after, last)):
            bare = next_bare(bare, line)
            if is_stand_in(line):
                vouchers.note(read_entry(line), line)
        if bare != self._bares.get(pool, ""):
            raise DifferenceError("archive", "Kafka's entries up to it are not the archive's", pool, last)
        catalog = archive.catalog(pool)  # anew, as an erasure may have begun meanwhile
        for redaction in catalog.redactions:
            if redaction.seq > after and not vouchers.is_settled:
                vouchers.note(read_entry(line := archive.line(catalog, redaction.seq)), line)
        vouchers.finish()

    async def _cut_at(self, cut: Mark) -> None:
        def moved(marks: Marks) -> Marks:
            is_further = (cut.offset, cut.position) > (marks.trimmed.offset, marks.trimmed.position)
            return replace(marks, trimmed=cut if is_further else marks.trimmed, keep_s=self._keep_s)

        kafka, partition = self._kafka, self._partition
        await self._keep_a_snapshot(cut.offset)
        cut = self._firsts[partition] = self._archive.change_marks(self._log.id, partition, moved).trimmed
        await delete_before(kafka, kafka.names.ledger, partition, cut.offset)
        await delete_before(kafka, kafka.names.events, partition, cut.position)

    async def _keep_a_snapshot(self, offset: int) -> None:
        """Executors start from the projectors' snapshot. With one after the cut, they need no right to the archive."""
        store = SnapshotStore(self._kafka, "projector", self._partition, self._log.id, SNAPSHOT_VERSION)
        snapshot, replica = await store.load(), ViewedPartition()
        if (snapshot.offset if snapshot else 0) >= offset:
            return
        await replica.leap(self._kafka, self._partition)
        async for _ in replica.advancing(self._kafka, self._partition):
            replica.drop_changes()
        await store.save(Snapshot(replica.offset, replica.snapshot()))


def _in_words(error: Exception) -> str:
    if not isinstance(error, DifferenceError):
        return str(error)
    found = error.difference
    where = found.place or (f"seq {found.seq} of pool {found.pool}" if found.seq else f"pool {found.pool}")
    return f"{where}: {found.message}; run `fairlog verify`"
