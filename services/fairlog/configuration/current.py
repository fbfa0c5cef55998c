"""What a pool has now. A difference from an older state would leave out changes that are needed."""

import asyncio
import time
from collections.abc import Iterable

from fairlog.configuration.plan import WorkloadKey
from fairlog.errors import UnavailableError
from fairlog.log.connection import connect
from fairlog.log.names import home_partition
from fairlog.log.positions import read_position
from fairlog.log.reader import Reader as TopicReader
from fairlog.log.topics import count_partitions, open_log
from fairlog.readmodel.present import wait_for_ledger_end
from fairlog.readmodel.reader import ENDED_STATES, STATES, NoSuchPoolError, Reader, WorkloadQuery
from fairlog.readmodel.redis_reader import RedisReader
from fairlog.readmodel.views import WorkloadView
from fairlog.settings import Settings
from fairlog_schemas.events import ConfigEvent

PATIENCE_S = 30
_POLL_S = 0.1
_LIVE_STATES = tuple(state for state in STATES if state not in ENDED_STATES)


async def wait_for_the_present(settings: Settings, reader: RedisReader, pool: str) -> None:
    """Return once every event that was sent to the pool before this call is decided, and shows in the view."""
    await wait_for_the_scheduler(settings, pool, PATIENCE_S)
    await wait_for_ledger_end(settings, reader, pool, PATIENCE_S)


async def read_current(
    reader: Reader, pool: str, workloads: Iterable[WorkloadKey]
) -> tuple[list[ConfigEvent], dict[WorkloadKey, WorkloadView]]:
    """The pool's configuration, and those of the workloads that are live."""
    try:
        configuration = (await reader.config(pool)).items
    except NoSuchPoolError:
        return [], {}
    live = {}
    for namespace, name in workloads:
        for view in (
            await reader.workloads(pool, WorkloadQuery(namespace=namespace, name=name, states=_LIVE_STATES))
        ).items:
            live[namespace, name] = view
    return configuration, live


async def wait_for_the_scheduler(settings: Settings, pool: str, patience_s: int) -> None:
    """Return once every event that was sent to the pool before this call is decided."""
    async with connect(settings) as kafka:
        topic = kafka.names.events
        await count_partitions(kafka, topic)  # a dry run must not make a log
        log = await open_log(kafka)
        partition = home_partition(pool, log.partitions)
        end = (await kafka.end_offsets(topic, [partition], committed=True))[partition]
        reached, moved_s = -1, time.monotonic()
        while (position := await read_position(kafka, log.id, partition)) < end:
            # What is left may be transaction markers alone, which no scheduler ever deals with.
            (rest,) = await TopicReader(kafka, topic, {partition: position}).read(wait_ms=0)
            if rest.next_offset >= end and all(record.offset >= end for record in rest.records):
                return
            if position > reached:
                reached, moved_s = position, time.monotonic()
            elif time.monotonic() - moved_s > patience_s:
                raise UnavailableError(
                    f"earlier events have waited {patience_s} s for a scheduler, so the state of pool {pool} is not "
                    "known and nothing was sent; see `fairlog status`, and start `fairlog scheduler` if none runs"
                )
            await asyncio.sleep(_POLL_S)
