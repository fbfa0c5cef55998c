"""All that a scheduler decides about one partition. There is no I/O here, and time is an argument."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec

from fairlog.archive.catalog import Mark
from fairlog.audit.following import PartitionReplica
from fairlog.engine.pool import RULES, Pool
from fairlog.log.arrivals import MOST_LEAD_MS, event_in
from fairlog.log.batches import Stored
from fairlog.log.dead import DeadRecord
from fairlog.log.names import home_partition
from fairlog.readmodel.snapshot import PackedPool
from fairlog.scheduler.pools import SMALLEST_TAIL_BYTES, Pools
from fairlog.scheduler.ticks import ACTOR, Ticks
from fairlog_schemas.decisions import Admitted, AnyDecision, Evicted, PassFailed, Rejected
from fairlog_schemas.events import ClockTicked, LedgerRedacted
from fairlog_schemas.ledger import FORMAT, Entry, Source
from fairlog_schemas.records import Record
from fairlog_schemas.times import format_time

SNAPSHOT_VERSION = f"1.{FORMAT}.{RULES}"
_EXCERPT_BYTES = 200
_READ_AHEAD_BYTES = 32 * 1024
SLICE_MS = 2  # then other partitions, commits and heartbeats get their turn
_COUNTED = frozenset({Admitted, Evicted, Rejected, PassFailed})
Arrival = tuple[Stored, Record | str]  # with its event, or why it has none


class Place(msgspec.Struct, frozen=True):
    """Which partition this is."""

    log: str
    partition: int
    partitions: int


class Forward(msgspec.Struct, frozen=True):
    home: int
    pool: str
    event: bytes
    offset: int


class Transaction(msgspec.Struct):
    """What to write, all or none. `position` is set if the last record left no entry to say how far we are."""

    entries: list[tuple[str, bytes]] = []  # each with its pool
    counts: Counter[tuple[str, type[AnyDecision], str]] = msgspec.field(default_factory=Counter)  # by pool and reason
    forwards: list[Forward] = []
    dead: list[DeadRecord] = []
    ticks: list[tuple[str, bytes]] = []
    position: int | None = None
    retimed: int = 0  # entries whose time is not their event's stamp
    size_bytes: int = 0

    def __bool__(self) -> bool:
        return bool(self.size_bytes or self.ticks)

    def add(self, decided: list[tuple[Entry, bytes]]) -> None:
        self.entries += [(entry.pool, line) for entry, line in decided]
        self.size_bytes += sum([len(line) for _, line in decided])
        self.counts.update(
            (entry.pool, type(decision), getattr(decision, "reason", ""))
            for entry, _ in decided
            for decision in entry.decisions
            if type(decision) in _COUNTED
        )


class _Saved(msgspec.Struct):
    position: int
    pools: dict[str, bytes]


class Partition(PartitionReplica):
    """Make one from a snapshot or from nothing, advance it to the ledger's end, `start`, and then `decide` records.

    It runs ahead of what is committed, so after any failed commit throw it away and make another.
    """

    def __init__(
        self,
        place: Place,
        snapshot: bytes | None = None,
        smallest_tail_bytes: int = SMALLEST_TAIL_BYTES,
        offset: int = 0,
    ) -> None:
        super().__init__(offset)
        saved = _Saved(0, {}) if snapshot is None else msgspec.msgpack.decode(snapshot, type=_Saved)
        self.place = place
        self.position = saved.position  # the offset of the next record to take
        self.pools = Pools(saved.pools, smallest_tail_bytes)
        self.pending = Transaction()
        self.was_snapshot_owed = False
        self.ticks: Ticks

    def engine(self, name: str) -> Pool:
        return self.pools[name]

    def load(self, name: str, packed: PackedPool) -> None:
        self.pools.load(name, packed.engine)

    def _apply_each(self, name: str, lines: Sequence[bytes]) -> Iterator[Entry]:
        for line in lines:
            entry = self.pools.apply(name, line)
            if entry.source and entry.source.log == self.place.log:
                self.position = max(self.position, entry.source.offset + 1)
            yield entry

    def _landed(self, mark: Mark) -> None:
        super()._landed(mark)
        self.position = max(self.position, mark.position)

    def start(self, stored_position: int, now_ms: int, *, after_stop: bool = False) -> None:
        self.position = max(self.position, stored_position)
        self.ticks = Ticks(self.pools, now_ms, after_stop=after_stop)

    def decide(self, arrivals: Iterator[Arrival], clock_ms: Callable[[], int]) -> bool:
        """Decide, forward or bury the next records for one slice of time. Return whether any may be left.

        The engine is slowed by whatever runs between two events, so all that can wait is done after the last.
        """
        place, pending, clocks, now_ms = self.place, self.pending, self.ticks.clocks, clock_ms()
        decided: list[tuple[Entry, bytes]] = []
        appended_ms, late = None, False
        try:
            for stored, record in arrivals:
                source = Source(place.log, place.partition, stored.offset)
                if stored.timestamp != appended_ms:
                    late = self.ticks.is_late(appended_ms := stored.timestamp, now_ms)
                if isinstance(record, str) or home_partition(record.pool, place.partitions) != place.partition:
                    self._pass_on(stored, record, source, now_ms)
                else:
                    time_ms = clocks.time_ms(record.pool, stored.timestamp, now_ms)
                    pending.retimed += time_ms != stored.timestamp
                    decided.append(self.pools.decide(record, time_ms, source, late))
                    pending.position = None
                    self.owes_snapshot |= type(record.event) is LedgerRedacted
                    if type(record.event) is ClockTicked and record.event.actor == ACTOR:
                        self.ticks.came_back(record.pool, stored.timestamp, now_ms, _has_failed(decided[-1][0]))
                        appended_ms = None  # the tick has told the broker's time
                self.position = source.offset + 1
                if abs(clock_ms() - now_ms) >= SLICE_MS:
                    return True
            return False
        finally:
            pending.add(decided)
            for pool, was_late in {(entry.pool, entry.late) for entry, _ in decided}:
                self.ticks.decided(pool, was_late, now_ms)

    def _pass_on(self, stored: Stored, record: Record | str, source: Source, now_ms: int) -> None:
        pending = self.pending
        if isinstance(record, str):
            pending.dead.append(_dead(stored, source, record, now_ms))
            pending.size_bytes += 2 * _EXCERPT_BYTES
        else:
            home = home_partition(record.pool, self.place.partitions)
            pending.forwards.append(Forward(home, record.pool, record.json, stored.offset))
            pending.size_bytes += len(record.json)
        pending.position = stored.offset + 1

    def drain(self, now_ms: int | None) -> Transaction:
        """All that has gathered since the last call. Given the time, also the ticks that are due."""
        transaction, self.pending = self.pending, Transaction()
        if now_ms is not None:
            transaction.ticks = self.ticks.take(now_ms)
        return transaction

    def snapshot(self) -> bytes | None:
        """Take it while nothing is pending, and save it once all that was drained is committed."""
        self.was_snapshot_owed, self.owes_snapshot = self.owes_snapshot, False
        pools = self.pools.snapshot()
        return None if pools is None else msgspec.msgpack.encode(_Saved(self.position, pools))


def read_ahead(records: Iterable[Stored]) -> Iterator[Arrival]:
    """Reading many and then deciding many is kinder to the CPU's caches than taking turns."""
    run: list[Arrival] = []
    size_bytes = 0
    for stored in records:
        run.append((stored, event_in(stored)))
        size_bytes += len(stored.value or b"") or _EXCERPT_BYTES
        if size_bytes >= _READ_AHEAD_BYTES:
            yield from run
            run, size_bytes = [], 0
    yield from run


def _has_failed(entry: Entry) -> bool:
    return entry.refusal is not None or any(isinstance(decision, PassFailed) for decision in entry.decisions)


def _dead(stored: Stored, source: Source, cause: str, now_ms: int) -> DeadRecord:
    value = stored.value or b""
    excerpt = value[:_EXCERPT_BYTES].decode(errors="backslashreplace")
    cause = cause[:1000].encode(errors="backslashreplace").decode()
    time_ms = now_ms if stored.timestamp > now_ms + MOST_LEAD_MS else stored.timestamp
    return DeadRecord(source, format_time(time_ms), cause, len(value), excerpt)
