"""A pool's engine at any moment, quickly. All that is kept is a cache of the ledger, and bounded."""

import asyncio
from dataclasses import dataclass
from typing import NamedTuple

from cachetools import LRUCache

from fairlog.audit.moments import Moment
from fairlog.audit.replica import ViewedReplica
from fairlog.audit.source import check_pool_name
from fairlog.log.archived import read_archived
from fairlog.log.connection import Kafka, connect
from fairlog.log.names import home_partition
from fairlog.log.topics import read_log
from fairlog.readmodel.reader import Freshness, NoSuchPoolError
from fairlog.readmodel.snapshot import PackedPool, pack_pool
from fairlog.readmodel.viewed import ViewedPool
from fairlog.settings import Settings

_MOST_OBJECTS = 200_000  # in all engines together, though four of any size always fit
_CHECKPOINT_BYTES = 128 * 1024 * 1024
_FEWEST_ENTRIES_BETWEEN_CHECKPOINTS = 1000


class _Place(NamedTuple):
    log: str
    pool: str
    seq: int
    time_ms: int
    offset: int


@dataclass
class _Cursor:
    replica: ViewedReplica
    saved_seq: int


class Past:
    """Forward, an engine goes on from where it was last asked. Backward, it starts from the nearest checkpoint."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._cursors: LRUCache[tuple[str, str], _Cursor] = LRUCache(_MOST_OBJECTS, _objects)
        self._checkpoints: LRUCache[_Place, PackedPool] = LRUCache(_CHECKPOINT_BYTES, _size_bytes)

    async def viewed(self, pool: str, at: Moment | None) -> ViewedPool:
        """Without `at`, at the ledger's end. Ask for one at a time."""
        check_pool_name(pool)
        async with connect(self._settings) as kafka:
            if (log := await read_log(kafka)) is None:
                raise NoSuchPoolError(pool, Freshness())
            archived = await read_archived(kafka, home_partition(pool, log.partitions), pool) if at else None
            erased = [each.catalog.erased_seq for each in archived.pools] if archived else []
            edition = f"{log.id} {sum(erased)}"  # so that nothing is shown that was kept from before an erasure
            cursor = await self._nearest(kafka, edition, pool, at)
            try:
                await cursor.replica.advance(kafka, at, lambda _: self._save_if_due(edition, cursor) if at else None)
            except asyncio.CancelledError:  # it comes between entries, so the work so far is good
                self._cursors[edition, pool] = cursor
                raise
        if cursor.replica.pool.seq:
            self._cursors[edition, pool] = cursor
        if not cursor.replica.has_reached(at):
            raise NoSuchPoolError(pool, Freshness())
        return cursor.replica.viewed

    async def _nearest(self, kafka: Kafka, log: str, pool: str, at: Moment | None) -> _Cursor:
        """It leaves the cache while it is moved, so that a failure cannot leave half an entry there."""
        end = at or Moment()
        usable = [one for one in self._checkpoints if one[:2] == (log, pool) and end.includes(one.seq, one.time_ms)]
        place = max(usable, default=None)
        cursor = self._cursors.pop((log, pool), None)
        if cursor and cursor.replica.is_by(at) and cursor.replica.pool.seq >= (place.seq if place else 0):
            return cursor
        if place:
            return _Cursor(ViewedReplica(pool, self._checkpoints[place], place.offset), place.seq)
        return _Cursor(await ViewedReplica.from_snapshot(kafka, pool, at), 0)

    def _save_if_due(self, log: str, cursor: _Cursor) -> None:
        """Spaced by the state's size, checkpoints cost a steady share of the time that reading takes."""
        pool, viewed = cursor.replica.pool, cursor.replica.viewed
        if pool.seq - cursor.saved_seq < max(_FEWEST_ENTRIES_BETWEEN_CHECKPOINTS, viewed.size()):
            return
        cursor.saved_seq, packed = pool.seq, pack_pool(viewed)
        if _size_bytes(packed) <= _CHECKPOINT_BYTES:
            self._checkpoints[_Place(log, pool.name, pool.seq, pool.time_ms, cursor.replica.offset)] = packed


def _objects(cursor: _Cursor) -> int:
    return min(1000 + cursor.replica.viewed.size() + len(cursor.replica.pool.state.ids), _MOST_OBJECTS // 4)


def _size_bytes(packed: PackedPool) -> int:
    return len(packed.engine) + len(packed.ended)
