"""Saving what is sound of a damaged log: the entries whose chain is whole, and the events that those leave out."""

from collections.abc import AsyncIterator, Callable, Iterable
from typing import NamedTuple

from fairlog.errors import FairlogError
from fairlog.log.archived import read_marks
from fairlog.log.arrivals import event_in
from fairlog.log.connection import Kafka, connect
from fairlog.log.entries import Chain, read_link
from fairlog.log.group import describe_group
from fairlog.log.ledger import read_sound
from fairlog.log.names import forwarded_from, home_partition
from fairlog.log.reader import read_records
from fairlog.log.topics import Log, find_log, no_topic_error
from fairlog.settings import Settings
from fairlog_schemas.events import ClockTicked
from fairlog_schemas.ledger import Source
from fairlog_schemas.records import Record

Write = Callable[[bytes], object]  # takes a line, without its newline


class Salvaged(NamedTuple):
    entries: int
    events: int
    damage: list[str]


async def salvage(settings: Settings, backup: Iterable[bytes], write_entry: Write, write_event: Write) -> Salvaged:
    """`backup` is an export that `check_export` has passed. It may be empty. Nothing is written to Kafka."""
    chain = Chain()
    sources: dict[str, Source | None] = {}  # of each pool's last entry
    damage: list[str] = []
    async with connect(settings) as kafka:
        if (log := await find_log(kafka)) is None:
            raise no_topic_error(kafka.names.events)
        if (await describe_group(kafka, "scheduler")).members:
            raise FairlogError("a scheduler is running, and what it decides meanwhile would be missed; stop them all")
        for line in filter(None, backup):
            chain.add(link := read_link(line), line)
            sources[link.pool] = link.source
            write_entry(line)
        for topic in (await kafka.describe([kafka.names.ledger])).values():
            for partition in sorted(topic.leaders):
                async for lines in read_sound(kafka, partition, damage.append, chain=chain):
                    for each in lines:
                        sources[each.pool] = each.source
                        write_entry(each.line)
        decided = {pool: source.offset for pool, source in sources.items() if source and source.log == log.id}
        damage += await _deleted_events(kafka, log)
        events = 0
        async for record in _undecided(kafka, log, decided):
            if not isinstance(record.event, ClockTicked):  # the new schedulers send their own
                write_event(record.json)
                events += 1
    return Salvaged(sum(head.seq for head in chain.heads.values()), events, damage)


async def _deleted_events(kafka: Kafka, log: Log) -> list[str]:
    """A trim deletes only those whose entries the archive holds, and those that were forwarded or unreadable."""
    topic, starts = kafka.names.events, await kafka.start_offsets(kafka.names.events, range(log.partitions))
    marks = {partition: await read_marks(kafka, log.id, partition) for partition in starts}
    return [
        f"partition {partition} of {topic} has lost all before offset {start}; send again those that have no entry"
        for partition, start in sorted(starts.items())
        if start > max(marks[partition].archived.position, marks[partition].trimmed.position)
    ]


async def _undecided(kafka: Kafka, log: Log, decided: dict[str, int]) -> AsyncIterator[Record]:
    """First the events on their pool's partition, and then those that were yet to be forwarded there."""
    topic = kafka.names.events
    forwarded: dict[int, int] = {}  # by origin: the offset after the last that has a copy
    partitions = sorted((await kafka.describe([topic]))[topic].leaders)
    for partition in partitions:
        for source, offset in (await read_marks(kafka, log.id, partition)).trimmed.forwarded.items():
            forwarded[source] = max(forwarded.get(source, 0), offset)
        async for stored in read_records(kafka, topic, partition):
            if origin := forwarded_from(stored.headers):
                forwarded[origin[0]] = max(forwarded.get(origin[0], 0), origin[1] + 1)
            record = event_in(stored)
            if isinstance(record, str) or home_partition(record.pool, log.partitions) != partition:
                continue
            if stored.offset > decided.get(record.pool, -1):
                yield record
    for partition in partitions:
        async for stored in read_records(kafka, topic, partition, forwarded.get(partition, 0)):
            record = event_in(stored)
            if isinstance(record, Record) and home_partition(record.pool, log.partitions) != partition:
                yield record
