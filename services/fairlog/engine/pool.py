"""One pool's state machine: events in, ledger entries out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import Any

import msgspec
from msgspec import Raw

from fairlog.engine import snapshot
from fairlog.engine.applying.decisions import apply_decision
from fairlog.engine.applying.events import apply_event
from fairlog.engine.applying.lining_up import set_timers
from fairlog.engine.checking.events import check_event, written_time_ms
from fairlog.engine.deciding.docket import Docket
from fairlog.engine.deciding.scheduling import schedule
from fairlog.engine.deciding.settling import settle
from fairlog.engine.snapshot import SnapshotError
from fairlog.engine.state import State
from fairlog.errors import FairlogError
from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import AnyDecision, PassFailed, Rejected
from fairlog_schemas.events import AnyEvent
from fairlog_schemas.ledger import FORMAT, NO_PREVIOUS, Entry, Source, decode_entry, entry_hash
from fairlog_schemas.records import Record, read_recorded_event
from fairlog_schemas.times import format_time, parse_time

__all__ = ["RULES", "BrokenLedgerError", "Effort", "NewerLedgerError", "Pool", "SnapshotError"]

RULES = 1  # raise it with any change that can alter a decision

_INTERNAL_ERROR = Rejected(
    reason="internal_error",
    message="a bug in fairlog kept this event from applying; report it with the scheduler's log, and send it anew",
)


class BrokenLedgerError(FairlogError):
    """An entry does not follow from the one before."""


class NewerLedgerError(FairlogError):
    """An entry was written by a later version of fairlog."""


class Effort(Enum):
    """How much to do with an event. The lesser two are for an event at which the engine has raised."""

    SCHEDULE = auto()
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

    def __init__(self, name: str, *, track_changes: bool = False) -> None:
        self.name = name
        self.head = NO_PREVIOUS  # the hash of the last entry
        self.state = State(track_changes=track_changes)

    @classmethod
    def restore(cls, data: bytes, *, track_changes: bool = False) -> Pool:
        pool = cls("", track_changes=track_changes)
        pool.name, pool.head = snapshot.load(data, pool.state)
        pool._close(pool.head, scheduled=False)
        return pool

    def snapshot(self) -> bytes:
        return snapshot.dump(self.name, self.head, self.state)

    @property
    def seq(self) -> int:
        return self.state.seq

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
        timers = (self.state.workload_timers.next_ms(), self.state.queue_timers.next_ms())
        return min((due_ms for due_ms in timers if due_ms is not None), default=None)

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
        decisions = self._decisions(record, effort)
        entry = Entry(
            pool=self.name,
            seq=state.seq,
            time=format_time(state.time_ms),
            event=Raw(record.json),
            decisions=decisions,
            format=FORMAT,
            rules=RULES,
            prev=self.head,
            source=source,
            late=late,
        )
        line = encode(entry)
        self._close(entry_hash(line), scheduled=effort is Effort.SCHEDULE and not state.wakeups.everything)
        return entry, line

    def apply(self, line: bytes) -> Entry:
        """Follow a recorded entry. Nothing is decided, so a change of the rules cannot rewrite the past."""
        return self._apply(_Reading(line))

    def apply_each(self, lines: Sequence[bytes]) -> Iterator[Entry]:
        """`apply` for each in its turn. All are parsed first, which is kinder to the processor's caches."""
        for reading in [_Reading(line) for line in lines]:
            yield self._apply(reading)

    def _apply(self, reading: _Reading) -> Entry:
        entry = self._checked(reading)
        try:
            self._open(parse_time(entry.time), late=entry.late)
            if reading.problem is not None:
                raise reading.problem
            if (event := reading.event) is not None:
                apply_event(self.state, event)
                for decision in entry.decisions:
                    apply_decision(self.state, decision)
        except (LookupError, ValueError) as error:
            raise BrokenLedgerError(f"{self._place(entry)} does not fit the entries before it: {error!r}") from error
        self._close(reading.hash, scheduled=False)
        return entry

    def _decisions(self, record: Record, effort: Effort) -> tuple[AnyDecision, ...]:
        state, event = self.state, record.event
        if type(event) is Rejected:  # isinstance() is slow to say no of a struct
            return (event,)
        verdict = _INTERNAL_ERROR if effort is Effort.REFUSE else check_event(state, event)
        if not isinstance(verdict, tuple):
            return (verdict,)
        docket = Docket(state)
        apply_event(state, event)
        for placement in verdict:
            docket.record(placement)
        settle(docket)
        if effort is Effort.SCHEDULE:
            schedule(docket)
        else:
            docket.record(PassFailed())
        return tuple(docket.decisions)

    def _open(self, time_ms: int, *, late: bool) -> None:
        state = self.state
        state.seq += 1
        state.time_ms = max(state.time_ms, time_ms)
        state.late = late
        if late and state.late_from is None:
            state.late_from = state.seq

    def _close(self, head: str, *, scheduled: bool) -> None:
        self.head = head
        set_timers(self.state)
        self.state.agenda.clear()
        self.state.wakeups.forget(everything=not scheduled)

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
