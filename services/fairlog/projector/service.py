"""The projector as a member of its consumer group."""

import asyncio
from contextlib import AsyncExitStack, suppress
from functools import partial

import structlog

from fairlog.errors import FairlogError, UnavailableError
from fairlog.log.connection import Kafka, connect
from fairlog.log.entries import DamagedLedgerError
from fairlog.log.group import Membership
from fairlog.log.reader import LostOffsetError
from fairlog.log.stops import STOPPED_RETRY_S, Stop, note_stop
from fairlog.log.topics import open_log
from fairlog.projector.metrics import Metrics, exported_metrics
from fairlog.projector.partition import PULSE_S, PartitionProjector, Shared
from fairlog.readmodel import connection
from fairlog.readmodel.store import Store
from fairlog.service.health import Health, Outage
from fairlog.service.tasks import until_one_ends
from fairlog.settings import Settings

_REPLY_TIMEOUT_S = 15
logger = structlog.get_logger()


class _LogReplacedError(Exception):
    """The topics were deleted and made again."""


async def run_projector(settings: Settings, health: Health, keep_ended_s: int) -> None:
    """Until cancelled."""
    _ = settings.kafka  # waiting would not mend a missing address
    async with connection.connect(settings, _REPLY_TIMEOUT_S) as redis:
        with exported_metrics() as metrics:
            await _Projector(settings, health, Store(redis), metrics, keep_ended_s).run()


class _Projector:
    def __init__(self, settings: Settings, health: Health, store: Store, metrics: Metrics, keep_ended_s: int) -> None:
        self._settings = settings
        self._health = health
        self._store = store
        self._metrics = metrics
        self._keep_ended_s = keep_ended_s
        self._kafka_outage = Outage("Kafka", health)
        self._log_outage = Outage("The log", health)
        self._redis_outage = Outage("Redis", health)

    async def run(self) -> None:
        self._health.problems["group"] = "not joined yet"
        while True:
            async with AsyncExitStack() as stack:
                with suppress(_LogReplacedError):
                    await self._project_log(await self._connect(stack))
            logger.warning("the topics were made again; building a new view")

    async def _connect(self, stack: AsyncExitStack) -> Kafka:
        return await self._kafka_outage.ride_out(lambda: stack.enter_async_context(connect(self._settings)))

    async def _project_log(self, kafka: Kafka) -> None:
        log = await self._kafka_outage.ride_out(lambda: open_log(kafka))
        topic_ids = await self._topic_ids(kafka)
        membership = Membership(self._settings, "projector", kafka.names.ledger)

        async def check_log() -> None:
            while len(present := await self._topic_ids(kafka)) < len(topic_ids):
                await self._log_outage.wait(UnavailableError("its topics are gone; `fairlog restore` a backup"))
            self._log_outage.over()
            if present != topic_ids:
                raise _LogReplacedError

        async def confirm(partition: int) -> None:
            await check_log()
            await self._kafka_outage.ride_out(lambda: membership.confirm(kafka, partition))

        async def watch() -> None:
            await membership.joined.wait()
            self._health.problems.pop("group", None)
            while True:
                await asyncio.sleep(PULSE_S)
                await check_log()

        async def stand_by() -> None:
            """With no partition, nothing else would learn that Redis is back."""
            while True:
                await asyncio.sleep(PULSE_S)
                if "Redis" in self._health.problems and not membership.partitions:
                    await self._redis_outage.ride_out(lambda: self._store.position(0))

        shared = Shared(
            log=log,
            store=self._store,
            keep_ended_s=self._keep_ended_s,
            confirm=confirm,
            kafka_outage=self._kafka_outage,
            redis_outage=self._redis_outage,
            health=self._health,
            metrics=self._metrics,
        )
        await until_one_ends(watch(), stand_by(), membership.run(partial(self._project_partition, shared)))

    async def _topic_ids(self, kafka: Kafka) -> dict[str, str]:
        topics = await self._kafka_outage.ride_out(lambda: kafka.describe([kafka.names.events, kafka.names.ledger]))
        return {name: topic.id for name, topic in topics.items()}

    async def _project_partition(self, shared: Shared, partition: int) -> None:
        """A damaged ledger or a bug stops this partition alone. Other errors, as of newer rules, end the process."""
        async with AsyncExitStack() as stack:
            kafka = await self._connect(stack)

            async def note(cause: str | None) -> None:
                stop = Stop(shared.log.id, "projector", partition, cause)
                await self._kafka_outage.ride_out(lambda: note_stop(kafka, stop))
                (self._metrics.stopped.add if cause else self._metrics.stopped.discard)(partition)

            stack.callback(self._metrics.stopped.discard, partition)
            while True:
                cause, bug = "", None
                try:
                    await PartitionProjector(shared, kafka, partition, partial(note, None)).run()
                except (DamagedLedgerError, LostOffsetError) as error:
                    await shared.confirm(partition)  # new topics look just like damage
                    cause = str(error)
                except (FairlogError, _LogReplacedError):
                    raise
                except Exception as error:
                    cause, bug = f"a bug ({error!r}); please report it", error
                await note(cause)
                await self._halt(partition, cause, bug)

    async def _halt(self, partition: int, cause: str, bug: Exception | None) -> None:
        subject = f"partition {partition}"
        logger.error("the view of this partition has stopped", partition=partition, cause=cause, exc_info=bug)
        self._health.problems[subject] = cause
        try:
            await asyncio.sleep(STOPPED_RETRY_S)
        finally:
            del self._health.problems[subject]
