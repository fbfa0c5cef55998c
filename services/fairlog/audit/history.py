"""The story of a workload, queue, node or user, or of a pool's configuration."""

from collections import deque
from contextlib import aclosing
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from fairlog.audit.moments import Moment
from fairlog.audit.source import Origin, no_pool, read_lines
from fairlog.audit.subjects import CONFIG, Subject, SubjectKind, Subjects, Touch, of_invalid_event
from fairlog.configuration.changes import FieldChange, changed_fields
from fairlog.errors import InputError
from fairlog.log.entries import DamagedLedgerError
from fairlog_schemas.decisions import Admitted, AnyDecision, Rejected
from fairlog_schemas.events import NO_PAYLOAD
from fairlog_schemas.ledger import Entry, decode_entry
from fairlog_schemas.records import read_record
from fairlog_schemas.times import parse_time

DEFAULT_LIMIT = 100
MAX_LIMIT = 10_000
_MOST_CAUSES = 10


class HistoryQuery(Struct, frozen=True, kw_only=True):
    """The last `limit` entries that concern the subject, from `since_ms` up to `at`.

    A workload's name is `namespace/name`, and `config` has none. `changes_only` leaves out entries that change no
    configuration.
    """

    kind: SubjectKind
    name: str = ""
    pool: str = "default"
    since_ms: int | None = None
    at: Moment | None = None
    changes_only: bool = False
    limit: int = DEFAULT_LIMIT

    def __post_init__(self) -> None:
        if not 1 <= self.limit <= MAX_LIMIT:
            raise InputError(f"a page holds 1 to {MAX_LIMIT:,} entries; ask for a limit in that range")


class Action(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An event, or one of a batch's. `target` is the name of what it is about."""

    type: str
    target: str
    actor: str | None = None
    changes: list[FieldChange] = []


class Episode(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One entry: what was done, and what that caused. It never holds a `payload`.

    Of an event about the subject it has all decisions, and of any other only those about the subject. `other_events`
    counts what it leaves out of a batch.
    """

    seq: int
    time: str
    actions: list[Action]
    other_events: int = 0
    decisions: list[AnyDecision]


class History(Struct, frozen=True, kw_only=True):
    """Oldest first. `earlier` is the seq to give as `at` for the page before, if there is one."""

    items: list[Episode]
    total: int
    earlier: int | None


class _Found(NamedTuple):
    entry: Entry
    touches: list[Touch]
    other_events: int
    decisions: list[AnyDecision]


class Storyteller:
    """Give it a pool's entries from the first on."""

    def __init__(self, query: HistoryQuery) -> None:
        self._query = query
        self._subject: Subject = CONFIG if query.kind == "config" else (query.kind, query.name)
        self._subjects = Subjects()
        self._found: deque[_Found] = deque(maxlen=query.limit)
        self._total = 0

    def follow(self, line: bytes) -> bool:
        """False once the entry is past the query's moment."""
        entry = decode_entry(line)
        query, time_ms = self._query, parse_time(entry.time)
        if query.at and not query.at.includes(entry.seq, time_ms):
            return False
        found = self._concerning(entry)
        if found and (query.since_ms is None or time_ms >= query.since_ms):
            self._found.append(found)
            self._total += 1
        return True

    def history(self) -> History:
        items = list(map(_episode, self._found))
        return History(items=items, total=self._total, earlier=items[0].seq - 1 if self._total > len(items) else None)

    def _concerning(self, entry: Entry) -> _Found | None:
        record = read_record(bytes(entry.event))
        if isinstance(record.event, Rejected):
            touches = [of_invalid_event(record.json)]
        else:
            touches = list(self._subjects.of_event(record.event, accepted=entry.refusal is None))
        about = [(decision, self._subjects.of_decision(decision)) for decision in entry.decisions]
        wanted = {self._subject, CONFIG} if self._query.changes_only else {self._subject}
        own = [touch for touch in touches if wanted <= touch.subjects]
        if not own and not any(wanted <= subjects for _, subjects in about):
            return None
        is_its_doing = bool(own) and all(self._is_its_own(touch) for touch in touches if touch.subjects)
        decisions = [each for each, subjects in about if is_its_doing or self._subject in subjects or not subjects]
        shown = own or sorted(touches, key=lambda touch: not touch.subjects)[:_MOST_CAUSES]
        return _Found(entry, shown, len(touches) - len(shown), decisions)

    def _is_its_own(self, touch: Touch) -> bool:
        """What follows when a workload leaves a queue or a node is no part of that queue's or node's story."""
        return self._subject in touch.subjects and (
            CONFIG in touch.subjects or self._query.kind in ("workload", "user")
        )


async def history(origin: Origin, query: HistoryQuery) -> History:
    """It reads the pool's ledger from its start."""
    teller, seq = Storyteller(query), 0
    async with aclosing(read_lines(origin, query.pool)) as batches:
        async for lines in batches:
            for _, seq, line in lines:
                try:
                    if not teller.follow(line):
                        return teller.history()
                except ValueError as error:
                    raise DamagedLedgerError(f"seq {seq} cannot be read ({error}); run `fairlog verify`") from None
    if not seq:
        raise no_pool(query.pool)
    return teller.history()


def _episode(found: _Found) -> Episode:
    actions = [
        Action(
            type=each.type,
            target=each.target,
            actor=each.actor,
            changes=changed_fields(each.before, each.after, each.identity),
        )
        for each in found.touches
    ]
    return Episode(
        seq=found.entry.seq,
        time=found.entry.time,
        actions=actions,
        other_events=found.other_events,
        decisions=[
            replace(each, payload=NO_PAYLOAD) if isinstance(each, Admitted) else each for each in found.decisions
        ],
    )
