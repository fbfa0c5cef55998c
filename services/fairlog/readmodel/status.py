"""The state of the whole system, from Kafka and from Redis. Either may be down while the other is shown."""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from typing import Literal, TypeVar

from msgspec import Struct

from fairlog.errors import FairlogError
from fairlog.heartbeats.overview import (
    Executors,
    ExecutorView,
    Unserved,
    all_executors,
    executor_problems,
    executor_warnings,
)
from fairlog.log.group import Group, Member
from fairlog.log.status import LogStatus, read_status
from fairlog.readmodel.reader import QUEUES
from fairlog.readmodel.redis_reader import SILENT_AFTER_S, Progress, RedisReader
from fairlog.readmodel.warnings import lack_warnings, policy_warnings
from fairlog.settings import Settings

T = TypeVar("T")
ViewState = Literal["current", "behind", "stale", "rebuilding", "missing", "unknown"]


class PartitionLag(Struct, frozen=True):
    """`events` wait for a scheduler, `held_back` ones for an open transaction, and `entries` for a projector.

    `ledger_end` moves whenever events are decided.
    """

    partition: int
    events: int
    held_back: int
    entries: int | None
    ledger_end: int = 0


class SystemStatus(Struct, frozen=True, kw_only=True):
    """`kafka` and `redis` are the addresses of those that answered.

    `warnings` are about pools' policies.
     `pool_rules` is from the view."""

    kafka: str | None
    redis: str | None
    schedulers: tuple[Member, ...]
    projectors: tuple[Member, ...]
    view: ViewState
    partitions: tuple[PartitionLag, ...]
    problems: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    pool_rules: dict[str, int] = {}
    executors: tuple[ExecutorView, ...] = ()
    unserved: tuple[Unserved, ...] = ()
    archive: str | None = None
    archivers: tuple[Member, ...] = ()


async def system_status(settings: Settings) -> SystemStatus:
    if not settings.redis_url:
        _ = settings.kafka  # with neither, one line says it all
    problems: list[str] = []

    async def unless_down(reading: Awaitable[T]) -> T | None:
        try:
            return await reading
        except FairlogError as error:
            problems.append(str(error))
            return None

    log, progress = await asyncio.gather(unless_down(read_status(settings)), unless_down(_progress(settings)))
    if log and progress:
        progress = await unless_down(_progress(settings))  # again, so that it is no older than the ledger's ends
    lags = tuple(_lags(log, progress)) if log else ()
    view = _view_state(log, progress, lags)
    if log:
        problems += _log_problems(log)
    if log and log.projectors.members and view in ("stale", "missing"):
        problems.append(f"the view is {view} although a projector runs; read the projectors' logs")
    is_shown = view in ("current", "behind")
    executors = await all_executors(settings) if is_shown else Executors()
    return SystemStatus(
        kafka=settings.kafka if log else None,
        redis=settings.redis_address if progress else None,
        schedulers=log.schedulers.members if log else (),
        projectors=log.projectors.members if log else (),
        view=view,
        partitions=lags,
        problems=(*problems, *executor_problems(executors)),
        warnings=(*await _warnings(settings), *executor_warnings(executors)) if is_shown else (),
        pool_rules=await _pool_rules(settings) if progress else {},
        executors=executors.items,
        unserved=executors.unserved,
        archive=settings.archive.location if settings.archive else None,
        archivers=log.archivers.members if log and log.archivers else (),
    )


async def _progress(settings: Settings) -> Progress:
    async with RedisReader.open(settings) as reader:
        return await reader.progress()


async def _pool_rules(settings: Settings) -> dict[str, int]:
    with suppress(FairlogError):  # the view's state tells of that
        async with RedisReader.open(settings) as reader:
            return {pool.name: pool.rules for pool in (await reader.pools()).items}
    return {}


async def _warnings(settings: Settings) -> tuple[str, ...]:
    found: list[str] = []
    with suppress(FairlogError):  # a view that has gone since is the next status's problem
        async with RedisReader.open(settings) as reader:
            for pool in (await reader.pools()).items:
                found += policy_warnings(pool.name, (await reader.config(pool.name)).items)
                found += lack_warnings(pool.name, (await reader.rows(pool.name, QUEUES)).items)
    return tuple(found)


def _lags(log: LogStatus, progress: Progress | None) -> Iterator[PartitionLag]:
    positions = progress.positions if progress and progress.log == log.log_id else {}
    for each in log.partitions:
        position = positions.get(each.partition)
        entries = max(0, each.ledger_end - position.offset) if position and position.ready else None
        yield PartitionLag(each.partition, each.lag, each.held_back, entries, each.ledger_end)


def _view_state(log: LogStatus | None, progress: Progress | None, lags: tuple[PartitionLag, ...]) -> ViewState:
    if progress is None:
        return "unknown"
    if progress.log is None or (log and progress.log != log.log_id):
        return "missing"
    if max(progress.silent_s.values(), default=0) >= SILENT_AFTER_S:
        return "stale"
    if not progress.whole:
        return "rebuilding"
    if log is None:
        return "unknown"
    return "behind" if any(lag.entries for lag in lags) else "current"


def _log_problems(log: LogStatus) -> Iterator[str]:
    yield from log.problems
    if log.restoring:
        yield "a restore has begun and not ended; wait for `fairlog restore`, or run it again"
    groups: dict[str, Group] = {"scheduler": log.schedulers, "projector": log.projectors}
    groups |= {"archiver": log.archivers} if log.archivers else {}
    yield from (f"no {role} is running; run `fairlog {role}`" for role, group in groups.items() if not group.members)
    for each in log.partitions:
        if each.held_back:
            yield (
                f"an open transaction holds back {each.held_back:,} events in partition {each.partition}; "
                "commit or stop the producer that began it"
            )
