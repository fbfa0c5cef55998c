"""Keeping one partition's view up to date: find out what Redis shows, catch up with it, then follow the ledger."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import structlog

from fairlog.engine.pool import SnapshotError
from fairlog.errors import UnavailableError
from fairlog.log.connection import Kafka
from fairlog.log.snapshots import Snapshot, SnapshotStore
from fairlog.log.topics import Log
from fairlog.projector.metrics import Metrics
from fairlog.projector.projection import Projection
from fairlog.projector.view import View
from fairlog.readmodel.snapshot import SNAPSHOT_VERSION
from fairlog.readmodel.store import Store, ViewHoledError, ViewMovedError
from fairlog.service.health import Health, Outage

PULSE_S = 1.0
_ENTRIES_PER_WRITE = 10_000
_REST_PER_WRITE_TIME = 9  # so writes take a tenth of the time at most, and each covers more as the load grows
_LONGEST_REST_S = 2.0
_QUIET_S = 0.25  # a ledger that is silent for longer than a busy scheduler would be cuts the rest short
_LEAST_ENTRIES_PER_SNAPSHOT = 10_000
_LEAST_S_PER_SNAPSHOT = 5
_BUSY_ENTRIES_PER_WRITE = 1000
_EXTRA_ENTRIES_WHILE_BUSY = 40_000  # a few seconds more of a restart
_HOLED = "Redis has lost a key, so the view is being rebuilt; raise its maxmemory, and set its policy to noeviction"
logger = structlog.get_logger()


@dataclass(frozen=True, kw_only=True)
class Shared:
    """What a projector's partitions have in common. `confirm` returns once the log and the partition are ours."""

    log: Log
    store: Store
    keep_ended_s: int
    confirm: Callable[[int], Awaitable[None]]
    kafka_outage: Outage
    redis_outage: Outage
    health: Health
    metrics: Metrics


class PartitionProjector:
    """It calls `note_working` once, when it has applied all that the ledger held."""

    def __init__(
        self, shared: Shared, kafka: Kafka, partition: int, note_working: Callable[[], Awaitable[None]]
    ) -> None:
        self._note_working: Callable[[], Awaitable[None]] | None = note_working
        self._shared = shared
        self._kafka = kafka
        self._partition = partition
        self._projection = Projection(shared.store.keys)
        self._snapshots = SnapshotStore(kafka, "projector", partition, shared.log.id, SNAPSHOT_VERSION)
        self._entries_since_snapshot = 0
        self._snapshot_due_s = 0.0
        self._write_due_s = 0.0

    async def run(self) -> None:
        subject, problems = f"partition {self._partition}", self._shared.health.problems
        try:
            problems[subject] = "catching up with the ledger"
            await self._restore()
            while True:
                try:
                    view = await self._take_over()
                    del problems[subject]
                    await self._follow(view)
                except ViewHoledError:
                    problems[subject] = _HOLED
                    logger.warning(_HOLED, partition=self._partition)
                    await asyncio.sleep(PULSE_S)  # a Redis that is too small for the view loses the next one too
                except ViewMovedError:
                    problems[subject] = "rebuilding its view"
                    await asyncio.sleep(0.05)
        finally:
            problems.pop(subject, None)
            self._shared.metrics.forget(self._partition)

    async def _restore(self) -> None:
        if snapshot := await self._shared.kafka_outage.ride_out(self._snapshots.load):
            try:
                await asyncio.to_thread(self._projection.restore, *snapshot)
            except SnapshotError as error:
                logger.warning("passing over a snapshot", partition=self._partition, cause=str(error))

    async def _take_over(self) -> View:
        """Make Redis and the projection agree."""
        view, end = await self._claim()
        projection = self._projection
        target = view.position.offset if (resumed := view.can_resume(projection, end)) else end
        entries = await self._shared.kafka_outage.ride_out(lambda: self._catch_up(view, target, end))
        if resumed := resumed and projection.offset == target:  # a trim may have made it leap further
            projection.expire(view.position.ended_after_ms)
            await asyncio.to_thread(deque, projection.everything(), 0)  # only to learn what Redis holds
        else:
            entries += await self._shared.kafka_outage.ride_out(lambda: self._catch_up(view, end, end))
            projection.expire(self._ended_after_ms())
            await view.rebuild(projection, end)
        if projection.pools:
            what = "resumed the view" if resumed else "rebuilt the view"
            logger.info(what, partition=self._partition, offset=projection.offset, entries_read=entries)
        return view

    async def _claim(self) -> tuple[View, int]:
        shared, partition = self._shared, self._partition
        seen_log, found = await shared.redis_outage.ride_out(lambda: shared.store.position(partition))
        # Only now, so that whatever a newer owner does after this check makes the writes below fail.
        await shared.confirm(partition)
        if seen_log != shared.log.id:
            found = None
            await shared.redis_outage.ride_out(
                lambda: shared.store.start_log(seen_log, shared.log.id, shared.log.partitions)
            )
        ends = await shared.kafka_outage.ride_out(
            lambda: self._kafka.end_offsets(self._kafka.names.ledger, [partition], committed=True)
        )
        view = View(shared.store, shared.redis_outage, shared.log.id, partition, found)
        await view.hold(ends[partition])
        return view, ends[partition]

    async def _catch_up(self, view: View, offset: int, end: int) -> int:
        """Apply the entries before `offset`, writing none of them. Return how many there were."""
        entries = 0
        async for count in self._projection.advancing(self._kafka, self._partition, to_offset=offset, patience_s=None):
            self._projection.drop_changes()
            entries += count
            self._entries_since_snapshot += count
            if time.monotonic() - view.written_s >= PULSE_S:
                await view.hold(end)
        return entries

    async def _follow(self, view: View) -> None:
        """Entries are applied as they come. A view that several of them change before a write is rendered once."""
        shared, projection, unwritten, is_busy = self._shared, self._projection, 0, False

        def wait_ms() -> int:
            return 0 if unwritten else int(PULSE_S * 1000)

        shared.metrics.show(self._partition, projection, view.position)
        async for count in projection.following(
            self._kafka,
            self._partition,
            shared.kafka_outage,
            lambda entry: shared.metrics.observe(projection.pools[entry.pool], entry),
            wait_ms,
        ):
            unwritten += count
            self._entries_since_snapshot += count
            is_due = not projection.is_amid_a_fetch and (not count or time.monotonic() >= self._write_due_s)
            if is_due or unwritten >= _ENTRIES_PER_WRITE:
                await self._write(view, projection.end_offset)
                shared.metrics.show(self._partition, projection, view.position)
                is_busy, unwritten = unwritten > _BUSY_ENTRIES_PER_WRITE, 0
            if self._note_working and projection.offset >= projection.end_offset:
                await self._note_working()
                self._note_working = None
            if not unwritten:
                await self._snapshot_if_due(is_busy=is_busy)
            elif projection.offset >= projection.end_offset:
                await asyncio.sleep(min(_QUIET_S, self._write_due_s - time.monotonic()))

    async def _write(self, view: View, end: int) -> None:
        start_s = time.monotonic()
        self._projection.expire(self._ended_after_ms())
        await view.update(self._projection, end)
        self._write_due_s = view.written_s + min(_LONGEST_REST_S, _REST_PER_WRITE_TIME * (view.written_s - start_s))

    def _ended_after_ms(self) -> int:
        return int((time.time() - self._shared.keep_ended_s) * 1000)

    async def _snapshot_if_due(self, *, is_busy: bool) -> None:
        """Seldom enough that snapshots cost a fixed share of the work, and a restart reads about what it restores."""
        since = self._entries_since_snapshot - (_EXTRA_ENTRIES_WHILE_BUSY if is_busy else 0)
        is_due = since >= _LEAST_ENTRIES_PER_SNAPSHOT and since >= self._projection.size()
        if time.monotonic() >= self._snapshot_due_s and (is_due or self._projection.owes_snapshot):
            data = await asyncio.to_thread(self._projection.snapshot)
            self._entries_since_snapshot, self._snapshot_due_s = 0, time.monotonic() + _LEAST_S_PER_SNAPSHOT
            try:
                await self._snapshots.save(Snapshot(self._projection.offset, data))
                self._projection.owes_snapshot = False
            except UnavailableError as error:
                logger.warning("could not save a snapshot", partition=self._partition, cause=str(error))
