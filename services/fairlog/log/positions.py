"""How far the scheduler has read an events partition.

An entry's `source` says so. A forwarded or dead record leaves no entry, so a transaction that ends with one also
writes the position to a compacted topic, where it cannot expire as a group's offset would. If that topic is lost,
the forwarded copies, the dead topic and the archive's marks still tell.
"""

from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing, suppress

import msgspec

from fairlog.archive.catalog import Mark
from fairlog.log.archived import read_marks
from fairlog.log.arrivals import event_in
from fairlog.log.batches import Stored
from fairlog.log.connection import Kafka
from fairlog.log.dead import DeadRecord
from fairlog.log.entries import DamagedLedgerError, Joiner, read_link
from fairlog.log.names import forwarded_mark, home_partition
from fairlog.log.reader import find_last, read_records
from fairlog.log.writer import Message
from fairlog_schemas.ledger import Source


class _Position(msgspec.Struct, frozen=True):
    log: str
    next_offset: int


def position_message(log_id: str, next_offset: int) -> Message:
    return b"position", msgspec.json.encode(_Position(log_id, next_offset)), ()


async def read_stored_position(kafka: Kafka, log_id: str, partition: int) -> int:
    """0 if there is none."""

    def last(records: list[Stored]) -> int | None:
        for record in reversed(records):
            with suppress(msgspec.DecodeError):
                position = msgspec.json.decode(record.value or b"", type=_Position)
                return position.next_offset if position.log == log_id else 0
        return None

    return await find_last(kafka, kafka.names.positions, partition, last) or 0


async def read_position(kafka: Kafka, log_id: str, partition: int) -> int:
    """The offset of the first record that no scheduler has dealt with. It passes over damage."""

    def after_last_entry(records: list[Stored]) -> int | None:
        for line, _ in reversed(Joiner(lenient=True).join(records)):
            with suppress(DamagedLedgerError):
                source = read_link(line).source
                return source.offset + 1 if source and source.log == log_id else 0
        return None

    in_ledger = await find_last(kafka, kafka.names.ledger, partition, after_last_entry) or 0
    first = (await kafka.start_offsets(kafka.names.events, [partition]))[partition]  # a trim may leave no entry
    return max(in_ledger, first, await read_stored_position(kafka, log_id, partition))


async def trace_position(kafka: Kafka, start: Source, partitions: int) -> int:
    """The offset after those records from `start` on that were forwarded or buried already.

    They were dealt with in order, so one pass over each place that they went to finds them all.
    """
    names, position = kafka.names, start.offset

    async def trimmed(partition: int, since: int) -> Mark:
        """The archive is asked only if it matters, so that a start seldom depends on it."""
        is_cut = kafka.settings.archive and (await kafka.start_offsets(names.events, [partition]))[partition] > since
        return (await read_marks(kafka, start.log, partition)).trimmed if is_cut else Mark()

    position, cuts = max(position, (await trimmed(start.partition, position)).position), dict[int, Mark]()
    destinations: dict[int | None, AsyncGenerator[Stored, None]] = {}  # by home, and None for the dead topic
    async with AsyncExitStack() as stack:

        async def is_passed_on(stored: Stored, home: int | None) -> bool:
            source = Source(start.log, start.partition, stored.offset)
            if home == start.partition:
                return False
            if home is not None:
                cuts[home] = cuts.get(home) or await trimmed(home, 0)
                if stored.offset < cuts[home].forwarded.get(start.partition, 0):
                    return True
            if home not in destinations:
                records = read_records(kafka, names.dead if home is None else names.events, home or 0)
                destinations[home] = await stack.enter_async_context(aclosing(records))
            mark = forwarded_mark(start.partition, stored.offset)
            async for found in destinations[home]:
                if _buries(found, source) if home is None else mark in found.headers:
                    return True
            return False

        # What was dealt with was committed, so there is no open transaction to wait for here.
        own = read_records(kafka, names.events, start.partition, position, patience_s=0)
        async for stored in await stack.enter_async_context(aclosing(own)):
            home = None if isinstance(event := event_in(stored), str) else home_partition(event.pool, partitions)
            if await is_passed_on(stored, home):
                position = stored.offset + 1
            elif home is not None:  # the dead topic may have lost a record, which a later copy would show
                break
    return position


def _buries(record: Stored, source: Source) -> bool:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(record.value or b"", type=DeadRecord).source == source
    return False
