"""One tenure of one partition: restore, then decide and commit side by side until something fails."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

import structlog

from fairlog.audit.following import PartitionReplica
from fairlog.errors import FairlogError
from fairlog.log.reader import Fetched
from fairlog.log.snapshots import Snapshot
from fairlog.scheduler.partition import Partition, Place, Transaction, read_ahead
from fairlog.scheduler.pools import SMALLEST_TAIL_BYTES
from fairlog.scheduler.ticks import STOP_MS
from fairlog.service.tasks import cancel_all

_LEAST_COMMIT_BYTES, _MOST_COMMIT_BYTES = 256 * 1024, 4 * 1024 * 1024
_SLOW_COMMIT_MS = 2000
_BACKLOG_RECORDS = 500  # with more than these waiting, fewer and larger commits clear them sooner
_BACKLOG_COMMIT_EVERY_MS = 150
_LAST_COMMIT_S = 2
_CANCEL_AGAIN_S = 0.1
_SAVE_AGAIN_S = 10
_LOOK_UP_MS = 1000
_CHECK_LEDGER_MS = 10_000
logger = structlog.get_logger()


class PartitionLog(Protocol):
    """All that a session asks of the world. Whoever opened it has fenced the partition's former owners."""

    async def load_snapshot(self) -> Snapshot | None: ...

    async def save_snapshot(self, snapshot: Snapshot) -> None: ...

    async def catch_up(self, replica: PartitionReplica) -> int:
        """With every committed entry. Return how many that were."""

    async def stored_position(self, in_ledger: int) -> int:
        """The last `Transaction.position` that was committed. It may be less if that is not beyond `in_ledger`."""

    async def check_ledger(self) -> None:
        """Raise FencedError if anyone else has written to it since it was read. So does `commit`."""

    async def fetch(self, offset: int) -> Fetched:
        """Committed events from `offset` on. If there are none, it waits for well under a second."""

    async def commit(self, transaction: Transaction) -> int | None:
        """Return the ledger's offset after the last entry, if there is one. An error leaves the outcome unknown."""


def wall_clock_ms() -> int:
    return time.time_ns() // 1_000_000


class Session:
    def __init__(
        self,
        place: Place,
        log: PartitionLog,
        clock_ms: Callable[[], int] = wall_clock_ms,
        smallest_tail_bytes: int = SMALLEST_TAIL_BYTES,
    ) -> None:
        self.working = asyncio.Event()  # set once it has committed something, or found nothing to do
        self.fetched_ms: int | None = None
        self._place = place
        self._log = log
        self._clock_ms = clock_ms
        self._smallest_tail_bytes = smallest_tail_bytes
        self._gathered = asyncio.Event()
        self._drained = asyncio.Event()
        self._pressing = asyncio.Event()  # what has gathered should wait no longer
        self._stopping = False
        self._committed_end = 0
        self._commit_bytes = _LEAST_COMMIT_BYTES
        self._saving: asyncio.Task[None] | None = None

    async def run(self, away_since_ms: int | None = None) -> None:
        """Until it is cancelled or fails. Either way, what was decided is still committed if that is quick.

        `away_since_ms` is the `fetched_ms` of this process's last session, if the partition has been ours since.
        """
        try:
            partition = await self._restore()
            position, now_ms = await self._log.stored_position(partition.position), self._clock_ms()
            partition.start(position, now_ms, after_stop=now_ms - (away_since_ms or now_ms) > STOP_MS)
            await self._work(partition)
        finally:
            await cancel_all([self._saving] if self._saving else [], _CANCEL_AGAIN_S)

    async def _work(self, partition: Partition) -> None:
        deciding = asyncio.create_task(self._decide(partition))
        committing = asyncio.create_task(self._commit(partition))
        try:
            done, _ = await asyncio.wait([deciding, committing], return_when=asyncio.FIRST_COMPLETED)
            (deciding if deciding in done else committing).result()
        finally:
            deciding.cancel()
            self._stopping = True
            self._pressing.set()
            self._gathered.set()
            try:
                await asyncio.wait([committing], timeout=_LAST_COMMIT_S)  # an open transaction holds up readers
            finally:
                await cancel_all([deciding, committing], _CANCEL_AGAIN_S)

    async def _restore(self) -> Partition:
        started_ms, partition = self._clock_ms(), self._open(await self._log.load_snapshot())
        from_snapshot, applied = partition.offset > 0, await self._log.catch_up(partition)
        if partition.pools.wants_snapshot or partition.owes_snapshot:
            self._save(partition, partition.offset, partition.snapshot())
        if pools := len(partition.pools.names):
            took_ms = self._clock_ms() - started_ms
            logger.info("restored", pools=pools, from_snapshot=from_snapshot, entries=applied, took_ms=took_ms)
        return partition

    def _open(self, snapshot: Snapshot | None) -> Partition:
        if snapshot:
            try:
                return Partition(self._place, snapshot.data, self._smallest_tail_bytes, snapshot.offset)
            except Exception as error:  # whatever is wrong with it, the ledger has it all
                logger.warning("passing over a snapshot that cannot be used", cause=str(error))
        return Partition(self._place, None, self._smallest_tail_bytes)

    async def _decide(self, partition: Partition) -> None:
        offset = partition.position
        while True:
            asked_ms = self._clock_ms()
            fetched = await self._log.fetch(offset)
            self.fetched_ms, self._committed_end = asked_ms, fetched.committed_end
            arrivals = read_ahead(fetched.records)
            while partition.decide(arrivals, self._clock_ms):
                await self._let_others_run(partition)
            offset = fetched.next_offset
            last_appended_ms = fetched.records[-1].timestamp if fetched.records else None
            partition.ticks.fetched(asked_ms, self._clock_ms(), offset >= fetched.end, last_appended_ms)
            await self._let_others_run(partition)

    async def _let_others_run(self, partition: Partition) -> None:
        self._gathered.set()
        if not self._can_gather_more(partition):
            self._pressing.set()
        await asyncio.sleep(0)
        while partition.pending.size_bytes > self._commit_bytes:
            self._drained.clear()
            await self._drained.wait()

    async def _commit(self, partition: Partition) -> None:
        """Whatever is decided during one commit goes into the next, so batches grow with the load."""
        checked_ms = drained_ms = self._clock_ms()
        while not self._stopping:
            if abs(drained_ms - checked_ms) >= _CHECK_LEDGER_MS:
                checked_ms = drained_ms
                await self._log.check_ledger()
                continue
            self._gathered.clear()
            transaction = partition.drain(drained_ms := self._clock_ms())
            self._drained.set()
            if not transaction:
                if partition.owes_snapshot and self._is_snapshot_due(partition):
                    self._save(partition, partition.offset, partition.snapshot())
                if partition.ticks.is_caught_up:
                    self.working.set()
                await self._rest(partition.ticks.wait_ms(self._clock_ms()))
                continue
            snapshot = partition.snapshot() if transaction.entries and self._is_snapshot_due(partition) else None
            offset = await self._log.commit(transaction)
            self._size_commits(transaction.size_bytes, self._clock_ms() - drained_ms)
            self.working.set()
            if offset is not None:
                partition.offset = offset
                self._save(partition, offset, snapshot)
            if self._can_gather_more(partition) and not self._stopping:
                await self._gather(_BACKLOG_COMMIT_EVERY_MS - abs(self._clock_ms() - drained_ms))
        if transaction := partition.drain(None):
            await self._log.commit(transaction)

    def _size_commits(self, size_bytes: int, took_ms: int) -> None:
        """Commits grow only while they are quick. Under a quota, a large one would time out at every try."""
        if took_ms > _SLOW_COMMIT_MS:
            self._commit_bytes = max(self._commit_bytes // 2, _LEAST_COMMIT_BYTES)
        elif size_bytes >= self._commit_bytes:
            self._commit_bytes = min(self._commit_bytes * 2, _MOST_COMMIT_BYTES)

    async def _rest(self, wait_ms: int | None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(None if wait_ms is None else min(wait_ms, _LOOK_UP_MS) / 1000):
                await self._gathered.wait()

    async def _gather(self, wait_ms: int) -> None:
        self._pressing.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(wait_ms / 1000):
                await self._pressing.wait()

    def _has_backlog(self, partition: Partition) -> bool:
        return self._committed_end - partition.position > _BACKLOG_RECORDS

    def _can_gather_more(self, partition: Partition) -> bool:
        return self._has_backlog(partition) and partition.pending.size_bytes <= self._commit_bytes

    def _is_snapshot_due(self, partition: Partition) -> bool:
        if self._saving is not None and not self._saving.done():
            return False
        if partition.owes_snapshot:
            return True
        return partition.pools.needs_snapshot if self._has_backlog(partition) else partition.pools.wants_snapshot

    def _save(self, partition: Partition, offset: int, data: bytes | None) -> None:
        async def save(snapshot: Snapshot) -> None:
            try:
                await self._log.save_snapshot(snapshot)
            except FairlogError as error:
                logger.warning("a snapshot was not saved, so a restart will take longer", cause=str(error))
                if partition.was_snapshot_owed:
                    await asyncio.sleep(_SAVE_AGAIN_S)
                    partition.owes_snapshot = True

        if data is not None:
            self._saving = asyncio.create_task(save(Snapshot(offset, data)))
