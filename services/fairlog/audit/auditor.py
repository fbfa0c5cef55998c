"""Checks ledger lines one by one: their chain, their decisions and the invariants. There is no I/O here."""

from collections.abc import Iterable

from fairlog.audit.findings import (
    Check,
    DifferenceError,
    EngineFailure,
    FoundHead,
    PoolReport,
    first_difference,
)
from fairlog.audit.recount.books import Books
from fairlog.audit.recount.setup import BreachError
from fairlog.engine.pool import RULES, Effort, Pool
from fairlog.engine.queries import names_an_addition
from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import PassFailed, Rejected
from fairlog_schemas.events import PoolUpgraded
from fairlog_schemas.ledger import FORMAT, NO_PREVIOUS, Entry, decode_entry
from fairlog_schemas.records import Record, read_record
from fairlog_schemas.times import format_time, parse_time

_MOST_FAILURES_LISTED = 100
_FIRST_PLAIN_BUDGET = 20_000  # workloads that the plain pass may look at; each entry adds one
_UNKNOWN = ("unknown_type", "unknown_field")


class PoolAuditor:
    """After a DifferenceError only `report` is of use. Without `plain`, only a sample is decided by the plain pass."""

    def __init__(self, name: str, *, plain: bool = False) -> None:
        self.pool = Pool(name)
        self._plain = plain
        self._plain_budget = _FIRST_PLAIN_BUDGET
        self.report = PoolReport(pool=name, seq=0, head=NO_PREVIOUS)
        self._books = Books()

    def check(self, entry: Entry, line: bytes) -> None:
        self._check_chain(entry)
        self._check_release(entry)
        record, time_ms = self._read(entry)
        self._check_rules(entry, record)
        if isinstance(entry.refusal, Rejected) and _effort(entry) is Effort.SCHEDULE:
            self._refuse_again(entry, line, record, entry.refusal)
        else:
            self._decide_again(entry, line, record, time_ms)
        self._recount(entry, record)
        if (effort := _effort(entry)) is not Effort.SCHEDULE:
            self._note_failure(entry, effort)
        self.report.seq, self.report.head = entry.seq, self.pool.head

    def _check_chain(self, entry: Entry) -> None:
        seq = self.pool.seq
        if entry.seq != seq + 1:
            cause = "missing or out of order" if entry.seq > seq else "repeated or out of order"
            raise DifferenceError(
                "chain", f"seq {entry.seq} stands in its place: entries are {cause}", entry.pool, seq + 1
            )
        if entry.prev != self.pool.head:
            cause = f"the hash of seq {seq}: one of the two was changed" if seq else "64 zeros, as a first entry's is"
            raise _differs("chain", entry, f"its prev is not {cause}")

    def _check_release(self, entry: Entry) -> None:
        stated, known = f"format {entry.format} and rules {entry.rules}", f"format {FORMAT} and rules {RULES}"
        if entry.format > FORMAT or entry.rules > RULES:
            raise _differs(
                "rules", entry, f"it has {stated}, but this fairlog knows {known}; verify it with a later release"
            )
        if min(entry.format, entry.rules) < 1:
            raise _differs("rules", entry, f"it has {stated}, but versions count from 1")

    def _check_rules(self, entry: Entry, record: Record) -> None:
        if not self.pool.seq:
            self.pool = Pool(entry.pool, rules=entry.rules)
        is_upgrade = isinstance(record.event, PoolUpgraded) and entry.refusal is None
        if entry.rules < self.pool.rules or (entry.rules > self.pool.rules and not is_upgrade):
            cause = "versions never fall" if entry.rules < self.pool.rules else "only pool.upgraded changes them"
            raise _differs("rules", entry, f"it has rules {entry.rules} after rules {self.pool.rules}, and {cause}")

    def _read(self, entry: Entry) -> tuple[Record, int]:
        try:
            record, time_ms = read_record(bytes(entry.event)), parse_time(entry.time)
        except ValueError as error:
            raise _differs("entry", entry, f"its event or its time cannot be read: {error}") from None
        if record.pool != entry.pool:
            raise _differs("entry", entry, f"its event is for pool {record.pool}")
        if time_ms < self.pool.time_ms:
            raise _differs("entry", entry, f"its time is before {format_time(self.pool.time_ms)}, and time never falls")
        return record, time_ms

    def _decide_again(self, entry: Entry, line: bytes, record: Record, time_ms: int) -> None:
        try:
            _, again = self.pool.decide(
                record, time_ms, source=entry.source, late=entry.late, effort=self._way_for(entry)
            )
        except Exception as error:
            raise _differs("decisions", entry, f"deciding it again fails with {error!r}; report this bug") from None
        if again == line:
            return
        if difference := first_difference(line, again):
            path, recorded, decided = difference
            raise _differs("decisions", entry, f"at {path} it has {recorded}, but deciding again gives {decided}")
        raise _reformatted(entry)

    def _way_for(self, entry: Entry) -> Effort:
        """The plain pass costs as much as the pool is large, so the larger it is, the fewer entries go that way."""
        if (effort := _effort(entry)) is not Effort.SCHEDULE:
            return effort
        cost = (len(self.pool.state.workloads) + len(self.pool.state.queues)) * (1 + len(entry.decisions))
        self._plain_budget += 1
        if not self._plain and cost > self._plain_budget:
            return effort
        self._plain_budget -= cost
        self.report.decided_plainly += 1
        return Effort.SCHEDULE_PLAINLY

    def _refuse_again(self, entry: Entry, line: bytes, record: Record, recorded: Rejected) -> None:
        """Only the code counts, as a later release may word it better, or know a type or a field that was new then."""
        again = self.pool.refusal_of(record)
        code = again.reason if isinstance(again, Rejected) else "duplicate" if again else None
        was_new = recorded.reason in _UNKNOWN and names_an_addition(record.json, entry.rules)
        if code != recorded.reason and not was_new:
            now = "accepts the event" if code is None else f"gives {code}"
            raise _differs("decisions", entry, f"it is rejected as {recorded.reason}, but deciding again {now}")
        if encode(entry) != line or bytes(entry.event) != record.json:
            raise _reformatted(entry)
        self.pool.apply(line)

    def _recount(self, entry: Entry, record: Record) -> None:
        try:
            if entry.refusal is not None:
                if len(entry.decisions) > 1:
                    raise BreachError("it refuses its event, and yet decides more")
            elif isinstance(record.event, Rejected):
                raise BreachError(f"it accepts an invalid event ({record.event.message})")
            else:
                self._books.follow(record.event, entry.decisions, parse_time(entry.time), entry.rules)
        except BreachError as error:
            raise _differs("invariants", entry, str(error)) from None

    def _note_failure(self, entry: Entry, effort: Effort) -> None:
        self.report.failure_count += 1
        if len(self.report.failures) < _MOST_FAILURES_LISTED:
            failure = EngineFailure(entry.seq, "internal_error" if effort is Effort.REFUSE else "pass_failed")
            self.report.failures.append(failure)


class Auditor:
    """Of every pool, or of `only` one. `heads` are hashes to look out for."""

    def __init__(self, only: str | None = None, heads: Iterable[str] = (), *, plain: bool = False) -> None:
        self.only = only
        self._plain = plain
        self.pools: dict[str, PoolAuditor] = {}
        self.heads: dict[str, FoundHead | None] = dict.fromkeys(heads)

    def read(self, line: bytes) -> Entry | None:
        """None for an entry of another pool."""
        try:
            entry = decode_entry(line)
            line.decode()
        except (ValueError, RecursionError) as error:
            raise DifferenceError("entry", f"it is no ledger entry: {error}") from None
        return entry if self.only in (None, entry.pool) else None

    def of(self, pool: str) -> PoolAuditor:
        return self.pools.get(pool) or self.pools.setdefault(pool, PoolAuditor(pool, plain=self._plain))

    def check(self, entry: Entry, line: bytes) -> None:
        auditor = self.of(entry.pool)
        auditor.check(entry, line)
        if (head := auditor.report.head) in self.heads:
            self.heads[head] = FoundHead(head, entry.pool, entry.seq)

    def check_heads(self) -> None:
        for head, found in self.heads.items():
            if found is None:
                message = f"no entry has the hash {head}: that history was rewritten or cut short, or is another's"
                raise DifferenceError("head", message, self.only)


def _differs(check: Check, entry: Entry, message: str) -> DifferenceError:
    return DifferenceError(check, message, entry.pool, entry.seq)


def _reformatted(entry: Entry) -> DifferenceError:
    return _differs("entry", entry, "it says the right thing in other bytes; was the file reformatted?")


def _effort(entry: Entry) -> Effort:
    last = entry.decisions[-1] if entry.decisions else None
    if isinstance(last, PassFailed):
        return Effort.APPLY_ONLY
    return Effort.REFUSE if isinstance(last, Rejected) and last.reason == "internal_error" else Effort.SCHEDULE
