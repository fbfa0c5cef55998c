"""The story of a workload, queue, node, user or group, or of a pool's configuration."""

from collections import deque
from contextlib import aclosing
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from fairlog.audit.ancestry import Ancestry
from fairlog.audit.invalid import touches_of_invalid
from fairlog.audit.moments import Moment
from fairlog.audit.source import Origin, no_pool, read_lines
from fairlog.audit.subjects import CONFIG, Subject, SubjectKind, Subjects, Touch
from fairlog.configuration.changes import FieldChange, changed_fields
from fairlog.errors import InputError
from fairlog.log.entries import DamagedLedgerError
from fairlog_schemas.decisions import Admitted, AnyDecision, Rejected
from fairlog_schemas.events import NO_PAYLOAD, Batch
from fairlog_schemas.ledger import Entry, decode_entry
from fairlog_schemas.records import read_record
from fairlog_schemas.times import parse_time

DEFAULT_LIMIT = 100
MAX_LIMIT = 10_000
_MOST_CAUSES = 10


class HistoryQuery(Struct, frozen=True, kw_only=True):
    """The last `limit` entries that concern the subject, from `since_ms` up to `at`.

    A workload's name is `namespace/name`, and `config` has none. `changes_only` leaves out entries that change no
    configuration. `type_prefix` and `actor` keep those in which such an event concerns the subject.
    """

    kind: SubjectKind
    name: str = ""
    pool: str = "default"
    since_ms: int | None = None
    at: Moment | None = None
    changes_only: bool = False
    type_prefix: str = ""
    actor: str | None = None
    until_ms: int | None = None
    limit: int = DEFAULT_LIMIT

    def __post_init__(self) -> None:
        if not 1 <= self.limit <= MAX_LIMIT:
            raise InputError(f"a page holds 1 to {MAX_LIMIT:,} entries; ask for a limit in that range")


class Action(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An event, or one of a batch's. `target` is the name of what it is about."""

    type: str
    target: str
    actor: str | None = None
    comment: str | None = None
    changes: list[FieldChange] = []


class Episode(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One entry: what was done, and what that caused. It never holds a `payload`.

    Of an event about the subject it has all decisions, and of any other only those about the subject. `other_events`
    counts what it leaves out of a batch. If it was `rejected`, its changes were asked for and not made.
    """

    seq: int
    time: str
    rejected: bool = False
    actions: list[Action]
    other_events: int = 0
    decisions: list[AnyDecision]


class History(Struct, frozen=True, kw_only=True):
    """Oldest first. `earlier` is the seq to give as `at` for the page before, if there is one."""

    items: list[Episode]
    total: int
    earlier: int | None


class _Told(NamedTuple):
    """An entry, with whom each of its events and decisions concerns."""

    entry: Entry
    touches: list[Touch]
    decisions: list[tuple[AnyDecision, set[Subject]]]


class _Found(NamedTuple):
    entry: Entry
    touches: list[Touch]
    other_events: int
    decisions: list[AnyDecision]


class Storyteller:
    """Give it a pool's entries from the first on, and then ask for the `history` once."""

    def __init__(self, query: HistoryQuery) -> None:
        self._query = query
        self._subject: Subject = CONFIG if query.kind == "config" else (query.kind, query.name)
        self._subjects = Subjects()
        self._ancestry = Ancestry(self._subject) if query.kind in ("queue", "user", "group") else None
        self._of_queues: list[_Told] = []  # only the ledger's end shows which of them bind the subject
        self._found: deque[_Found] = deque(maxlen=query.limit)
        self._total = 0
        self.is_past = False  # the query's moment

    def follow(self, line: bytes) -> bool:
        """False once later entries cannot matter."""
        entry = decode_entry(line)
        query, time_ms = self._query, parse_time(entry.time)
        self.is_past = bool(query.at and not query.at.includes(entry.seq, time_ms))
        self.is_past |= query.until_ms is not None and time_ms >= query.until_ms
        if self.is_past and self._ancestry is None:
            return False
        told = self._told(entry)
        if self.is_past or (query.since_ms is not None and time_ms < query.since_ms):
            return True
        if self._ancestry and any(touch.level for touch in told.touches):
            self._of_queues.append(told)
        elif found := self._concerning(told):
            self._found.append(found)
            self._total += 1
        return True

    def history(self) -> History:
        of_queues = [found for told in self._of_queues if (found := self._concerning(told))]
        last = sorted([*self._found, *of_queues], key=lambda found: found.entry.seq)[-self._query.limit :]
        items, total = list(map(_episode, last)), self._total + len(of_queues)
        return History(items=items, total=total, earlier=items[0].seq - 1 if total > len(items) else None)

    def _told(self, entry: Entry) -> _Told:
        record, accepted = read_record(bytes(entry.event)), entry.refusal is None
        if isinstance(event := record.event, Rejected):
            return _Told(entry, touches_of_invalid(record.json), [(each, set()) for each in entry.decisions])
        touches = list(self._subjects.of_event(event, accepted=accepted))
        decisions = [(decision, self._subjects.of_decision(decision)) for decision in entry.decisions]
        if self._ancestry:
            events = event.events if isinstance(event, Batch) else (event,)
            for said, subjects in (*((touch.after, touch.subjects) for touch in touches), *decisions):
                if self._subject in subjects:
                    self._ancestry.note_own(said)
            self._ancestry.note(entry.seq, (*events, *entry.decisions) if accepted else ())
        return _Told(entry, touches, decisions)

    def _concerning(self, told: _Told) -> _Found | None:
        entry, touches, about = told
        wanted = {self._subject, CONFIG} if self._query.changes_only else {self._subject}
        own = [
            touch
            for touch in touches
            if wanted <= touch.subjects or (self._ancestry and self._ancestry.is_bound_by(touch, entry.seq))
        ]
        if not own and not any(wanted <= subjects for _, subjects in about):
            return None
        prefix, actor = self._query.type_prefix, self._query.actor
        if (prefix or actor) and not any(one.type.startswith(prefix) and actor in (None, one.actor) for one in own):
            return None
        is_its_doing = bool(own) and all(self._is_its_own(touch) for touch in touches if touch.subjects)
        decisions = [each for each, subjects in about if is_its_doing or self._subject in subjects or not subjects]
        shown = own or sorted(touches, key=lambda touch: not touch.subjects)[:_MOST_CAUSES]
        return _Found(entry, shown, len(touches) - len(shown), decisions)

    def _is_its_own(self, touch: Touch) -> bool:
        """What follows when a workload leaves a queue or a node is no part of that queue's or node's story."""
        return self._subject in touch.subjects and (
            CONFIG in touch.subjects or self._query.kind in ("workload", "user", "group")
        )


async def history(origin: Origin, query: HistoryQuery) -> History:
    """It reads the pool's ledger from its start."""
    teller = Storyteller(query)
    try:
        await _tell(origin, query.pool, teller)
    except (DamagedLedgerError, InputError):
        if not teller.is_past:  # else the story up to the moment still stands
            raise
    return teller.history()


async def _tell(origin: Origin, pool: str, teller: Storyteller) -> None:
    seq = 0
    async with aclosing(read_lines(origin, pool)) as batches:
        async for lines in batches:
            for _, seq, line in lines:
                try:
                    if not teller.follow(line):
                        return
                except ValueError as error:
                    raise DamagedLedgerError(f"seq {seq} cannot be read ({error}); run `fairlog verify`") from None
    if not seq:
        raise no_pool(pool)


def _episode(found: _Found) -> Episode:
    actions = [
        Action(
            type=each.type,
            target=each.target,
            actor=each.actor,
            comment=each.comment,
            changes=changed_fields(each.before, each.after, each.identity),
        )
        for each in found.touches
    ]
    return Episode(
        seq=found.entry.seq,
        time=found.entry.time,
        rejected=isinstance(found.entry.refusal, Rejected),
        actions=actions,
        other_events=found.other_events,
        decisions=[
            replace(each, payload=NO_PAYLOAD) if isinstance(each, Admitted) else each for each in found.decisions
        ],
    )
