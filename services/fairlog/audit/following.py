"""The one loop that applies recorded entries: a replica advances to a moment, or follows the ledger.

Schedulers, projectors, executors and questions all rest on it. What Kafka no longer holds, it takes from the archive.
"""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from itertools import groupby, takewhile
from operator import itemgetter

import msgspec

from fairlog.archive import checkpoints
from fairlog.archive.catalog import Mark, Segment
from fairlog.archive.files import DamagedArchiveError
from fairlog.audit.moments import Moment
from fairlog.engine.pool import BrokenLedgerError, Pool, SnapshotError
from fairlog.log.archived import ArchivedPool, is_archived_beyond, read_archived
from fairlog.log.connection import Kafka
from fairlog.log.entries import DamagedLedgerError
from fairlog.log.ledger_topic import OPEN_TRANSACTION_PATIENCE_S, LedgerReader, UncheckedLine, damage_before
from fairlog.log.reader import LostOffsetError
from fairlog.readmodel.snapshot import PackedPool
from fairlog.service.patience import Patience
from fairlog_schemas.ledger import Entry
from fairlog_schemas.times import parse_time

Observer = Callable[[Entry], object]  # called while the pool stands just after that entry
_Fetches = Callable[[LedgerReader], AsyncIterator[list[UncheckedLine]]]
_ENTRIES_PER_TURN = 200  # then the caller's other tasks have theirs
logger = logging.getLogger(__name__)  # commands come here too, and there structlog would write to stdout


class _Timed(msgspec.Struct, gc=False):
    time: str


_TIMED = msgspec.json.Decoder(_Timed)


class PartitionReplica(ABC):
    """The pools of one partition, or `only` one, as of `offset`. If cancelled, it stands between two entries.

    A subclass keeps the engines. The generators yield how many entries they have applied, at most a turn's.
    """

    only: str | None = None

    def __init__(self, offset: int = 0) -> None:
        self.offset = offset
        self.end_offset = 0  # the committed end, as of the last fetch
        self.is_cut = False  # the ledger goes on past the moment that was last asked for
        self.is_amid_a_fetch = False
        self.owes_snapshot = False  # the last one has payloads that were erased since, or is of no use after a trim

    @abstractmethod
    def engine(self, name: str) -> Pool:
        """An empty one, if the pool is new."""

    @abstractmethod
    def load(self, name: str, packed: PackedPool) -> None: ...

    @abstractmethod
    def _apply_each(self, name: str, lines: Sequence[bytes]) -> Iterator[Entry]: ...

    def take(self, lines: Iterable[UncheckedLine], at: Moment | None = None, observe: Observer | None = None) -> int:
        """Those of the next entries that are by the moment. Return how many that were."""
        count = 0
        for name, own in groupby(lines, itemgetter(0)):
            _, texts, next_offsets = zip(*own, strict=True)
            pool = self.engine(name)
            due, redacted_seq = _due(pool, texts, at), pool.state.redacted_seq
            for entry, next_offset in zip(self._apply_each(name, due), next_offsets, strict=False):
                self.offset = next_offset
                if observe:
                    observe(entry)
            self.owes_snapshot |= pool.state.redacted_seq != redacted_seq
            self.is_cut, count = len(due) < len(texts), count + len(due)
        return count

    def advancing(
        self,
        kafka: Kafka,
        partition: int,
        at: Moment | None = None,
        *,
        to_offset: int | None = None,
        patience_s: float | None = OPEN_TRANSACTION_PATIENCE_S,
    ) -> AsyncIterator[int]:
        """To the moment, the offset or the ledger's end. After a trim it may have to leap past `to_offset`."""
        return self._reading(
            kafka, partition, lambda reader: reader.read_unchecked_to_end(to_offset, patience_s), at=at
        )

    def following(
        self, kafka: Kafka, partition: int, patience: Patience, observe: Observer, wait_ms: Callable[[], int]
    ) -> AsyncIterator[int]:
        """For ever. It yields 0 when nothing has come for `wait_ms()`."""

        async def fetches(reader: LedgerReader) -> AsyncIterator[list[UncheckedLine]]:
            while True:
                yield await patience.ride_out(lambda: reader.read_unchecked(wait_ms()))

        return self._reading(kafka, partition, fetches, observe=observe, patience=patience)

    async def leap(
        self, kafka: Kafka, partition: int, at: Moment | None = None, observe: Observer | None = None
    ) -> None:
        """Through what the archive holds beyond it."""
        archived = await read_archived(kafka, partition, self.only, at_one_cut=True)
        if archived.rest.offset > self.offset:
            for pool in archived.pools:
                await self.take_archived(pool, at, observe)
            if not self.is_cut:
                self._landed(archived.rest)

    async def take_archived(self, pool: ArchivedPool, at: Moment | None, observe: Observer | None = None) -> None:
        """From the latest checkpoint, unless each entry is to be observed. `offset` is left behind."""
        name = pool.catalog.pool
        if not observe:
            await self._load_last_sound(pool, at)
        async for lines in pool.lines(self.engine(name).seq):
            for start in range(0, len(lines), _ENTRIES_PER_TURN):
                self.take([(name, line, self.offset) for line in lines[start : start + _ENTRIES_PER_TURN]], at, observe)
                if self.is_cut:
                    return
                await asyncio.sleep(0)

    async def load_checkpoint(self, pool: ArchivedPool, segment: Segment) -> None:
        parts = await asyncio.to_thread(checkpoints.read_parts, pool.archive, pool.catalog, segment, "engine", "ended")
        self.load(pool.catalog.pool, checkpoints.packed_pool(parts))

    async def _load_last_sound(self, pool: ArchivedPool, at: Moment | None) -> None:
        """The entries give all that a checkpoint holds, so a damaged one only costs time."""
        name = pool.catalog.pool
        for segment in takewhile(lambda each: each.last > self.engine(name).seq, _checkpoints(pool, at)):
            try:
                return await self.load_checkpoint(pool, segment)
            except (DamagedArchiveError, SnapshotError, msgspec.DecodeError) as error:
                logger.warning("the checkpoint of pool %s at seq %d is passed over: %s", name, segment.last, error)
        return None

    def _landed(self, mark: Mark) -> None:
        self.offset, self.owes_snapshot = mark.offset, True

    async def _reading(
        self,
        kafka: Kafka,
        partition: int,
        fetches: _Fetches,
        at: Moment | None = None,
        observe: Observer | None = None,
        patience: Patience | None = None,
    ) -> AsyncIterator[int]:
        async def has_leapt() -> bool:
            if is_covered := await is_archived_beyond(kafka, partition, self.offset):
                await self.leap(kafka, partition, at, observe)
            return is_covered

        while not self.is_cut:
            reader = LedgerReader(kafka, {partition: self.offset}, pool=self.only)
            try:
                async for lines in fetches(reader):
                    self.end_offset = reader.ends[partition]
                    for start in range(0, len(lines) or 1, _ENTRIES_PER_TURN):
                        count = self._take_turn(partition, lines[start : start + _ENTRIES_PER_TURN], at, observe)
                        self.is_amid_a_fetch = start + _ENTRIES_PER_TURN < len(lines)
                        if not (self.is_amid_a_fetch or self.is_cut):
                            self.offset = reader.offsets[partition]  # past the transaction's marker
                        yield count
                        if self.is_cut:
                            return
                        await asyncio.sleep(0)
                return
            except LostOffsetError:
                if not await _with(patience, has_leapt):
                    raise

    def _take_turn(self, partition: int, turn: list[UncheckedLine], at: Moment | None, observe: Observer | None) -> int:
        try:
            return self.take(turn, at, observe)
        except BrokenLedgerError as error:
            raise damage_before(partition, next(after for *_, after in turn if after > self.offset), error) from None


def last_checkpoint(pool: ArchivedPool, at: Moment | None = None) -> Segment | None:
    """The last segment that ends by the moment, and whose checkpoint this release can read."""
    return next(_checkpoints(pool, at), None)


def _checkpoints(pool: ArchivedPool, at: Moment | None) -> Iterator[Segment]:
    usable = (each for each in reversed(pool.segments) if each.version == checkpoints.VERSION)
    return (each for each in usable if at is None or at.includes(each.last, each.last_ms))


def _due(pool: Pool, lines: Sequence[bytes], at: Moment | None) -> Sequence[bytes]:
    if at is None:
        return lines
    if at.seq is not None:
        return lines[: max(0, at.seq - pool.seq)]
    try:
        return list(takewhile(lambda line: at.includes(0, parse_time(_TIMED.decode(line).time)), lines))
    except ValueError as error:
        place = f"an entry after seq {pool.seq} of pool {pool.name}"
        raise DamagedLedgerError(f"{place} has no usable time ({error}); run `fairlog verify`") from None


def _with(patience: Patience | None, work: Callable[[], Awaitable[bool]]) -> Awaitable[bool]:
    return patience.ride_out(work) if patience else work()
