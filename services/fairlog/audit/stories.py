"""What `history` is asked, and what it answers."""

from msgspec import Struct

from fairlog.audit.moments import Moment
from fairlog.audit.subjects import SubjectKind
from fairlog.configuration.changes import FieldChange
from fairlog.errors import InputError
from fairlog_schemas.decisions import AnyDecision

DEFAULT_LIMIT = 100
MAX_LIMIT = 10_000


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

    def ends_before(self, seq: int, time_ms: int) -> bool:
        is_after_until = self.until_ms is not None and time_ms >= self.until_ms
        return is_after_until or not (self.at is None or self.at.includes(seq, time_ms))

    def begins_after(self, time_ms: int) -> bool:
        return self.since_ms is not None and time_ms < self.since_ms

    def covers(self, seq: int, time_ms: int) -> bool:
        return not (self.ends_before(seq, time_ms) or self.begins_after(time_ms))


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
