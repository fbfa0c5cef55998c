"""Reading the view from Redis. Each answer and its position come from one transaction."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from functools import cache
from typing import Any, Self

import msgspec
from msgspec import Struct

from fairlog.readmodel import redis_workloads
from fairlog.readmodel.connection import Connection, connect
from fairlog.readmodel.keys import Position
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
_Command = tuple[str | bytes | int, ...]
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
        if min(self.silent_s.values(), default=SILENT_AFTER_S) >= SILENT_AFTER_S:
            return ViewNotReadyError("Redis lacks the view, and no projector is building it; run `fairlog projector`")
        return ViewNotReadyError("the view is being rebuilt from the ledger; try again soon, or see `fairlog status`")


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
        progress, (pools,) = await self._read(("HGETALL", self._keys.pools))
        if not progress.ready:
            raise progress.not_ready()
        views = _in_order(pools, PoolView)
        return Page(items=views, total=len(views), view=progress.freshness(progress.ready))

    async def rows(self, pool: str, table: Table[V], key: str | None = None) -> Page[V]:
        name = self._keys.table(pool, table.name)
        freshness, (found,) = await self._read_pool(pool, ("HGETALL", name) if key is None else ("HGET", name, key))
        if key is not None:
            found = {b"": found} if found else {}
        return Page(items=_in_order(found, table.view), total=len(found), view=freshness)

    async def queues(self, pool: str) -> Page[QueueView | LocalQueueView]:
        commands = (("HGETALL", self._keys.table(pool, table.name)) for table in (QUEUES, LOCAL_QUEUES))
        freshness, (queues, local_queues) = await self._read_pool(pool, *commands)
        views = all_queues(_in_order(queues, QueueView), _in_order(local_queues, LocalQueueView))
        return Page(items=views, total=len(views), view=freshness)

    async def workloads(self, pool: str, query: WorkloadQuery) -> Page[WorkloadView]:
        arguments = redis_workloads.script_arguments(self._keys, pool, query)
        freshness, (reply,) = await self._read_pool(pool, ("EVAL", redis_workloads.SCRIPT, 1, *arguments))
        views, total, following = redis_workloads.read_reply(reply, query.limit)
        return Page(items=views, total=total, next=following, view=freshness)

    async def progress(self) -> Progress:
        return (await self._read())[0]

    async def wait_for_seq(self, pool: str, seq: int, timeout_s: float) -> None:
        """Return once the view shows the pool's entry `seq`."""
        async for _ in _tries(timeout_s):
            _, (summary,) = await self._read(("HGET", self._keys.pools, pool))
            if summary and _decoder(PoolView).decode(summary).seq >= seq:
                return

    async def wait_for_offsets(self, log: str, offsets: Mapping[int, int], timeout_s: float) -> None:
        """Return once the view shows these partitions of this log up to these offsets."""
        async for _ in _tries(timeout_s):
            progress = await self.progress()
            reached = {partition: progress.positions[partition].offset for partition in progress.ready}
            if progress.log == log and all(reached.get(partition, -1) >= end for partition, end in offsets.items()):
                return

    async def _read(self, *commands: _Command) -> tuple[Progress, list[Any]]:
        keys, step = self._keys, self._connection.redis.pipeline()
        for command in (*commands, *(("HGETALL", key) for key in (keys.log, keys.positions, keys.pulses)), ("TIME",)):
            step.execute_command(*command)
        with self._connection.explained():
            *replies, log, positions, pulses, (now_s, _) = await step.execute()
        progress = Progress(
            log=log[b"id"].decode() if log else None,
            partitions=int(log.get(b"partitions", 0)),
            positions={int(partition): _decoder(Position).decode(json) for partition, json in positions.items()},
            silent_s={int(partition): now_s - int(second) for partition, second in pulses.items()},
        )
        return progress, replies

    async def _read_pool(self, pool: str, *commands: _Command) -> tuple[Freshness, list[Any]]:
        about_pool = (("HGET", key, pool) for key in (self._keys.pools, self._keys.homes))
        progress, (*replies, summary, home) = await self._read(*commands, *about_pool)
        if summary is None and progress.whole:
            raise NoSuchPoolError(pool, progress.freshness(progress.ready))
        if summary is None or int(home) not in progress.ready:
            raise progress.not_ready()
        return progress.freshness([int(home)], _decoder(PoolView).decode(summary)), replies


def _in_order(rows: dict[bytes, bytes], view: type[V]) -> list[V]:
    decode = _decoder(view).decode
    return [decode(rows[key]) for key in sorted(rows)]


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
