"""Reading the view from Redis. Each answer and its position come from one script."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager
from functools import cache
from typing import Any, NamedTuple, Self

import msgspec
from msgspec import Struct

from fairlog.readmodel import redis_workloads
from fairlog.readmodel.connection import Connection, connect
from fairlog.readmodel.keys import HOLES, Position
from fairlog.readmodel.reader import (
    LOCAL_QUEUES,
    QUEUES,
    Freshness,
    NoSuchPoolError,
    Page,
    Reader,
    Table,
    V,
    ViewNotReadyError,
    WorkloadQuery,
)
from fairlog.readmodel.rollup import all_queues
from fairlog.readmodel.views import LocalQueueView, PoolView, QueueView, WorkloadView
from fairlog.settings import Settings
from fairlog_schemas.codec import decoder

SILENT_AFTER_S = 10  # a projector writes every second
_REPLY_TIMEOUT_S = 3
_POLL_S = 0.02
# A question is Lua that reads `query`, and asks `has` before it trusts a key. A view with a hole shows no positions.
_READ = """
local pool, query = ARGV[2], cmsgpack.unpack(ARGV[3])
local home = redis.call('HGET', homes, pool)
local is_holed = redis.call('EXISTS', log) == 0 or lacks_pools() or (home and lacks_owned(home))
local function has(key)
  is_holed = is_holed or (home and lacks(home, key))
  return not is_holed
end
local reply = (function() %s end)() or false
return {
  reply, redis.call('HGET', pools, pool), home, redis.call('HMGET', log, 'id', 'partitions'),
  is_holed and {} or redis.call('HGETALL', positions), redis.call('HGETALL', pulses), redis.call('TIME')[1],
}
"""
_POOLS = "return redis.call('HGETALL', pools)"
_ROW = "return has(query[1]) and redis.call('HGET', unpack(query))"
_TABLES = """
local tables = {}
for number, key in ipairs(query) do tables[number] = has(key) and redis.call('HGETALL', key) end
return tables
"""
_decoder: Callable[..., msgspec.json.Decoder[Any]] = cache(decoder)


class Progress(Struct, frozen=True):
    """How far the whole view is. `log` is None if Redis holds none. `silent_s` is the time since each last write."""

    log: str | None
    partitions: int
    positions: dict[int, Position]
    silent_s: dict[int, int]

    @property
    def ready(self) -> list[int]:
        return [partition for partition, position in self.positions.items() if position.ready]

    @property
    def whole(self) -> bool:
        return self.log is not None and len(self.ready) == self.partitions

    @property
    def is_written(self) -> bool:
        """Whether any projector has written lately."""
        return min(self.silent_s.values(), default=SILENT_AFTER_S) < SILENT_AFTER_S

    def freshness(self, partitions: list[int], pool: PoolView | None = None) -> Freshness:
        positions = [self.positions[partition] for partition in partitions]
        silent_s = max(self.silent_s.get(partition, 0) for partition in partitions)
        return Freshness(
            seq=pool.seq if pool else None,
            time=pool.time if pool else None,
            behind=sum(max(0, position.end_offset - position.offset) for position in positions),
            silent_s=silent_s if silent_s >= SILENT_AFTER_S else None,
            rebuilding=pool is None and not self.whole,
        )

    def not_ready(self) -> ViewNotReadyError:
        if not self.is_written:
            return ViewNotReadyError("Redis lacks the view, and no projector is building it; run `fairlog projector`")
        return ViewNotReadyError("the view is being rebuilt from the ledger; try again soon, or see `fairlog status`")


class _Answer(NamedTuple):
    reply: Any
    summary: PoolView | None
    home: int | None
    progress: Progress


class RedisReader(Reader):
    """Raises ViewNotReadyError for a pool that is being rebuilt, and UnavailableError if Redis fails."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._keys = connection.keys

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings) -> AsyncIterator[Self]:
        async with connect(settings, _REPLY_TIMEOUT_S) as connection:
            yield cls(connection)

    async def pools(self) -> Page[PoolView]:
        pools, _, _, progress = await self._read(question=_POOLS)
        if not progress.ready:
            raise progress.not_ready()
        views = _in_order(pools, PoolView)
        return Page(items=views, total=len(views), view=progress.freshness(progress.ready))

    async def rows(self, pool: str, table: Table[V], key: str | None = None) -> Page[V]:
        name = self._keys.table(pool, table.name)
        if key is None:
            freshness, (found,) = await self._read_pool(pool, _TABLES, [name])
        else:
            freshness, row = await self._read_pool(pool, _ROW, [name, key])
            found = [key, row] if row else []
        views = _in_order(found, table.view)
        return Page(items=views, total=len(views), view=freshness)

    async def queues(self, pool: str) -> Page[QueueView | LocalQueueView]:
        names = [self._keys.table(pool, table.name) for table in (QUEUES, LOCAL_QUEUES)]
        freshness, (queues, local_queues) = await self._read_pool(pool, _TABLES, names)
        views = all_queues(_in_order(queues, QueueView), _in_order(local_queues, LocalQueueView))
        return Page(items=views, total=len(views), view=freshness)

    async def workloads(self, pool: str, query: WorkloadQuery) -> Page[WorkloadView]:
        asked = redis_workloads.script_query(self._keys, pool, query)
        freshness, reply = await self._read_pool(pool, redis_workloads.QUESTION, asked)
        views, total, following = redis_workloads.read_reply(reply, query.limit)
        return Page(items=views, total=total, next=following, view=freshness)

    async def progress(self) -> Progress:
        return (await self._read()).progress

    async def wait_for_seq(self, pool: str, seq: int, timeout_s: float) -> None:
        """Return once the view shows the pool's entry `seq`."""
        async for _ in _tries(timeout_s):
            summary = (await self._read(pool)).summary
            if summary and summary.seq >= seq:
                return

    async def wait_for_offsets(self, log: str, offsets: Mapping[int, int], timeout_s: float) -> None:
        """Return once the view shows these partitions of this log up to these offsets."""
        async for _ in _tries(timeout_s):
            progress = await self.progress()
            reached = {partition: progress.positions[partition].offset for partition in progress.ready}
            if progress.log == log and all(reached.get(partition, -1) >= end for partition, end in offsets.items()):
                return

    async def _read(self, pool: str = "", question: str = "", query: object = ()) -> _Answer:
        arguments = (self._keys.owned, pool, msgspec.msgpack.encode(query))
        replies = await self._connection.run(HOLES + _READ % question, self._keys.shared, arguments)
        reply, summary, home, (log, partitions), positions, pulses, now_s = replies
        progress = Progress(
            log=log and log.decode(),
            partitions=int(partitions or 0),
            positions={int(partition): _decoder(Position).decode(json) for partition, json in _pairs(positions)},
            silent_s={int(partition): int(now_s) - int(second) for partition, second in _pairs(pulses)},
        )
        return _Answer(reply, summary and _decoder(PoolView).decode(summary), home and int(home), progress)

    async def _read_pool(self, pool: str, question: str, query: object) -> tuple[Freshness, Any]:
        reply, summary, home, progress = await self._read(pool, question, query)
        if summary is None and progress.whole:
            raise NoSuchPoolError(pool, progress.freshness(progress.ready))
        if home is None or home not in progress.ready:
            raise progress.not_ready()
        return progress.freshness([home], summary), reply


def _pairs(fields_and_values: list[bytes]) -> Iterator[tuple[bytes, bytes]]:
    return zip(fields_and_values[::2], fields_and_values[1::2], strict=True)


def _in_order(fields_and_values: list[bytes], view: type[V]) -> list[V]:
    decode = _decoder(view).decode
    return [decode(json) for _, json in sorted(_pairs(fields_and_values))]


async def _tries(timeout_s: float) -> AsyncIterator[None]:
    deadline_s = time.monotonic() + timeout_s
    yield
    while time.monotonic() < deadline_s:
        await asyncio.sleep(_POLL_S)
        yield
    raise ViewNotReadyError(
        f"the view in Redis has not caught up with the ledger in {timeout_s:g} s; "
        "see `fairlog status`, and start `fairlog projector` if none runs"
    )
