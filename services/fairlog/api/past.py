"""A pool's engine at any moment, quickly. All that is kept is a cache of the ledger, and bounded."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from cachetools import LRUCache

from fairlog.api.lanes import Lane
from fairlog.audit.moments import Moment
from fairlog.audit.source import PoolLine, check_pool_name, from_snapshot, time_ms_of
from fairlog.engine.pool import Pool
from fairlog.log.connection import Kafka, connect
from fairlog.log.ledger import LedgerReader
from fairlog.log.names import home_partition
from fairlog.log.topics import read_log
from fairlog.readmodel.reader import Freshness, NoSuchPoolError, NotFoundError
from fairlog.readmodel.snapshot import PackedPool, pack_pool, unpack_pool
from fairlog.readmodel.viewed import ViewedPool
from fairlog.settings import Settings

T = TypeVar("T")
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
    viewed: ViewedPool
    offset: int  # where to read on
    saved_seq: int


class Past:
    """Forward, an engine goes on from where it was last asked. Backward, it starts from the nearest checkpoint."""

    def __init__(self, settings: Settings, lane: Lane) -> None:
        self._settings = settings
        self._lane = lane  # of one thread, which alone touches the caches
        self._cursors: LRUCache[tuple[str, str], _Cursor] = LRUCache(_MOST_OBJECTS, _objects)
        self._checkpoints: LRUCache[_Place, PackedPool] = LRUCache(_CHECKPOINT_BYTES, _size_bytes)

    async def ask(self, pool: str, at: Moment | None, question: Callable[[ViewedPool], Awaitable[T]]) -> T:
        """Without `at`, at the ledger's end. `question` runs in another thread, and must not change the pool."""
        check_pool_name(pool)

        async def work() -> T:
            return await question(await self._viewed(pool, at))

        return await self._lane.run(work)

    async def _viewed(self, pool: str, at: Moment | None) -> ViewedPool:
        async with connect(self._settings) as kafka:
            if (log := await read_log(kafka)) is None:
                raise NoSuchPoolError(pool, Freshness())
            partition = home_partition(pool, log.partitions)
            cursor = await self._nearest(log.id, pool, at)
            try:
                is_cut = await self._advance(kafka, partition, log.id, cursor, at)
            except asyncio.CancelledError:  # it comes between entries, so the work so far is good
                self._cursors[log.id, pool] = cursor
                raise
        seq = cursor.viewed.pool.seq
        if not seq and is_cut:
            raise NotFoundError(f'pool "{pool}" had no entry by {at}; ask about a later moment')
        if not seq:
            raise NoSuchPoolError(pool, Freshness())
        self._cursors[log.id, pool] = cursor
        if at and at.seq and at.seq > seq:
            raise NotFoundError(f'pool "{pool}" ends at seq {seq}; ask about that or an earlier one')
        return cursor.viewed

    async def _nearest(self, log: str, pool: str, at: Moment | None) -> _Cursor:
        """It leaves the cache while it is moved, so that a failure cannot leave half an entry there."""
        end = at or Moment()
        usable = [one for one in self._checkpoints if one[:2] == (log, pool) and end.includes(one.seq, one.time_ms)]
        place = max(usable, default=None)
        if cursor := self._cursors.pop((log, pool), None):
            engine = cursor.viewed.pool
            if end.includes(engine.seq, engine.time_ms) and engine.seq >= (place.seq if place else 0):
                return cursor
        if place:
            return _Cursor(unpack_pool(self._checkpoints[place]), place.offset, place.seq)
        if found := await from_snapshot(self._settings, pool, at):
            viewed, offsets = found
            return _Cursor(viewed, min(offsets.values()), 0)
        return _Cursor(ViewedPool(Pool(pool, track_changes=True)), 0, 0)

    async def _advance(self, kafka: Kafka, partition: int, log: str, cursor: _Cursor, at: Moment | None) -> bool:
        """Whether the ledger goes on past that moment."""
        viewed = cursor.viewed
        reader = LedgerReader(kafka, {partition: cursor.offset}, pool=viewed.pool.name)
        try:
            async for lines in reader.read_to_end():
                for line in lines:
                    if at and not at.includes(line.seq, 0 if at.time_ms is None else time_ms_of(PoolLine(*line[:3]))):
                        return True
                    viewed.apply(line.line)
                    cursor.offset = line.next_offset
                    # Spaced by the state's size, checkpoints cost a steady share of the time that reading takes.
                    if at and line.seq - cursor.saved_seq >= max(_FEWEST_ENTRIES_BETWEEN_CHECKPOINTS, viewed.size()):
                        self._save(log, cursor)
                viewed.take_changes()
        finally:
            viewed.take_changes()
        cursor.offset = reader.offsets[partition]
        return False

    def _save(self, log: str, cursor: _Cursor) -> None:
        pool, packed = cursor.viewed.pool, pack_pool(cursor.viewed)
        cursor.saved_seq = pool.seq
        if _size_bytes(packed) <= _CHECKPOINT_BYTES:
            self._checkpoints[_Place(log, pool.name, pool.seq, pool.time_ms, cursor.offset)] = packed


def _objects(cursor: _Cursor) -> int:
    return min(1000 + cursor.viewed.size() + len(cursor.viewed.pool.state.ids), _MOST_OBJECTS // 4)


def _size_bytes(packed: PackedPool) -> int:
    return len(packed.engine) + len(packed.ended)
