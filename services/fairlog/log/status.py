"""Who is running, and how far behind the schedulers are."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from fairlog.log.archived import lost_heads
from fairlog.log.connection import Kafka, RefusedError, connect
from fairlog.log.group import Group, describe_group
from fairlog.log.positions import read_position
from fairlog.log.reader import LostOffsetError, read_range
from fairlog.log.stops import read_stops
from fairlog.log.topics import Log, no_topic_error, read_log, unsafe_settings
from fairlog.settings import Settings

_COUNTED_EXACTLY = 1000
_BRIEF_TRANSACTION_S = 1.0


@dataclass(frozen=True)
class PartitionStatus:
    partition: int
    lag: int  # committed events that wait for a scheduler
    held_back: int  # offsets behind a transaction that stays open on the events topic
    ledger_end: int  # the committed end, which a projector that has caught up has reached


@dataclass(frozen=True)
class LogStatus:
    log_id: str
    restoring: bool
    schedulers: Group
    projectors: Group
    partitions: tuple[PartitionStatus, ...]
    problems: tuple[str, ...] = ()  # unsafe topics and stopped partitions
    archivers: Group | None = None  # if there is an archive


async def read_status(settings: Settings) -> LogStatus:
    async with connect(settings) as kafka:
        names = kafka.names
        if (log := await read_log(kafka)) is None:
            raise no_topic_error(names.events)
        partitions = range(log.partitions)
        ends = await kafka.end_offsets(names.events, partitions, committed=True)
        lags = await asyncio.gather(*(_lag(kafka, log.id, partition, ends[partition]) for partition in partitions))
        held_back = await _held_back(kafka, ends)
        ledger_ends = await kafka.end_offsets(names.ledger, partitions, committed=True)
        return LogStatus(
            log.id,
            log.restoring,
            await describe_group(kafka, "scheduler"),
            await describe_group(kafka, "projector"),
            tuple(PartitionStatus(p, lags[p], held_back.get(p, 0), ledger_ends[p]) for p in partitions),
            await _problems(kafka, log),
            await describe_group(kafka, "archiver") if settings.archive else None,
        )


async def _problems(kafka: Kafka, log: Log) -> tuple[str, ...]:
    problems = await lost_heads(kafka, log)
    with suppress(RefusedError):  # whoever only looks need not have DescribeConfigs
        problems += await unsafe_settings(kafka)
    stops = await read_stops(kafka, log.id)
    return (*problems, *map(str, stops))


async def _lag(kafka: Kafka, log_id: str, partition: int, end: int) -> int:
    """Transaction markers take offsets too, so a small lag is counted record by record."""
    position = 0
    with suppress(LostOffsetError):  # its scheduler tells of that
        position = await read_position(kafka, log_id, partition) if end else 0
        if end - position <= _COUNTED_EXACTLY:
            return len(await read_range(kafka, kafka.names.events, partition, position, end))
    return end - position


async def _held_back(kafka: Kafka, committed_ends: dict[int, int]) -> dict[int, int]:
    """The schedulers' own transactions are over in moments, so only one that is still open after a wait counts."""
    topic = kafka.names.events
    ends = await kafka.end_offsets(topic, committed_ends)
    stuck = [partition for partition, end in ends.items() if end > committed_ends[partition]]
    for wait_s in (0, _BRIEF_TRANSACTION_S):
        if stuck:
            await asyncio.sleep(wait_s)
            now = await kafka.end_offsets(topic, stuck, committed=True)
            stuck = [partition for partition in stuck if now[partition] == committed_ends[partition]]
    return {partition: ends[partition] - committed_ends[partition] for partition in stuck}
