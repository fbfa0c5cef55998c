"""The scheduler as a member of its group: a session for each partition, begun again after every failure."""

import asyncio
from functools import partial
from itertools import count

import structlog

from fairlog.engine.pool import NewerLedgerError
from fairlog.errors import FairlogError, UnavailableError
from fairlog.log.archived import lost_heads
from fairlog.log.connection import Kafka, RefusedError, connect
from fairlog.log.group import Membership
from fairlog.log.names import Names
from fairlog.log.stops import STOPPED_RETRY_S, Stop, note_stop
from fairlog.log.topics import Log, UnsafeTopicError, open_log, read_log, read_topic_ids, unsafe_settings
from fairlog.log.writer import FencedError, open_writer
from fairlog.scheduler import metrics
from fairlog.scheduler.kafka_log import KafkaPartitionLog
from fairlog.scheduler.partition import Place
from fairlog.scheduler.session import Session
from fairlog.service.health import Health, Outage
from fairlog.service.tasks import cancel_all
from fairlog.settings import DEFAULT_PARTITIONS, Settings

_WATCH_S = 2
_INSPECT_S = 10
# Another scheduler may do better, so this one exits and its partitions move.
_FATAL = (NewerLedgerError, RefusedError, UnsafeTopicError)
logger = structlog.get_logger()


async def run_scheduler(settings: Settings, health: Health) -> None:
    """Until cancelled."""
    _ = settings.kafka  # no address is a mistake, not an outage
    outage = Outage("Kafka", health)
    while True:
        health.problems["group"] = "not joined yet"
        log, topic_ids = await outage.ride_out(lambda: _open(settings))
        await _Scheduler(settings, log, health, outage).run(topic_ids)


async def _open(settings: Settings) -> tuple[Log, dict[str, str]]:
    async with connect(settings) as kafka:
        log, topic_ids = await open_log(kafka), await read_topic_ids(kafka)
    if settings.partitions not in (log.partitions, DEFAULT_PARTITIONS):
        logger.warning("FAIRLOG_PARTITIONS is ignored, as the topics exist", partitions=log.partitions)
    return log, topic_ids


class _Scheduler:
    """Works on one log, and returns when one of its topics is deleted, or a restore of it begins or ends."""

    def __init__(self, settings: Settings, log: Log, health: Health, outage: Outage) -> None:
        self._settings = settings
        self._log = log
        self._health = health
        self._outage = outage
        self._group = Membership(settings, "scheduler", Names(settings).events)
        self._fetched_ms: dict[int, int] = {}  # when each partition's last session last heard from Kafka

    async def run(self, topic_ids: dict[str, str]) -> None:
        watches = (self._watch_log, partial(self._inspect_topics, topic_ids))
        tasks = [asyncio.create_task(self._outage.ride_out(watch)) for watch in watches]
        if self._log.restoring:
            self._health.problems["group"] = "waiting for `fairlog restore` to finish; if it failed, run it again"
            logger.warning(self._health.problems["group"])
        else:
            tasks.append(asyncio.create_task(self._group.run(self._own)))
        joined = asyncio.create_task(self._note_joining())
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            await cancel_all([*tasks, joined])

    async def _note_joining(self) -> None:
        await self._group.joined.wait()
        await asyncio.sleep(0.05)  # by then each partition says for itself whether it is ready
        del self._health.problems["group"]

    async def _watch_log(self) -> None:
        async with connect(self._settings) as kafka:
            if await read_log(kafka) != self._log:
                return
            self._outage.over()
            while True:
                await asyncio.sleep(_WATCH_S)
                if await read_log(kafka) != self._log:
                    return
                # A partition that waits will say when it works again, but the one that began the outage may have moved.
                if not any(f"partition {each}" in self._health.problems for each in self._group.partitions):
                    self._outage.over()

    async def _inspect_topics(self, topic_ids: dict[str, str]) -> None:
        """Scheduling goes on despite a problem, as stopping would save nothing that Kafka is about to delete."""
        async with connect(self._settings) as kafka:
            for turn in count():
                if await read_topic_ids(kafka) != topic_ids:
                    return
                self._show_problems(await unsafe_settings(kafka) + await lost_heads(kafka, self._log))
                if turn == 0:
                    self._outage.over()
                await asyncio.sleep(_INSPECT_S)

    def _show_problems(self, problems: list[str]) -> None:
        metrics.TOPIC_PROBLEMS.set(len(problems))
        before = self._health.problems.pop("topics", None)
        if problems:
            text = self._health.problems["topics"] = ". Also, ".join(problems)
            if text != before:
                logger.error("history is at risk", cause=text)

    async def _own(self, partition: int) -> None:
        structlog.contextvars.bind_contextvars(partition=partition)
        subject = f"partition {partition}"
        try:
            while True:
                self._health.problems.setdefault(subject, "restoring")
                try:
                    await self._run_session(Place(self._log.id, partition, self._log.partitions))
                except FencedError:
                    logger.info("fenced by another scheduler; going on only if the partition is still ours")
                except UnavailableError as error:
                    self._health.problems.setdefault(subject, "restoring")
                    await self._outage.wait(error)
                except _FATAL:
                    raise
                except Exception as error:
                    self._health.problems[subject] = f"stopped: {error}"
                    is_bug = not isinstance(error, FairlogError)
                    logger.error("this partition is stopped; the others go on", cause=str(error), exc_info=is_bug)
                    await self._outage.ride_out(partial(self._note_stop, partition, str(error)))
                    await asyncio.sleep(STOPPED_RETRY_S)
        finally:
            self._health.problems.pop(subject, None)
            self._fetched_ms.pop(partition, None)
            metrics.forget(partition)

    async def _run_session(self, place: Place) -> None:
        async with connect(self._settings) as kafka:
            await self._group.confirm(kafka, place.partition)  # or we would fence its rightful owner
            async with open_writer(self._settings, kafka.names.transactional_id(place.partition)) as writer:
                if await read_log(kafka) != self._log:
                    await asyncio.sleep(_WATCH_S)  # the watcher will end this
                    return
                log = KafkaPartitionLog(place, kafka, writer)
                await log.find_leaders()
                session = Session(place, log)
                ready = asyncio.create_task(self._note_working(kafka, place.partition, session))
                try:
                    await session.run(away_since_ms=self._fetched_ms.get(place.partition))
                finally:
                    await cancel_all([ready])
                    if session.fetched_ms is not None:
                        self._fetched_ms[place.partition] = session.fetched_ms

    async def _note_working(self, kafka: Kafka, partition: int, session: Session) -> None:
        await session.working.wait()
        self._health.problems.pop(f"partition {partition}", None)
        self._outage.over()
        metrics.show_stopped(partition, False)
        await self._outage.ride_out(lambda: note_stop(kafka, Stop(self._log.id, "scheduler", partition, None)))

    async def _note_stop(self, partition: int, cause: str) -> None:
        metrics.show_stopped(partition, True)
        async with connect(self._settings) as kafka:
            await note_stop(kafka, Stop(self._log.id, "scheduler", partition, cause))
