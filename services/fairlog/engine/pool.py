"""One pool's state machine: events in, ledger entries out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import Any

import msgspec
from msgspec import Raw

from fairlog.engine import snapshot
from fairlog.engine.apply.lines import set_timers
from fairlog.engine.cycle import PlainPass
from fairlog.engine.deadlines import next_tick_ms
from fairlog.engine.follow_up import follow_up
from fairlog.engine.index.indexed_pass import IndexedPass
from fairlog.engine.model.state import State
from fairlog.engine.model.versions import RULES, Rules
from fairlog.engine.recorder import Recorder
from fairlog.engine.snapshot import SnapshotError
from fairlog.engine.upcasting import apply_any_event, apply_recorded
from fairlog.engine.validation.events import check_event
from fairlog.engine.validation.fields import written_time_ms
from fairlog.errors import FairlogError
from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import AnyDecision, Duplicate, PassFailed, Rejected
from fairlog_schemas.events import AnyEvent, PoolUpgraded
from fairlog_schemas.ledger import FORMAT, NO_PREVIOUS, Entry, Source, decode_entry, entry_hash, refusal_among
from fairlog_schemas.records import Record, read_recorded_event
from fairlog_schemas.times import format_time, parse_time

__all__ = ["RULES", "STATE_VERSION", "BrokenLedgerError", "Effort", "NewerLedgerError", "Pool", "SnapshotError"]

STATE_VERSION = snapshot.VERSION
_INTERNAL_ERROR = Rejected(
    reason="internal_error",
    message="a bug in fairlog kept this event from applying; report it with the scheduler's log, and send it anew",
)


class BrokenLedgerError(FairlogError):
    """An entry does not follow from the one before."""


class NewerLedgerError(FairlogError):
    """An entry was written by a later version of fairlog."""


class Effort(Enum):
    """How much to do with an event. The last two are for an event at which the engine has raised."""

    SCHEDULE = auto()
    SCHEDULE_PLAINLY = auto()  # the same decisions, without the index
    APPLY_ONLY = auto()
    REFUSE = auto()


class _Reading:
    """All that can be told from a line alone. `event` is None where it was refused."""

    __slots__ = ("entry", "event", "hash", "problem")

    def __init__(self, line: bytes) -> None:
        self.hash = entry_hash(line)
        self.entry: Entry | None = None
        self.event: AnyEvent | None = None
        self.problem: ValueError | None = None
        try:
            entry = self.entry = decode_entry(line)
            if entry.refusal is None:
                self.event = read_recorded_event(entry.event)
        except ValueError as error:
            self.problem = error
        except RecursionError:
            self.problem = ValueError("its JSON is nested too deep")


class Pool:
    """After any exception but a `FairlogError` from the checks of `apply`, throw it away and restore it."""

    def __init__(self, name: str, *, rules: int = RULES, track_changes: bool = False) -> None:
        """`rules` are those under which it begins to decide. A pool that applies a ledger takes that ledger's."""
        self.name = name
        self.head = NO_PREVIOUS  # the hash of the last entry
        self.state = State(rules, track_changes=track_changes)
        self._indexed: IndexedPass | None = None

    @classmethod
    def restore(cls, data: bytes, *, track_changes: bool = False) -> Pool:
        pool = cls("", track_changes=track_changes)
        pool.name, pool.head = snapshot.load(data, pool.state)
        pool._close(pool.head, (), is_accepted=False)
        return pool

    def snapshot(self) -> bytes:
        return snapshot.dump(self.name, self.head, self.state)

    @property
    def seq(self) -> int:
        return self.state.seq

    @property
    def rules(self) -> int:
        return self.state.rules.version

    @property
    def time_ms(self) -> int:
        return self.state.time_ms

    @property
    def late_from(self) -> int | None:
        """The first seq that was decided late and that no tick with `late_from` has made good."""
        return self.state.late_from

    @property
    def eviction_grace_s(self) -> int:
        return self.state.catalog.settings.eviction_grace_s

    def next_timer_ms(self) -> int | None:
        """The earliest time at which a `clock.ticked` may do something."""
        return next_tick_ms(self.state)

    def decide(
        self,
        record: Record,
        time_ms: int | None,
        *,
        source: Source | None = None,
        late: bool = False,
        effort: Effort = Effort.SCHEDULE,
    ) -> tuple[Entry, bytes]:
        """Make the next entry. Without `time_ms` the event's own `time` counts.

        `late` says that the event waited out a scheduler's absence.
        """
        state = self.state
        self._open(_own_time_ms(record) if time_ms is None else time_ms, late=late)
        decisions = self._decisions(record.event, effort)
        entry = Entry(
            pool=self.name,
            seq=state.seq,
            time=format_time(state.time_ms),
            event=Raw(record.json),
            decisions=decisions,
            format=FORMAT,
            rules=state.rules.version,
            prev=self.head,
            source=source,
            late=late,
        )
        line = encode(entry)
        self._close(entry_hash(line), entry.decisions, is_accepted=entry.refusal is None)
        return entry, line

    def suppose(
        self, event: AnyEvent | Rejected, time_ms: int, *, late: bool = False, effort: Effort = Effort.SCHEDULE
    ) -> tuple[AnyDecision, ...]:
        """As `decide`, for a pool whose ledger nobody will read. It makes no entry, and `head` is void afterwards."""
        self._open(time_ms, late=late)
        decisions = self._decisions(event, effort)
        self._close(NO_PREVIOUS, decisions, is_accepted=refusal_among(decisions) is None)
        return decisions

    def forget_payloads(self, last_uids: dict[str, int]) -> None:
        """As a later redaction will, for a copy of an earlier state."""
        self.state.forget_payloads(last_uids)

    def refusal_of(self, record: Record) -> Rejected | Duplicate | None:
        """How `decide` would refuse the event, if it would."""
        verdict = record.event if isinstance(record.event, Rejected) else check_event(self.state, record.event)
        return None if isinstance(verdict, tuple) else verdict

    def apply(self, line: bytes) -> Entry:
        """Follow a recorded entry. Nothing is decided, so a change of the rules cannot rewrite the past."""
        return self._apply(_Reading(line))

    def apply_each(self, lines: Sequence[bytes]) -> Iterator[Entry]:
        """`apply` for each in its turn. All are parsed first, which is kinder to the processor's caches."""
        for reading in [_Reading(line) for line in lines]:
            yield self._apply(reading)

    def _apply(self, reading: _Reading) -> Entry:
        entry, state = self._checked(reading), self.state
        if not state.seq:
            state.rules = Rules(entry.rules)
        try:
            self._open(parse_time(entry.time), late=entry.late)
            if reading.problem is not None:
                raise reading.problem
            if (event := reading.event) is not None:
                state.journal = None  # no pass reads it
                apply_recorded(state, event, entry.decisions)
        except (LookupError, ValueError) as error:
            raise BrokenLedgerError(f"{self._place(entry)} does not fit the entries before it: {error!r}") from error
        self._close(reading.hash, entry.decisions, is_accepted=reading.event is not None)
        return entry

    def _decisions(self, event: AnyEvent | Rejected, effort: Effort) -> tuple[AnyDecision, ...]:
        state = self.state
        if type(event) is Rejected:  # isinstance() is slow to say no of a struct
            return (event,)
        verdict = _INTERNAL_ERROR if effort is Effort.REFUSE else check_event(state, event)
        if not isinstance(verdict, tuple):
            return (verdict,)
        recorder = Recorder(state)
        apply_any_event(state, event)
        for placement in verdict:
            recorder.record(placement)
        follow_up(recorder)
        if effort is Effort.SCHEDULE:
            if self._indexed is None or self._indexed.journal is not state.journal:
                self._indexed = IndexedPass(state)
            self._indexed.run(recorder)
        else:
            self._indexed = state.journal = None
            if effort is Effort.SCHEDULE_PLAINLY:
                PlainPass(state).run(recorder)
            else:
                recorder.record(PassFailed())
        return tuple(recorder.decisions)

    def _open(self, time_ms: int, *, late: bool) -> None:
        state = self.state
        state.seq += 1
        state.time_ms = max(state.time_ms, time_ms)
        state.late = late
        if late and state.late_from is None:
            state.late_from = state.seq

    def _close(self, head: str, decisions: tuple[AnyDecision, ...], *, is_accepted: bool) -> None:
        state = self.state
        self.head = head
        if is_accepted:
            is_idle = state.agenda.is_a_tick and not decisions and not state.agenda.workloads
            state.idle_ticks = state.idle_ticks + 1 if is_idle else 0
        set_timers(state)
        state.agenda.clear()

    def _checked(self, reading: _Reading) -> Entry:
        entry = reading.entry
        if entry is None:
            raise BrokenLedgerError(f"pool {self.name}: what follows seq {self.seq} is no entry: {reading.problem}")
        if entry.format > FORMAT or entry.rules > RULES:
            raise NewerLedgerError(
                f"{self._place(entry)} has format {entry.format} and rules {entry.rules}, but this fairlog knows "
                f"format {FORMAT} and rules {RULES}; upgrade it"
            )
        if entry.pool != self.name or entry.seq != self.seq + 1:
            raise BrokenLedgerError(f"{self._place(entry)} stands where seq {self.seq + 1} of pool {self.name} should")
        rules = reading.event.rules if isinstance(reading.event, PoolUpgraded) else self.rules if self.seq else None
        if entry.rules < 1 or rules not in (None, entry.rules):
            raise BrokenLedgerError(
                f"{self._place(entry)} has rules {entry.rules}, but the pool's are {rules or RULES}"
            )
        if entry.prev != self.head:
            raise BrokenLedgerError(f"{self._place(entry)} does not hold the hash of the entry before; one was changed")
        return entry

    @staticmethod
    def _place(entry: Entry) -> str:
        return f"seq {entry.seq} of pool {entry.pool}"


def _own_time_ms(record: Record) -> int:
    event = record.event
    if type(event) is not Rejected:
        written = event.time
    else:
        fields: dict[str, Any] = msgspec.json.decode(record.json, type=dict[str, Raw])
        raw = bytes(fields.get("time", b""))  # mypy takes a Raw for bytes, and compiled code would check that
        written = msgspec.json.decode(raw, type=str) if raw.startswith(b'"') else None
    return (written_time_ms(written) or 0) if written else 0
