"""The ledger's present end, for callers that must not act on an older state. Unlike the readers, this needs Kafka."""

from typing import TYPE_CHECKING

from fairlog.log.connection import connect
from fairlog.log.names import home_partition
from fairlog.log.topics import count_partitions, open_log
from fairlog.settings import Settings

if TYPE_CHECKING:
    from fairlog.readmodel.redis_reader import RedisReader


async def wait_for_ledger_end(settings: Settings, reader: "RedisReader", pool: str | None, timeout_s: float) -> None:
    """Return once the view shows every entry, of one pool or of all, that was committed before this call."""
    async with connect(settings) as kafka:
        await count_partitions(kafka, kafka.names.ledger)  # looking must not make a log
        log = await open_log(kafka)
        partitions = range(log.partitions) if pool is None else [home_partition(pool, log.partitions)]
        # The high watermarks, as a commit returns before the committed ends have moved.
        ends = await kafka.end_offsets(kafka.names.ledger, partitions)
    await reader.wait_for_offsets(log.id, ends, timeout_s)
    if pool is not None and all(each.name != pool for each in (await reader.pools()).items):
        # A reader says that there is no such pool only when it sees every partition.
        await reader.wait_for_offsets(log.id, dict.fromkeys(range(log.partitions), 0), timeout_s)
