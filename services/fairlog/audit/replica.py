"""Copies of pools, made from their recorded entries."""

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import suppress
from typing import Self

import msgspec

from fairlog.audit.following import Observer, PartitionReplica
from fairlog.audit.moments import Moment
from fairlog.engine.pool import Pool, SnapshotError
from fairlog.log.archived import ArchivedPool, read_archived
from fairlog.log.connection import Kafka
from fairlog.log.names import home_partition
from fairlog.log.reader import WAIT_MS
from fairlog.log.snapshots import SnapshotStore
from fairlog.log.topics import count_partitions, read_log
from fairlog.readmodel.reader import NotFoundError
from fairlog.readmodel.snapshot import SNAPSHOT_VERSION, PackedPool, PartitionSnapshot, pack_pool, unpack_pool
from fairlog.readmodel.viewed import ViewedPool
from fairlog.service.patience import Patience
from fairlog_schemas.ledger import Entry


class Replica(PartitionReplica):
    """Of one pool. It is given lines, or reads them."""

    def __init__(self, name: str, packed: PackedPool | None = None, offset: int = 0) -> None:
        super().__init__(offset)
        self.only = name
        self.load(name, packed)

    @classmethod
    async def from_snapshot(cls, kafka: Kafka, name: str, at: Moment | None = None) -> Self:
        """As the projectors last saved the pool or, if that is later than the moment, empty.

        The past is left to an archive that has the pool, since a snapshot forgets ended work sooner.
        """
        if log := await read_log(kafka):
            partition = home_partition(name, log.partitions)
            if at and (await read_archived(kafka, partition, name)).pools:
                return cls(name)
            if snapshot := await SnapshotStore(kafka, "projector", partition, log.id, SNAPSHOT_VERSION).load():
                packed = msgspec.msgpack.decode(snapshot.data, type=PartitionSnapshot).pools.get(name)
                with suppress(SnapshotError):  # of another version: the ledger has it all
                    if (replica := cls(name, packed, snapshot.offset)).is_by(at):
                        return replica
        return cls(name)

    def engine(self, name: str) -> Pool:
        return self.pool

    def load(self, name: str, packed: PackedPool | None) -> None:
        self.pool = Pool.restore(packed.engine) if packed else Pool(name)

    def is_by(self, at: Moment | None) -> bool:
        return at is None or at.includes(self.pool.seq, self.pool.time_ms)

    def apply(self, lines: Sequence[bytes], at: Moment | None = None, observe: Observer | None = None) -> None:
        """Those of the pool's next entries that are by the moment."""
        self.take([(self.pool.name, line, self.offset) for line in lines], at, observe)

    async def advance(
        self, kafka: Kafka, at: Moment | None = None, after_turn: Callable[[int], object] = lambda _: None
    ) -> None:
        """To the moment, or to the ledger's end. `after_turn` is told how many more entries Kafka has given.

        The present does not depend on the archive while Kafka has the entries.
        """
        partition, self.is_cut = await self._partition(kafka), False
        if at or (self.pool.seq and not self.offset):
            await self.leap(kafka, partition, at)
        async for count in self.advancing(kafka, partition, at):
            after_turn(count)

    async def follow(self, kafka: Kafka, patience: Patience, observe: Observer) -> AsyncIterator[None]:
        """It yields at the ledger's end, and then whenever it has moved. Only those later entries are observed."""
        await patience.ride_out(lambda: self.advance(kafka))
        partition, seq = await patience.ride_out(lambda: self._partition(kafka)), self.pool.seq
        yield
        async for _ in self.following(kafka, partition, patience, observe, lambda: WAIT_MS):
            if self.pool.seq > seq and not self.is_amid_a_fetch:
                seq = self.pool.seq
                yield

    async def take_archived(self, pool: ArchivedPool, at: Moment | None, observe: Observer | None = None) -> None:
        if pool.seq > self.pool.seq:
            self.offset = 0  # until it has left the archive, which `advance` can tell from that
        await super().take_archived(pool, at, observe)

    def has_reached(self, at: Moment | None) -> bool:
        """False if the pool has no entry at all. Raise NotFoundError if the moment lies outside its entries."""
        name, seq = self.pool.name, self.pool.seq
        if not seq and self.is_cut:
            raise NotFoundError(f'pool "{name}" had no entry by {at}; ask about a later moment')
        if seq and at and at.seq and at.seq > seq:
            raise NotFoundError(f'pool "{name}" ends at seq {seq}; ask about that or an earlier one')
        return seq > 0

    def _apply_each(self, name: str, lines: Sequence[bytes]) -> Iterator[Entry]:
        return self.pool.apply_each(lines)

    async def _partition(self, kafka: Kafka) -> int:
        return home_partition(self.pool.name, await count_partitions(kafka, kafka.names.ledger))


class ViewedReplica(Replica):
    """It also keeps the workloads that ended last, so that a MemoryReader can answer from `viewed`."""

    def load(self, name: str, packed: PackedPool | None) -> None:
        self.viewed = unpack_pool(packed) if packed else ViewedPool(Pool(name, track_changes=True))
        self.pool = self.viewed.pool

    def _apply_each(self, name: str, lines: Sequence[bytes]) -> Iterator[Entry]:
        try:
            yield from self.viewed.apply_each(lines)
        finally:
            self.viewed.take_changes()  # or they would pile up


class ViewedPartition(PartitionReplica):
    """Every pool of a partition, with the workloads that ended after `ended_after_ms`: a projector's snapshot."""

    def __init__(self) -> None:
        super().__init__()
        self.ended_after_ms = 0
        self.pools: dict[str, ViewedPool] = {}
        self._touched: set[str] = set()

    def engine(self, name: str) -> Pool:
        if name not in self.pools:
            self.pools[name] = ViewedPool(Pool(name, track_changes=True))
        return self.pools[name].pool

    def load(self, name: str, packed: PackedPool) -> None:
        self.pools[name] = unpack_pool(packed)

    def drop_changes(self) -> None:
        """While catching up, they would only take memory."""
        for name in self._touched:
            self.pools[name].take_changes()
        self._touched.clear()

    def snapshot(self) -> bytes:
        pools = {name: pack_pool(viewed) for name, viewed in self.pools.items()}
        return msgspec.msgpack.encode(PartitionSnapshot(self.ended_after_ms, pools))

    def restore(self, offset: int, data: bytes) -> None:
        """Raise SnapshotError, and stay as it is, if another version of the engine made it."""
        snapshot = msgspec.msgpack.decode(data, type=PartitionSnapshot)
        self.pools = {name: unpack_pool(packed) for name, packed in snapshot.pools.items()}
        self.offset, self.ended_after_ms = offset, snapshot.ended_after_ms

    def _apply_each(self, name: str, lines: Sequence[bytes]) -> Iterator[Entry]:
        self._touched.add(name)
        return self.pools[name].apply_each(lines)
