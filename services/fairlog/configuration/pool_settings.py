"""A pool's settings from Kafka alone, for `publish`, which needs neither Redis nor a scheduler."""

from fairlog.configuration.current import wait_for_the_scheduler
from fairlog.errors import UnavailableError
from fairlog.log.connection import connect
from fairlog.log.topics import read_log
from fairlog.readmodel.present import current_pool
from fairlog.readmodel.reader import NoSuchPoolError
from fairlog.settings import Settings
from fairlog_schemas.events import PoolSet

_PATIENCE_S = 5


async def pool_settings(settings: Settings, pool: str) -> PoolSet | None:
    """None if earlier events, which may change them, wait for a scheduler."""
    async with connect(settings) as kafka:
        if await read_log(kafka) is None:
            return PoolSet()
    try:
        await wait_for_the_scheduler(settings, pool, _PATIENCE_S)
    except UnavailableError:
        return None
    try:
        return (await current_pool(settings, pool)).state.catalog.settings
    except NoSuchPoolError:
        return PoolSet()
