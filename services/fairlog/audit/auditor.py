"""Checks ledger lines one by one: their chain, their decisions and the invariants. There is no I/O here."""

from collections.abc import Iterable

from fairlog.archive.payloads import without_payloads
from fairlog.audit.findings import (
    ArchiveCounts,
    Check,
    DifferenceError,
    EngineFailure,
    FoundHead,
    PoolReport,
    SourceCounts,
    first_difference,
)
from fairlog.audit.recount.books import Books
from fairlog.audit.recount.setup import BreachError
from fairlog.audit.vouchers import Attested, Expected, Vouchers
from fairlog.engine.pool import RULES, Effort, Pool
from fairlog.engine.queries import names_an_addition
from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import Admitted, PassFailed, Rejected
from fairlog_schemas.events import PoolUpgraded
from fairlog_schemas.ledger import FORMAT, NO_PREVIOUS, Entry, decode_entry, entry_hash, is_stand_in
from fairlog_schemas.records import Record, read_record
from fairlog_schemas.times import format_time, parse_time

_MOST_FAILURES_LISTED = 100
_FIRST_PLAIN_BUDGET = 20_000  # workloads that the plain pass may look at; each entry adds one
_NOT_SEALED_YET = (
    "either its end was cut off, or that entry is not sealed yet, which takes up to a day by default: "
    "verify the live system, without --from, or take a new copy of the archive after its next seal"
)
_UNKNOWN = ("unknown_type", "unknown_field")


class PoolAuditor:
    """After a DifferenceError only `report` is of use. Without `plain`, only a sample is decided by the plain pass."""

    def __init__(self, name: str, *, plain: bool = False) -> None:
        self.pool = Pool(name)
        self.plain = plain
        self.vouchers, self.attested = Vouchers(name), Attested()
        self._plain_budget = _FIRST_PLAIN_BUDGET
        self.report = PoolReport(pool=name, seq=0, head=NO_PREVIOUS)
        self._books = Books()

    def decide_again(self, entry: Entry, line: bytes) -> None:
        """The half of the check that needs only the state before the entry."""
        self._check_chain(entry)
        self._check_release(entry)
        record, time_ms = self._read(entry)
        self._check_rules(entry, record)
        if isinstance(entry.refusal, Rejected) and _effort(entry) is Effort.SCHEDULE:
            self._refuse_again(entry, line, record, entry.refusal)
        else:
            self._decide_again(entry, line, record, time_ms)
        if (effort := _effort(entry)) is not Effort.SCHEDULE:
            self._note_failure(entry, effort)
        self.report.seq, self.report.head = entry.seq, self.pool.head

    def recount(self, entry: Entry, line: bytes) -> None:
        """The half that must see every entry."""
        self._recount(entry, read_record(bytes(entry.event)))
        self.vouchers.note(entry, line)
        self.attested.note(entry, line)

    def take_over(self, report: PoolReport, admitted_with_more: dict[str, int]) -> None:
        """What another auditor has found in deciding some entries again."""
        self.report.decided_plainly += report.decided_plainly
        self.report.failure_count += report.failure_count
        self.report.failures = [*self.report.failures, *report.failures][:_MOST_FAILURES_LISTED]
        self.vouchers.admitted_with_more |= admitted_with_more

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
            decided, again = self.pool.decide(
                record, time_ms, source=entry.source, late=entry.late, effort=self._way_for(entry)
            )
        except Exception as error:
            raise _differs("decisions", entry, f"deciding it again fails with {error!r}; report this bug") from None
        if again == line:
            return
        if self._differs_by_erasure(entry, line, decided, again):
            self.pool.head = entry_hash(line)
            return
        if difference := first_difference(line, again):
            path, recorded, given = difference
            raise _differs("decisions", entry, f"at {path} it has {recorded}, but deciding again gives {given}")
        raise _reformatted(entry)

    def _differs_by_erasure(self, entry: Entry, line: bytes, decided: Entry, again: bytes) -> bool:
        """A stand-in may lack payloads. An entry may have one more, if `vouchers` learns later that it is erased."""
        more, fewer = _admitted_with_payload(entry), _admitted_with_payload(decided)
        more, fewer = more - fewer, fewer - more
        claims_erasure = fewer or entry.erased is not None or entry.stands_for is not None
        if encode(entry) != line or (claims_erasure and not is_stand_in(line)):
            return False
        self.vouchers.admitted_with_more |= dict.fromkeys(more, entry.seq)
        is_alike = without_payloads(line, more | fewer) == without_payloads(again, more | fewer)
        return is_alike and bool(more or is_stand_in(line))

    def _way_for(self, entry: Entry) -> Effort:
        """The plain pass costs as much as the pool is large, so the larger it is, the fewer entries go that way."""
        if (effort := _effort(entry)) is not Effort.SCHEDULE:
            return effort
        cost = (len(self.pool.state.workloads) + len(self.pool.state.queues)) * (1 + len(entry.decisions))
        self._plain_budget += 1
        if not self.plain and cost > self._plain_budget:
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
    """Of every pool, or of `only` one. `heads` are hashes to look out for, and `keys` those whose signatures count."""

    def __init__(
        self, only: str | None = None, heads: Iterable[str] = (), *, plain: bool = False, keys: Iterable[str] = ()
    ) -> None:
        self.only = only
        self.keys = frozenset(keys)
        self.signatures = 0
        self.sources: SourceCounts | None = None
        self.archive: ArchiveCounts | None = None
        self.pools: dict[str, PoolAuditor] = {}
        self.heads: dict[str, FoundHead | None] = dict.fromkeys(heads)
        self._plain = plain

    def read(self, line: bytes) -> Entry | None:
        """None for an entry of another pool."""
        return entry if self.only in (None, (entry := read_entry(line)).pool) else None

    def expect(self, signed: Expected) -> None:
        """Before the pool's first entry."""
        self.require_trusted(signed.attestation.key, signed.attestation.pool, signed.place)
        self.of(signed.attestation.pool).attested.expected.setdefault(signed.attestation.seq, []).append(signed)

    def require_trusted(self, key: str | None, pool: str, place: str) -> None:
        if self.keys and key not in self.keys:
            raise DifferenceError(
                "signature", f"{place} is not signed by {'the' if len(self.keys) == 1 else 'any'} given key", pool
            )
        self.signatures += bool(self.keys)

    def of(self, pool: str) -> PoolAuditor:
        return self.pools.get(pool) or self.pools.setdefault(pool, PoolAuditor(pool, plain=self._plain))

    def check(self, entry: Entry, line: bytes) -> None:
        self.of(entry.pool).decide_again(entry, line)
        self.recount(entry, line)

    def recount(self, entry: Entry, line: bytes) -> None:
        self.of(entry.pool).recount(entry, line)
        if self.heads and (head := entry_hash(line)) in self.heads:
            self.heads[head] = FoundHead(head, entry.pool, entry.seq)

    def finish(self) -> None:
        for pool, auditor in self.pools.items():
            auditor.vouchers.finish()
            auditor.report.stand_ins = auditor.vouchers.stand_ins
            for seq, (first, *_) in auditor.attested.expected.items():
                message = f"{first.place} was signed for this entry, but the history ends at seq {auditor.report.seq}"
                if self.archive and not self.sources:
                    message += f"; {_NOT_SEALED_YET}"
                raise DifferenceError("signature", message, pool, seq)
        for head, found in self.heads.items():
            if found is None:
                message = f"no entry has the hash {head}: that history was rewritten or cut short, or is another's"
                raise DifferenceError("head", message, self.only)


def read_entry(line: bytes) -> Entry:
    try:
        line.decode()
        return decode_entry(line)
    except (ValueError, RecursionError) as error:
        raise DifferenceError("entry", f"it is no ledger entry: {error}") from None


def _admitted_with_payload(entry: Entry) -> set[str]:
    return {each.workload for each in entry.decisions if isinstance(each, Admitted) and each.payload}


def _differs(check: Check, entry: Entry, message: str) -> DifferenceError:
    return DifferenceError(check, message, entry.pool, entry.seq)


def _reformatted(entry: Entry) -> DifferenceError:
    return _differs("entry", entry, "it says the right thing in other bytes; was the file reformatted?")


def _effort(entry: Entry) -> Effort:
    last = entry.decisions[-1] if entry.decisions else None
    if isinstance(last, PassFailed):
        return Effort.APPLY_ONLY
    return Effort.REFUSE if isinstance(last, Rejected) and last.reason == "internal_error" else Effort.SCHEDULE
