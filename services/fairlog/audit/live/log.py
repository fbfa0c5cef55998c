"""Walks the live ledger, a partition at a time."""

from fairlog.audit.auditor import Auditor
from fairlog.audit.findings import DifferenceError, SourceCounts
from fairlog.audit.live.events import PATIENCE_S, EventCheck
from fairlog.audit.live.view import ViewCheck
from fairlog.audit.source import Origin
from fairlog.errors import UnavailableError
from fairlog.log.connection import Kafka, connect
from fairlog.log.entries import DamagedLedgerError, Joiner
from fairlog.log.names import home_partition
from fairlog.log.reader import LostOffsetError, Reader
from fairlog.log.topics import no_topic_error, read_log


async def verify_log(origin: Origin, auditor: Auditor, counts: SourceCounts, unchecked: list[str]) -> None:
    """Services may go on writing meanwhile. Raise DifferenceError at the first difference."""
    async with connect(origin.live) as kafka:
        if (log := await read_log(kafka)) is None:
            raise no_topic_error(kafka.names.ledger)
        if log.restoring:
            raise UnavailableError("a restore has not finished; wait for it, or run `fairlog restore` again")
        view = ViewCheck(origin.live, log, auditor.only, unchecked)
        for partition in range(log.partitions):
            # Whatever says how far the ledger goes is read before the ledger is.
            events = await EventCheck.open(kafka, log, partition, auditor.only, counts, unchecked)
            try:
                if auditor.only is None or home_partition(auditor.only, log.partitions) == partition:
                    await view.copy(partition)
                    await _verify_partition(origin, kafka, partition, auditor, events, view)
                    view.finish()
                await events.finish()
            except (LostOffsetError, DamagedLedgerError) as error:
                raise DifferenceError("source" if isinstance(error, LostOffsetError) else "entry", str(error)) from None


async def _verify_partition(
    origin: Origin, kafka: Kafka, partition: int, auditor: Auditor, events: EventCheck, view: ViewCheck
) -> None:
    topic, joiner = kafka.names.ledger, Joiner()
    ends = await kafka.end_offsets(topic, [partition])
    async for fetched in Reader(kafka, topic, {partition: 0}).read_to(ends, PATIENCE_S):
        lines = joiner.join(fetched.records)
        for line, next_offset in lines:
            try:
                if entry := auditor.read(line):
                    checked = auditor.of(entry.pool)
                    time_before_ms = checked.pool.time_ms
                    await events.check(entry, time_before_ms)
                    auditor.check(entry, line)
                    await view.check(checked, next_offset)
            except DifferenceError as error:
                error.locate(f"{topic}, partition {partition}, offset {next_offset - 1}")
                raise
        origin.advance(len(lines))
