"""The archiver as a member of its consumer group."""

import asyncio
from functools import partial

import structlog

from fairlog.archive.files import required_archive
from fairlog.archiver import metrics
from fairlog.archiver.partition import PartitionArchiver
from fairlog.archiver.pool import OvertakenError, Policy
from fairlog.archiver.posting import Poster
from fairlog.engine.pool import NewerLedgerError
from fairlog.errors import FairlogError, UnavailableError
from fairlog.log.connection import connect
from fairlog.log.group import Membership
from fairlog.log.names import Names
from fairlog.log.stops import STOPPED_RETRY_S, Stop, note_stop
from fairlog.log.topics import Log, open_log, read_log
from fairlog.service.health import Health, Outage
from fairlog.service.patience import Patience
from fairlog.service.tasks import until_one_ends
from fairlog.settings import Settings

_WATCH_S = 2
logger = structlog.get_logger()


async def run_archiver(settings: Settings, health: Health, policy: Policy, post_url: str | None) -> None:
    """Until cancelled."""
    _ = settings.kafka  # no address is a mistake, not an outage
    poster = Poster(post_url, health)
    if policy.signer is None:
        logger.warning("nothing is signed, as there is no key; give --key")
    await until_one_ends(poster.run(), _Archiver(settings, health, policy, poster).run())


class _Archiver:
    def __init__(self, settings: Settings, health: Health, policy: Policy, poster: Poster) -> None:
        self._settings, self._health, self._policy, self._poster = settings, health, policy, poster
        self._archive = required_archive(settings)
        self._outage = Outage("Kafka", health)

    async def run(self) -> None:
        while True:
            self._health.problems["group"] = "not joined yet"
            log = await self._outage.ride_out(self._open_log)
            watching = self._outage.ride_out(partial(self._watch, log))
            if log.restoring:  # half a history would look like another one
                self._health.problems["group"] = "waiting for `fairlog restore` to finish"
                await watching
            else:
                group = Membership(self._settings, "archiver", Names(self._settings).ledger)
                await until_one_ends(watching, group.run(partial(self._own, log)), self._note_joining(group))

    async def _open_log(self) -> Log:
        async with connect(self._settings) as kafka:
            return await open_log(kafka)

    async def _watch(self, log: Log) -> None:
        """Until the topics are made again, or a restore begins or ends."""
        async with connect(self._settings) as kafka:
            while await read_log(kafka) == log:
                self._outage.over()
                await asyncio.sleep(_WATCH_S)

    async def _note_joining(self, group: Membership) -> None:
        await group.joined.wait()
        await asyncio.sleep(0.05)  # by then each partition says for itself whether it is ready
        del self._health.problems["group"]
        await asyncio.Event().wait()

    async def _own(self, log: Log, partition: int) -> None:
        """No fencing is needed: a former owner can only write what this one would."""
        structlog.contextvars.bind_contextvars(partition=partition)
        subject, problems = f"partition {partition}", self._health.problems
        patience = Patience(None, lambda error: logger.warning("archiving waits", cause=str(error)) if error else None)

        async def note_working() -> None:
            if subject in problems:
                await self._note(log, partition, None)
                metrics.STOPPED.labels(partition).set(0)
                patience.over()
                del problems[subject]

        try:
            problems[subject] = "starting"
            while True:
                try:
                    async with connect(self._settings) as kafka:
                        post = self._poster.post
                        await PartitionArchiver(kafka, self._archive, self._policy, log.id, partition, post).run(
                            note_working
                        )
                except OvertakenError as error:
                    logger.info(str(error))
                except NewerLedgerError:  # another archiver may do better, so this one exits
                    raise
                except Exception as error:
                    problems[subject] = str(error)
                    metrics.STOPPED.labels(partition).set(1)
                    await (
                        patience.wait(error)
                        if isinstance(error, UnavailableError)
                        else self._halt(log, partition, error)
                    )
        finally:
            problems.pop(subject, None)
            metrics.forget(partition)

    async def _halt(self, log: Log, partition: int, error: Exception) -> None:
        await asyncio.sleep(2 * _WATCH_S)  # new topics and a restore look like damage, until the watcher ends this
        bug = None if isinstance(error, FairlogError) else error
        cause = f"a bug ({error!r}); please report it" if bug else str(error)
        logger.error("this partition is not archived; the others go on", cause=cause, exc_info=bug)
        await self._outage.ride_out(partial(self._note, log, partition, cause))
        await asyncio.sleep(STOPPED_RETRY_S)

    async def _note(self, log: Log, partition: int, cause: str | None) -> None:
        async with connect(self._settings) as kafka:
            await note_stop(kafka, Stop(log.id, "archiver", partition, cause))
