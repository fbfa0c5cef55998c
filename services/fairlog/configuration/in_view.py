"""A pool's configuration from Redis, which spares restoring its engine and every workload in it."""

from contextlib import suppress

from fairlog.errors import FairlogError
from fairlog.log.connection import connect
from fairlog.log.names import home_partition
from fairlog.log.topics import read_log
from fairlog.readmodel.redis_reader import RedisReader
from fairlog.settings import Settings
from fairlog_schemas.events import ConfigEvent

_PATIENCE_S = 0.5


async def configuration_in_view(settings: Settings, pool: str) -> list[ConfigEvent] | None:
    """As of the ledger's end, or None if the view does not show that soon."""
    async with connect(settings) as kafka:
        if (log := await read_log(kafka)) is None:
            return None
        ends = await kafka.end_offsets(kafka.names.ledger, [home_partition(pool, log.partitions)])
    with suppress(FairlogError):
        async with RedisReader.open(settings) as reader:
            await reader.wait_for_offsets(log.id, ends, _PATIENCE_S)
            return (await reader.config(pool)).items
    return None
