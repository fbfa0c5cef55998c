"""The pools of one ledger partition, as of one offset. There is no I/O here."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Self

import msgspec

from fairlog.engine.pool import Pool
from fairlog.log.ledger import UncheckedLine
from fairlog.projector.pool_writes import PoolWriter
from fairlog.readmodel.keys import Keys
from fairlog.readmodel.snapshot import PartitionSnapshot, pack_pool, unpack_pool
from fairlog.readmodel.store import Writes
from fairlog.readmodel.viewed import ViewedPool
from fairlog_schemas.ledger import Entry

Observer = Callable[[ViewedPool, Entry], None]


class Projection:
    """It holds the workloads that ended after `ended_after_ms`. `everything` must be taken before any `changes`."""

    def __init__(self, keys: Keys) -> None:
        self.offset = 0
        self.ended_after_ms = 0
        self.pools: dict[str, ViewedPool] = {}
        self.writers: dict[str, PoolWriter] = {}
        self._keys = keys
        self._touched: set[str] = set()

    def apply(self, lines: Iterable[UncheckedLine], observe: Observer | None = None) -> None:
        """After an error, `offset` is that after the last entry that was applied."""
        for pool, same_pool in groupby(lines, itemgetter(0)):
            if pool not in self.pools:
                self.pools[pool] = ViewedPool(Pool(pool, track_changes=True))
            self._touched.add(pool)
            viewed, (_, texts, next_offsets) = self.pools[pool], zip(*same_pool, strict=True)
            for entry, next_offset in zip(viewed.apply_each(texts), next_offsets, strict=True):
                self.offset = next_offset
                if observe:
                    observe(viewed, entry)

    def expire(self, ended_after_ms: int) -> None:
        self.ended_after_ms = max(self.ended_after_ms, ended_after_ms)
        self._touched.update(name for name, viewed in self.pools.items() if viewed.expire(self.ended_after_ms))

    def changes(self) -> Writes:
        """What has changed since the last `changes` or `everything`."""
        writes = Writes()
        for name in self._touched:
            if name in self.writers:
                self.writers[name].changes(writes)
            else:
                for step in self._begin(name):
                    writes.extend(step)
        self._touched.clear()
        return writes

    def drop_changes(self) -> None:
        """While catching up, they would only take memory. Take `everything` next."""
        for name in self._touched:
            self.pools[name].take_changes()
        self._touched.clear()

    def everything(self) -> Iterator[Writes]:
        """All of the view, in steps."""
        self._touched.clear()
        for name in self.pools:
            yield from self._begin(name)

    def _begin(self, name: str) -> Iterator[Writes]:
        self.writers[name] = PoolWriter(self._keys, self.pools[name])
        return self.writers[name].everything()

    def size(self) -> int:
        """About how many objects a snapshot would hold."""
        return sum(viewed.size() for viewed in self.pools.values())

    def snapshot(self) -> bytes:
        pools = {name: pack_pool(viewed) for name, viewed in self.pools.items()}
        return msgspec.msgpack.encode(PartitionSnapshot(self.ended_after_ms, pools))

    @classmethod
    def restore(cls, keys: Keys, offset: int, data: bytes) -> Self:
        """Raise SnapshotError if another version of the engine made it."""
        snapshot = msgspec.msgpack.decode(data, type=PartitionSnapshot)
        projection = cls(keys)
        projection.offset, projection.ended_after_ms = offset, snapshot.ended_after_ms
        projection.pools = {name: unpack_pool(packed) for name, packed in snapshot.pools.items()}
        return projection
