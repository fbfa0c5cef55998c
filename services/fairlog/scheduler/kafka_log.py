"""A session's view of one partition, on Kafka."""

from collections import defaultdict
from collections.abc import AsyncIterator

import msgspec
import structlog

from fairlog.log.connection import Kafka
from fairlog.log.entries import entry_messages
from fairlog.log.ledger import LedgerLine, LedgerReader
from fairlog.log.names import FORWARDED_HEADER
from fairlog.log.positions import position_message, read_stored_position
from fairlog.log.reader import Fetched, Reader
from fairlog.log.snapshots import Snapshot, SnapshotStore
from fairlog.log.writer import Destination, Message, Writer
from fairlog.scheduler import metrics
from fairlog.scheduler.partition import SNAPSHOT_VERSION, Place, Transaction

logger = structlog.get_logger()


class KafkaPartitionLog:
    """`writer` holds the partition's transactional id, and `kafka` is for this partition alone."""

    def __init__(self, place: Place, kafka: Kafka, writer: Writer) -> None:
        self._place = place
        self._kafka = kafka
        self._writer = writer
        self._events = Reader(kafka, kafka.names.events, {})
        self._snapshots = SnapshotStore(kafka, "scheduler", place.partition, place.log, SNAPSHOT_VERSION)

    async def load_snapshot(self) -> Snapshot | None:
        return await self._snapshots.load()

    async def save_snapshot(self, snapshot: Snapshot) -> None:
        await self._snapshots.save(snapshot)

    def read_ledger(self, offset: int) -> AsyncIterator[list[LedgerLine]]:
        return LedgerReader(self._kafka, {self._place.partition: offset}).read_to_end(patience_s=None)

    async def stored_position(self) -> int:
        return await read_stored_position(self._kafka, self._place.log, self._place.partition)

    async def fetch(self, offset: int) -> Fetched:
        self._events.offsets[self._place.partition] = offset
        (fetched,) = await self._events.read()
        metrics.measure_lag(offset, fetched)
        return fetched

    async def commit(self, transaction: Transaction) -> int | None:
        offsets = await self._writer.commit(self._messages(transaction))
        metrics.count_committed(transaction)
        if dead := transaction.dead:
            first = dead[0]
            logger.warning("dead records; see `fairlog get dead`", count=len(dead), first=first.source.offset)
        in_ledger = offsets.get((self._kafka.names.ledger, self._place.partition))
        return in_ledger[-1].stop if in_ledger else None

    def _messages(self, transaction: Transaction) -> dict[Destination, list[Message]]:
        names, partition = self._kafka.names, self._place.partition
        messages: dict[Destination, list[Message]] = defaultdict(list)
        ledger = messages[names.ledger, partition]
        for pool, line in transaction.entries:
            ledger += entry_messages(pool, line)
        for forward in transaction.forwards:
            origin = [(FORWARDED_HEADER, b"%d/%d" % (partition, forward.offset))]
            messages[names.events, forward.home].append((forward.pool.encode(), forward.event, origin))
        messages[names.events, partition] += ((pool.encode(), tick, ()) for pool, tick in transaction.ticks)
        messages[names.dead, 0] += ((None, msgspec.json.encode(dead), ()) for dead in transaction.dead)
        if transaction.position is not None:
            messages[names.positions, partition].append(position_message(self._place.log, transaction.position))
        return messages
