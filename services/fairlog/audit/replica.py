"""A copy of one pool, made from its recorded entries. It advances to a moment, or follows the ledger."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Self

import msgspec

from fairlog.audit.moments import Moment
from fairlog.engine.pool import BrokenLedgerError, Pool, SnapshotError
from fairlog.log.connection import Kafka
from fairlog.log.entries import DamagedLedgerError
from fairlog.log.ledger import LedgerReader, UncheckedLine, damage_before
from fairlog.log.names import home_partition
from fairlog.log.snapshots import SnapshotStore
from fairlog.log.topics import count_partitions, read_log
from fairlog.readmodel.reader import NotFoundError
from fairlog.readmodel.snapshot import SNAPSHOT_VERSION, PackedPool, PartitionSnapshot, unpack_pool
from fairlog.readmodel.viewed import ViewedPool
from fairlog.service.patience import Patience
from fairlog_schemas.ledger import Entry
from fairlog_schemas.times import parse_time

Observer = Callable[[Entry], object]  # called while the pool stands just after that entry
_ENTRIES_PER_TURN = 200  # then the caller's other tasks have theirs


class _Timed(msgspec.Struct, gc=False):
    time: str


_TIMED = msgspec.json.Decoder(_Timed)


class Replica:
    """It is given lines, or reads them from Kafka at `offset`. If cancelled, it stands between two entries."""

    def __init__(self, name: str, packed: PackedPool | None = None, offset: int = 0) -> None:
        self.pool = self._engine(name, packed)
        self.offset = offset
        self.is_cut = False  # the ledger goes on past the moment that was last asked for
        self._applied_seq = self.pool.seq  # the engine's own may count an entry that it fails at

    @classmethod
    async def from_snapshot(cls, kafka: Kafka, name: str, at: Moment | None = None) -> Self:
        """As the projectors last saved the pool or, if that is later than the moment, empty."""
        if log := await read_log(kafka):
            partition = home_partition(name, log.partitions)
            if snapshot := await SnapshotStore(kafka, "projector", partition, log.id, SNAPSHOT_VERSION).load():
                packed = msgspec.msgpack.decode(snapshot.data, type=PartitionSnapshot).pools.get(name)
                with suppress(SnapshotError):  # of another version: the ledger has it all
                    if (replica := cls(name, packed, snapshot.offset)).is_by(at):
                        return replica
        return cls(name)

    def is_by(self, at: Moment | None) -> bool:
        return at is None or at.includes(self.pool.seq, self.pool.time_ms)

    def apply(self, lines: Sequence[bytes], at: Moment | None = None, observe: Observer | None = None) -> None:
        """Those of the pool's next entries that are by the moment."""
        due = self._due(lines, at)
        self.is_cut = len(due) < len(lines)
        for entry in self._apply_each(due):
            self._applied_seq = entry.seq
            if observe:
                observe(entry)

    async def advance(
        self, kafka: Kafka, at: Moment | None = None, after_turn: Callable[[int], object] = lambda _: None
    ) -> None:
        """To the moment, or to the ledger's end. `after_turn` is told how many more entries have been read."""
        partition, reader = await self._reader(kafka)
        self.is_cut = False
        async for lines in reader.read_unchecked_to_end():
            async for count in self._in_turns(partition, lines, at, None):
                after_turn(count)
            if self.is_cut:
                return
        self.offset = reader.offsets[partition]

    async def follow(self, kafka: Kafka, patience: Patience, observe: Observer) -> AsyncIterator[None]:
        """It yields at the ledger's end, and then whenever it has moved. Only those later entries are observed."""
        await patience.ride_out(lambda: self.advance(kafka))
        partition, reader = await patience.ride_out(lambda: self._reader(kafka))
        yield
        while True:
            if lines := await patience.ride_out(reader.read_unchecked):
                async for _ in self._in_turns(partition, lines, None, observe):
                    pass
                yield

    def has_reached(self, at: Moment | None) -> bool:
        """False if the pool has no entry at all. Raise NotFoundError if the moment lies outside its entries."""
        name, seq = self.pool.name, self.pool.seq
        if not seq and self.is_cut:
            raise NotFoundError(f'pool "{name}" had no entry by {at}; ask about a later moment')
        if seq and at and at.seq and at.seq > seq:
            raise NotFoundError(f'pool "{name}" ends at seq {seq}; ask about that or an earlier one')
        return seq > 0

    def _engine(self, name: str, packed: PackedPool | None) -> Pool:
        return Pool.restore(packed.engine) if packed else Pool(name)

    def _apply_each(self, lines: Sequence[bytes]) -> Iterator[Entry]:
        return self.pool.apply_each(lines)

    def _due(self, lines: Sequence[bytes], at: Moment | None) -> Sequence[bytes]:
        if at is None:
            return lines
        if at.seq is not None:
            return lines[: max(0, at.seq - self.pool.seq)]
        try:
            return list(takewhile(lambda line: at.includes(0, parse_time(_TIMED.decode(line).time)), lines))
        except ValueError as error:
            place = f"an entry after seq {self.pool.seq} of pool {self.pool.name}"
            raise DamagedLedgerError(f"{place} has no usable time ({error}); run `fairlog verify`") from None

    async def _reader(self, kafka: Kafka) -> tuple[int, LedgerReader]:
        partition = home_partition(self.pool.name, await count_partitions(kafka, kafka.names.ledger))
        return partition, LedgerReader(kafka, {partition: self.offset}, pool=self.pool.name)

    async def _in_turns(
        self, partition: int, lines: list[UncheckedLine], at: Moment | None, observe: Observer | None
    ) -> AsyncIterator[int]:
        for start in range(0, len(lines), _ENTRIES_PER_TURN):
            if start:
                await asyncio.sleep(0)
            turn, seq = lines[start : start + _ENTRIES_PER_TURN], self.pool.seq
            try:
                self.apply([line for _, line, _ in turn], at, observe)
            except BrokenLedgerError as error:
                raise damage_before(partition, turn[self._applied_seq - seq][2], error) from None
            if count := self.pool.seq - seq:
                self.offset = turn[count - 1][2]
            yield count
            if self.is_cut:
                return


class ViewedReplica(Replica):
    """It also keeps the workloads that ended last, so that a MemoryReader can answer from `viewed`."""

    viewed: ViewedPool

    def _engine(self, name: str, packed: PackedPool | None) -> Pool:
        self.viewed = unpack_pool(packed) if packed else ViewedPool(Pool(name, track_changes=True))
        return self.viewed.pool

    def _apply_each(self, lines: Sequence[bytes]) -> Iterator[Entry]:
        try:
            yield from self.viewed.apply_each(lines)
        finally:
            self.viewed.take_changes()  # or they would pile up
