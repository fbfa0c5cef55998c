"""A session's view of one partition, on Kafka."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from itertools import pairwise

import msgspec
import structlog

from fairlog.archive.catalog import Mark
from fairlog.audit.following import PartitionReplica
from fairlog.log.archived import read_marks
from fairlog.log.connection import Kafka
from fairlog.log.entries import entry_messages
from fairlog.log.names import forwarded_mark
from fairlog.log.positions import position_message, read_stored_position, trace_position
from fairlog.log.reader import Fetched, LostOffsetError, Reader
from fairlog.log.snapshots import Snapshot, SnapshotStore
from fairlog.log.writer import Destination, FencedError, Message, Offsets, Writer
from fairlog.scheduler import metrics
from fairlog.scheduler.partition import SNAPSHOT_VERSION, Place, Transaction
from fairlog_schemas.ledger import Source

_INTRUSION = "someone else has written to the ledger"
logger = structlog.get_logger()


class KafkaPartitionLog:
    """`writer` holds the partition's transactional id, and `kafka` is for this partition alone."""

    def __init__(self, place: Place, kafka: Kafka, writer: Writer) -> None:
        self._place = place
        self._kafka = kafka
        self._writer = writer
        self._events = Reader(kafka, kafka.names.events, {})
        self._snapshots = SnapshotStore(kafka, "scheduler", place.partition, place.log, SNAPSHOT_VERSION)
        self._ledger_end = 0  # all before it was read or written by us
        self._markers_due = 0  # our last commit's comes next

    async def find_leaders(self) -> None:
        """A leader that is cut off from the other brokers goes on answering, but lacks the latest commits."""
        names = self._kafka.names
        topics = [names.events, names.ledger, names.positions, names.dead]
        await self._kafka.describe(topics, await self._writer.coordinator())

    async def load_snapshot(self) -> Snapshot | None:
        return await self._snapshots.load()

    async def save_snapshot(self, snapshot: Snapshot) -> None:
        await self._snapshots.save(snapshot)

    async def catch_up(self, replica: PartitionReplica) -> int:
        counts = [count async for count in replica.advancing(self._kafka, self._place.partition, patience_s=None)]
        self._ledger_end = replica.offset
        return sum(counts)

    async def stored_position(self, in_ledger: int) -> int:
        place = self._place
        if stored := await read_stored_position(self._kafka, place.log, place.partition):
            return stored
        traced = await trace_position(self._kafka, Source(place.log, place.partition, in_ledger), place.partitions)
        if traced > in_ledger:
            logger.warning("the stored position was lost, and is made again", position=traced)
            await self.commit(Transaction(position=traced))
        return traced

    async def check_ledger(self) -> None:
        ends = await self._kafka.end_offsets(self._kafka.names.ledger, [self._place.partition])
        await self._expect_no_record_before(ends[self._place.partition])

    async def _expect_no_record_before(self, end: int) -> None:
        """The next session reads what is there, and so finds out whether it is an entry or damage."""
        start, partition = self._ledger_end, self._place.partition
        if end > start + self._markers_due:
            reader = Reader(self._kafka, self._kafka.names.ledger, {partition: start})
            async with self._unless_overtaken(lambda trimmed: trimmed.offset > start):
                async for fetched in reader.read_to({partition: end}):
                    if any(record.offset < end for record in fetched.records):
                        raise FencedError(_INTRUSION)
        if end > start:
            self._ledger_end, self._markers_due = end, 0

    @asynccontextmanager
    async def _unless_overtaken(self, is_beyond: Callable[[Mark], bool]) -> AsyncIterator[None]:
        """While this scheduler was paused, another may have gone on, and a trim after it. That is no damage."""
        try:
            yield
        except LostOffsetError:
            if is_beyond((await read_marks(self._kafka, self._place.log, self._place.partition)).trimmed):
                raise FencedError(_INTRUSION) from None
            raise

    async def fetch(self, offset: int) -> Fetched:
        self._events.offsets[self._place.partition] = offset
        async with self._unless_overtaken(lambda trimmed: trimmed.position > offset):
            (fetched,) = await self._events.read()
        metrics.measure_lag(offset, fetched)
        return fetched

    async def commit(self, transaction: Transaction) -> int | None:
        offsets = await self._writer.commit(self._messages(transaction), self._expect_to_follow)
        metrics.count_committed(transaction)
        if dead := transaction.dead:
            first = dead[0]
            logger.warning("dead records; see `fairlog get dead`", count=len(dead), first=first.source.offset)
        if not (in_ledger := offsets.get((self._kafka.names.ledger, self._place.partition))):
            return None
        self._ledger_end, self._markers_due = in_ledger[-1].stop, 1
        return self._ledger_end

    async def _expect_to_follow(self, offsets: Offsets) -> None:
        """Entries that do not come straight after those we know would fork the chain, so they are not committed."""
        if batches := offsets.get((self._kafka.names.ledger, self._place.partition)):
            await self._expect_no_record_before(batches[0].start)
            if any(one.stop != following.start for one, following in pairwise(batches)):
                raise FencedError(_INTRUSION)

    def _messages(self, transaction: Transaction) -> dict[Destination, list[Message]]:
        names, partition = self._kafka.names, self._place.partition
        messages: dict[Destination, list[Message]] = defaultdict(list)
        ledger = messages[names.ledger, partition]
        for pool, line in transaction.entries:
            ledger += entry_messages(pool, line)
        for forward in transaction.forwards:
            origin = [forwarded_mark(partition, forward.offset)]
            messages[names.events, forward.home].append((forward.pool.encode(), forward.event, origin))
        messages[names.events, partition] += ((pool.encode(), tick, ()) for pool, tick in transaction.ticks)
        messages[names.dead, 0] += ((None, msgspec.json.encode(dead), ()) for dead in transaction.dead)
        if transaction.position is not None:
            messages[names.positions, partition].append(position_message(self._place.log, transaction.position))
        return messages
