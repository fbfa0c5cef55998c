"""Where the archive and Kafka meet: what the one holds of a partition, and where the other goes on.

Marks are always read before catalogs. Both only move on, and a catalog moves first, so what a mark promises is there.
"""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import NamedTuple

from fairlog.archive.catalog import Catalog, Mark, Marks, Segment
from fairlog.archive.files import Archive, DamagedArchiveError, catalog_path, open_archive
from fairlog.errors import FairlogError
from fairlog.log.connection import Kafka
from fairlog.log.names import home_partition
from fairlog.log.reader import REPAIR
from fairlog.log.topics import Log, find_log


@dataclass(frozen=True)
class ArchivedPool:
    """A pool's entries up to `seq`."""

    archive: Archive
    catalog: Catalog
    seq: int

    @property
    def segments(self) -> list[Segment]:
        """The whole ones."""
        return [segment for segment in self.catalog.segments if segment.last <= self.seq]

    async def lines(self, after: int, last: int | None = None) -> AsyncIterator[list[bytes]]:
        batches = self.archive.lines_between(self.catalog, after, self.seq if last is None else last)
        while lines := await asyncio.to_thread(next, batches, None):
            yield lines


class Archived(NamedTuple):
    """Kafka has all that follows these pools' entries from `rest` on."""

    pools: list[ArchivedPool]
    rest: Mark


async def read_archived(kafka: Kafka, partition: int, pool: str | None, *, at_one_cut: bool = False) -> Archived:
    """Of one pool or of all. Those of all may reach beyond `rest`, unless they are taken `at_one_cut`."""
    if kafka.settings.archive is None or (log := await find_log(kafka)) is None:
        return Archived([], Mark())
    archive = open_archive(kafka.settings.archive)

    def read() -> Archived:
        rest, pools = archive.marks(log.id, partition).archived, []
        for name in [pool] if pool else rest.seqs if at_one_cut else sorted({*archive.pools(), *rest.seqs}):
            if home_partition(name, log.partitions) != partition:
                continue
            catalog, seq = archive.catalog(name), rest.seqs.get(name, 0)
            require_covered(catalog, seq)
            if catalog.rest and catalog.continues_in(log.id) and (pool or not at_one_cut):
                seq = catalog.end.last
                rest = Mark(offset=max(rest.offset, catalog.rest.offset)) if pool else rest
            pools += [ArchivedPool(archive, catalog, seq)] if seq else []
        return Archived(pools, rest)

    return await asyncio.to_thread(read)


def require_covered(catalog: Catalog, seq: int) -> None:
    if catalog.end.last < seq:
        raise DamagedArchiveError(catalog_path(catalog.pool), f"it is missing or old, as it once reached seq {seq}")


async def read_marks(kafka: Kafka, log_id: str, partition: int) -> Marks:
    """Without an archive, they stand at the start."""
    if kafka.settings.archive is None:
        return Marks(log=log_id, partition=partition)
    return await asyncio.to_thread(open_archive(kafka.settings.archive).marks, log_id, partition)


async def firsts_in_kafka(kafka: Kafka, log: Log) -> list[Mark]:
    """By partition: from where on Kafka must have both the entries and their events."""
    starts = await kafka.start_offsets(kafka.names.ledger, range(log.partitions))
    return [(await read_marks(kafka, log.id, each)).first_in_kafka(starts[each]) for each in range(log.partitions)]


async def is_archived_beyond(kafka: Kafka, partition: int, offset: int) -> bool:
    """Whether a reader that Kafka has left behind at that offset can go on in the archive."""
    if kafka.settings.archive is None or (log := await find_log(kafka)) is None:
        return False
    return (await read_marks(kafka, log.id, partition)).archived.offset > offset


async def lost_heads(kafka: Kafka, log: Log) -> list[str]:
    """What is gone from the ledger and is not in the archive. A service that starts from a snapshot does not notice."""
    topic, starts = kafka.names.ledger, await kafka.start_offsets(kafka.names.ledger, range(log.partitions))
    cure = REPAIR if kafka.settings.archive else f"if that was a trim, set FAIRLOG_ARCHIVE; else {REPAIR}"
    problems = []
    for partition, start in sorted(starts.items()):
        try:
            if start and start > (await read_marks(kafka, log.id, partition)).archived.offset:
                problems.append(f"partition {partition} of {topic} has lost all before offset {start}; {cure}")
        except FairlogError as error:
            return [*problems, f"Kafka has been trimmed, and {error}"]
    return problems
