"""Walks the live log a partition at a time: what the archive holds of it, and then what Kafka does."""

from __future__ import annotations

from collections.abc import AsyncIterator
from copy import copy
from typing import TYPE_CHECKING

from fairlog.archive.catalog import Mark
from fairlog.archive.files import DamagedArchiveError
from fairlog.audit.auditor import Auditor, PoolAuditor
from fairlog.audit.findings import DifferenceError, SourceCounts
from fairlog.audit.live.events import PATIENCE_S, EventCheck
from fairlog.audit.live.view import ViewCheck
from fairlog.audit.source import Origin
from fairlog.errors import UnavailableError
from fairlog.log.archived import firsts_in_kafka
from fairlog.log.connection import Kafka, connect
from fairlog.log.entries import Chain, DamagedLedgerError, Joiner, read_link
from fairlog.log.names import home_partition
from fairlog.log.reader import LostOffsetError, Reader
from fairlog.log.topics import Log, no_topic_error, read_log
from fairlog_schemas.ledger import Entry, entry_hash
from fairlog_schemas.times import parse_time

if TYPE_CHECKING:
    from fairlog.audit.archived.verifying import ArchiveCheck


async def verify_log(origin: Origin, auditor: Auditor, archive: ArchiveCheck | None, unchecked: list[str]) -> None:
    """Services may go on writing meanwhile, and a trim may run. Raise DifferenceError at the first difference."""
    async with connect(origin.live) as kafka:
        if (log := await read_log(kafka)) is None:
            raise no_topic_error(kafka.names.ledger)
        if log.restoring:
            raise UnavailableError("a restore has not finished; wait for it, or run `fairlog restore` again")
        view, archived = ViewCheck(origin.live, log, auditor.only, unchecked), archive.pools() if archive else []
        firsts = await _firsts(kafka, log)
        for partition in range(log.partitions):
            counts = copy(auditor.sources)
            while True:
                for pool in {*archived, *firsts[partition].seqs} if archive else ():
                    if archive and home_partition(pool, log.partitions) == partition and auditor.only in (None, pool):
                        archive.check(pool)
                try:
                    await _PartitionCheck(kafka, log, partition, firsts, auditor, view).run(origin, unchecked)
                    break
                except LostOffsetError as error:
                    if firsts == (firsts := await _firsts(kafka, log)):
                        raise DifferenceError("source", str(error)) from None
                    auditor.sources = copy(counts)
                except DamagedLedgerError as error:
                    raise DifferenceError("entry", str(error)) from None


async def _firsts(kafka: Kafka, log: Log) -> list[Mark]:
    try:
        return await firsts_in_kafka(kafka, log)
    except DamagedArchiveError as error:
        raise DifferenceError("archive", str(error)) from None


class _PartitionCheck:
    """Of an entry that has been verified in the archive, it checks only that Kafka has the same, and its source."""

    def __init__(
        self, kafka: Kafka, log: Log, partition: int, firsts: list[Mark], auditor: Auditor, view: ViewCheck
    ) -> None:
        self._kafka, self._log, self._partition, self._firsts = kafka, log, partition, firsts
        self._auditor, self._view = auditor, view
        self._repeated = Chain({pool: (seq, "") for pool, seq in firsts[partition].seqs.items()})
        self._verified: dict[str, int] = {}  # each pool's seq, before Kafka is read
        self._times_ms: dict[str, int] = {}

    async def run(self, origin: Origin, unchecked: list[str]) -> None:
        auditor, partition, log = self._auditor, self._partition, self._log
        counts = auditor.sources = auditor.sources or SourceCounts()
        # Whatever says how far the ledger goes is read before the ledger is.
        events = await EventCheck(self._kafka, log, partition, self._firsts, auditor.only, counts, unchecked).open()
        if auditor.only is None or home_partition(auditor.only, log.partitions) == partition:
            ahead = [each for name, each in auditor.pools.items() if home_partition(name, log.partitions) == partition]
            ends = self._verified = {each.pool.name: each.pool.seq for each in ahead}
            counts.trimmed += sum(self._repeated.seq_of(name) for name in ends)
            await self._view.copy(partition)
            for checked in ahead:
                await self._view.begin_at(checked)
            async for count in self._walk(events):
                origin.advance(count)
            for pool, seq in ends.items():
                if (last := self._repeated.seq_of(pool)) < seq:
                    message = (
                        f"the archive has this entry, but Kafka's ledger ends at seq {last}; restore from the archive"
                    )
                    raise DifferenceError("archive", message, pool, seq)
            self._view.finish()
        await events.finish()

    async def _walk(self, events: EventCheck) -> AsyncIterator[int]:
        kafka, partition, joiner = self._kafka, self._partition, Joiner()
        topic, start = kafka.names.ledger, self._firsts[partition].offset
        ends = await kafka.end_offsets(topic, [partition])
        async for fetched in Reader(kafka, topic, {partition: start}).read_to(ends, PATIENCE_S):
            lines = joiner.join(fetched.records)
            for line, next_offset in lines:
                try:
                    if entry := self._auditor.read(line):
                        await self._check(events, entry, line, next_offset)
                except DifferenceError as error:
                    error.locate(f"{topic}, partition {partition}, offset {next_offset - 1}")
                    raise
            yield len(lines)

    async def _check(self, events: EventCheck, entry: Entry, line: bytes, next_offset: int) -> None:
        checked = self._auditor.of(entry.pool)
        if entry.seq == self._repeated.seq_of(entry.pool) + 1 <= self._verified.get(entry.pool, 0):
            time_ms = parse_time(entry.time)
            self._check_repeat(checked, entry, line)
            await events.check(entry, self._times_ms.get(entry.pool, time_ms if entry.seq > 1 else 0))
            self._times_ms[entry.pool] = time_ms
        else:
            await events.check(entry, checked.pool.time_ms)
            self._auditor.check(entry, line)
            await self._view.check(checked, next_offset)

    def _check_repeat(self, checked: PoolAuditor, entry: Entry, line: bytes) -> None:
        try:
            self._repeated.add(read_link(line), line)
        except DamagedLedgerError as error:
            raise DifferenceError("chain", str(error), entry.pool, entry.seq) from None
        if entry.seq == checked.pool.seq and entry_hash(line) != checked.pool.head:
            message = "Kafka's entry is not the archive's: one of the two histories was rewritten, or is another's"
            raise DifferenceError("archive", message, entry.pool, entry.seq)
