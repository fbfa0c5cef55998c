"""Archiving one partition of the ledger. It keeps nothing of its own: after any failure it begins again at the mark."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog
from msgspec.structs import replace

from fairlog.archive.catalog import Mark, Marks
from fairlog.archive.files import Archive, head_path
from fairlog.archiver import metrics
from fairlog.archiver.erasing import Erasure
from fairlog.archiver.pool import OvertakenError, Policy, PoolArchiver
from fairlog.log.archived import is_archived_beyond
from fairlog.log.connection import Kafka
from fairlog.log.group import describe_group
from fairlog.log.ledger_topic import LedgerLine, LedgerReader
from fairlog.log.names import Role
from fairlog.log.reader import LostOffsetError
from fairlog.log.snapshots import SnapshotStore

Post = Callable[[str, bytes], object]  # given a pool and its signed head
_SNAPSHOTTING: tuple[Role, ...] = ("scheduler", "projector")
logger = structlog.get_logger()


class PartitionArchiver:
    def __init__(self, kafka: Kafka, archive: Archive, policy: Policy, log: str, partition: int, post: Post) -> None:
        self._kafka, self._archive, self._policy, self._post = kafka, archive, policy, post
        self._log, self._partition = log, partition
        self._pools: dict[str, PoolArchiver] = {}
        self._erasures: dict[str, Erasure] = {}  # whose files are rewritten, and that wait for the snapshots
        self._offset = self._position = self._marked_offset = 0

    async def run(self, note_working: Callable[[], Awaitable[None]]) -> None:
        """Until it is cancelled or fails."""
        mark = (await asyncio.to_thread(self._archive.marks, self._log, self._partition)).archived
        self._offset = self._marked_offset = mark.offset
        self._position = mark.position
        for name, seq in mark.seqs.items():
            await self._open(name, seq)
        reader = LedgerReader(self._kafka, {self._partition: mark.offset})
        while True:
            for line in await self._read(reader):
                await self._take(line)
            lag = reader.ends[self._partition] - reader.offsets[self._partition]
            metrics.LAG.labels(self._partition).set(max(lag, 0))
            for name, pool in self._pools.items():
                await self._tend(name, pool, is_caught_up=lag <= 0)
            await self._move_mark()
            await note_working()

    async def _read(self, reader: LedgerReader) -> list[LedgerLine]:
        try:
            return await reader.read()
        except LostOffsetError:
            if await is_archived_beyond(self._kafka, self._partition, reader.offsets[self._partition]):
                raise OvertakenError("another archiver has got further, and a trim has followed it") from None
            raise

    async def _open(self, name: str, seq: int) -> PoolArchiver:
        self._pools[name] = await asyncio.to_thread(PoolArchiver, self._archive, self._policy, self._log, name, seq)
        return self._pools[name]

    async def _take(self, line: LedgerLine) -> None:
        pool = self._pools.get(line.pool) or await self._open(line.pool, 0)
        if pool.held_at is None and pool.is_new(line):
            pool.held_at = self._here()
        pool.add(line)
        self._offset = line.next_offset
        if line.source and line.source.log == self._log:
            self._position = line.source.offset + 1
        if pool.must_be_tied(line):
            await asyncio.to_thread(pool.tie, line)
        if pool.is_full:
            await self._seal(pool)

    async def _tend(self, name: str, pool: PoolArchiver, *, is_caught_up: bool) -> None:
        """While it catches up, it seals only full segments."""
        if is_caught_up:
            pool.require_reached()
            if pool.is_overdue:
                await self._seal(pool)
            if pool.is_signature_due:
                await asyncio.to_thread(pool.sign)
        if pool.has_new_head and (head := await asyncio.to_thread(self._archive.store.read, head_path(name))):
            self._post(name, head.data)
        pool.has_new_head = False
        if pool.catalog.pending and pool.seq >= pool.catalog.end.last:
            await self._erase(name, pool)

    async def _seal(self, pool: PoolArchiver) -> None:
        before = pool.catalog.end
        await asyncio.to_thread(pool.seal)
        if (end := pool.catalog.end) != before:
            logger.info("sealed a segment", pool=pool.catalog.pool, first=end.first, last=end.last)

    async def _erase(self, name: str, pool: PoolArchiver) -> None:
        redaction = pool.catalog.pending[0]
        if (erasure := self._erasures.get(name)) is None or erasure.redaction != redaction:
            erasure = Erasure(self._archive, pool.catalog, redaction)
            await asyncio.to_thread(erasure.rewrite_files)
            self._erasures[name] = erasure
        offset = redaction.after.offset if redaction.after.log == self._log else 0  # else a restore has come since
        marks = await asyncio.to_thread(self._archive.marks, self._log, self._partition)
        for role in _SNAPSHOTTING:
            executors_need_it = role == "projector" and marks.trimmed.offset > 0
            is_in_use = executors_need_it or bool((await describe_group(self._kafka, role)).members)
            store = SnapshotStore(self._kafka, role, self._partition, self._log, version="")
            if not await store.delete_older(offset, is_in_use=is_in_use):
                return
        pool.note_erased(await asyncio.to_thread(erasure.record))
        del self._erasures[name]
        logger.info("carried out a redaction", pool=name, seq=redaction.seq)

    def _here(self) -> Mark:
        seqs = {name: pool.seq for name, pool in self._pools.items() if pool.seq}
        return Mark(offset=self._offset, position=self._position, seqs=seqs)

    async def _move_mark(self) -> None:
        if self._offset == self._marked_offset:
            return
        held = [pool.held_at for pool in self._pools.values() if pool.held_at]
        mark = min(held, key=lambda each: each.offset) if held else self._here()

        def moved(marks: Marks) -> Marks:
            return replace(marks, archived=mark) if mark.offset > marks.archived.offset else marks

        if mark.offset > self._marked_offset:
            await asyncio.to_thread(self._archive.change_marks, self._log, self._partition, moved)
            self._marked_offset = mark.offset
