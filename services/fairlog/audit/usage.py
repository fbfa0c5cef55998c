"""Who held how much for how long. Sums are kept in whole thousandths times whole milliseconds, and so are exact."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from fairlog.audit.periods import Every, local_time, pieces, read_zone
from fairlog.audit.rates import Rates
from fairlog.audit.replica import Replica
from fairlog.audit.source import Origin, read_into
from fairlog.audit.tree import QueueTree
from fairlog.engine.queries import billed_account, spans_until_now
from fairlog.errors import InputError
from fairlog_schemas.decisions import Admitted, Ended, QueueCreated, QueueRemoved, Released, Span
from fairlog_schemas.diagnosis import show
from fairlog_schemas.events import Batch, WorkloadArrival
from fairlog_schemas.ledger import Entry
from fairlog_schemas.records import read_recorded_event
from fairlog_schemas.times import format_time, parse_time

DIMENSIONS = ("user", "group", "account", "queue", "cohort", "flavor", "workload")
FILTERS = ("user", "group", "account", "queue", "cohort", "flavor")
TAG = "tag:"  # and a tag's name make a dimension too
MAX_PERIODS = 10_000
_SECONDS_PER_HOUR = 3600
_Key = tuple[int | None, tuple[str, ...], str]  # the period's start, the value of each dimension, the resource


class UsageQuery(Struct, frozen=True, kw_only=True):
    """From `since_ms` to before `until_ms`. `only` keeps what has these values. `every` makes it a series."""

    pool: str = "default"
    by: tuple[str, ...] = ("user",)
    only: dict[str, str] = {}
    resource: str | None = None
    since_ms: int | None = None
    until_ms: int | None = None
    every: Every | None = None
    time_zone: str | None = None
    rates: Rates | None = None
    most_rows: int | None = None

    def __post_init__(self) -> None:
        if self.since_ms is not None and self.until_ms is not None and self.since_ms >= self.until_ms:
            raise InputError("the period ends before it has begun; give an end that is later than its start")


class UsageRow(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`seconds` are exact, and `hours` and `cost` rounded to six places.

    The preempted, the running and the unstarted are parts of the whole. A dimension that was asked for is "" for
    work that has no such thing.
    """

    start: str | None = None
    user: str | None = None
    group: str | None = None
    account: str | None = None
    queue: str | None = None
    cohort: str | None = None
    flavor: str | None = None
    workload: str | None = None
    tags: dict[str, str] = {}
    resource: str
    hours: Decimal
    preempted_hours: Decimal
    running_hours: Decimal
    unstarted_hours: Decimal
    seconds: Decimal
    preempted_seconds: Decimal
    running_seconds: Decimal
    unstarted_seconds: Decimal
    cost: Decimal | None = None

    def label(self, name: str) -> str:
        """The value of a dimension, or of `start` or `resource`."""
        return self.tags[name.removeprefix(TAG)] if name.startswith(TAG) else str(getattr(self, name))


class Usage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """As of the entry `seq`. Attempts that still run are counted up to `until`. `totals` has a row for a resource."""

    pool: str
    seq: int
    since: str | None
    until: str
    items: list[UsageRow]
    totals: list[UsageRow]
    cost: Decimal | None = None
    currency: str | None = None


def read_dimensions(texts: Iterable[str]) -> tuple[str, ...]:
    """Each text names one, or several with commas between. Only a tag's own name keeps its case."""
    found: dict[str, None] = {}
    for word in (word.strip() for text in texts for word in text.split(",")):
        is_tag = word.lower().startswith(TAG) and len(word) > len(TAG)
        if not is_tag and word.lower() not in DIMENSIONS:
            choices = f"{', '.join(DIMENSIONS)} and {TAG}NAME"
            raise InputError(f"usage cannot be added up by {show(ascii(word)[1:-1])}; choose from {choices}")
        found[TAG + word[len(TAG) :] if is_tag else word.lower()] = None
    return tuple(found)


@dataclass(slots=True)
class _Sum:
    by_flavor: Counter[str] = field(default_factory=Counter)
    preempted: int = 0
    running: int = 0
    unstarted: int = 0

    def add(self, other: "_Sum") -> None:
        self.by_flavor.update(other.by_flavor)
        self.preempted += other.preempted
        self.running += other.running
        self.unstarted += other.unstarted


class _Attempt(NamedTuple):
    uid: int
    workload: str
    user: str
    queue: str
    is_preempted: bool
    is_running: bool
    is_unstarted: bool


class Meter:
    """Show it each entry that `replica` applies, from the first on, and then ask for the `usage` once."""

    def __init__(self, query: UsageQuery) -> None:
        self.replica = Replica(query.pool)
        self._query = query
        self._zone = read_zone(query.time_zone)
        self._tag_names = [each.removeprefix(TAG) for each in query.by if each.startswith(TAG)]
        named = {*query.by, *query.only}
        self._reads_events = bool(self._tag_names or named & {"cohort", "account"} or "queue" in query.only)
        self._memberships: dict[int, tuple[str | None, tuple[str, ...]]] = {}  # by uid: its named account and groups
        self._accounts: dict[int, str] = {}  # by uid; a release under rules 1 does not say
        self._tree = QueueTree()
        self._last_uid = 0
        self._tags: dict[int, dict[str, str]] = {}  # by uid, and then by dimension
        self._cohorts: dict[int, list[str]] = {}  # by uid: those above its queue when it was admitted, nearest first
        self._names_a_cluster_queue = False
        self._sums: defaultdict[_Key, _Sum] = defaultdict(_Sum)
        self._periods: set[int] = set()

    def note(self, entry: Entry) -> None:
        if self._reads_events and entry.refusal is None:
            self._note_event(entry)
        for decision in entry.decisions:
            if type(decision) is Released:
                self._add(_released(decision, entry), decision.spans)
            elif not self._reads_events:
                continue
            elif type(decision) is Admitted:
                above = self._tree.path(("cluster_queue", decision.cluster_queue))[1:]
                self._cohorts[decision.uid] = [name for _, name in above]
                named, groups = self._memberships[decision.uid]
                self._accounts[decision.uid] = billed_account(named, decision.group, groups) or ""
            elif type(decision) is Ended:
                for table in (self._tags, self._cohorts, self._memberships, self._accounts):
                    table.pop(decision.uid, None)
            elif isinstance(decision, QueueCreated | QueueRemoved):
                self._tree.note(decision)

    def usage(self, now_ms: int | None = None) -> Usage:
        """Without `now_ms`, time ends with the last entry."""
        query, pool = self._query, self.replica.pool
        end_ms = max(pool.time_ms, now_ms or pool.time_ms)
        self._add_running(end_ms)
        totals: defaultdict[str, _Sum] = defaultdict(_Sum)
        for (_, _, resource), total in self._sums.items():
            totals[resource].add(total)
        cost = sum((self._cost(resource, total) for resource, total in totals.items()), Fraction())
        return Usage(
            pool=query.pool,
            seq=pool.seq,
            since=None if query.since_ms is None else local_time(query.since_ms, self._zone),
            until=local_time(end_ms if query.until_ms is None else min(end_ms, query.until_ms), self._zone),
            items=[self._row(key[2], self._sums[key], self._labels(key)) for key in sorted(self._sums)],
            totals=[self._row(resource, totals[resource], {}) for resource in sorted(totals)],
            cost=_from_millionths(round(cost)) if query.rates else None,
            currency=query.rates.currency if query.rates else None,
        )

    def _note_event(self, entry: Entry) -> None:
        event = read_recorded_event(entry.event)
        for each in event.events if isinstance(event, Batch) else (event,):
            if isinstance(each, WorkloadArrival):
                self._last_uid += 1
                self._memberships[self._last_uid] = (each.account, each.groups)
                self._tags[self._last_uid] = {TAG + name: each.tags.get(name, "") for name in self._tag_names}
            else:
                self._tree.note(each)
        self._names_a_cluster_queue |= ("cluster_queue", self._query.only.get("queue", "")) in self._tree

    def _add_running(self, end_ms: int) -> None:
        state = self.replica.pool.state
        for workload in state.by_uid.values():
            if (attempt := workload.attempt) is not None:
                *spans, last = spans_until_now(state, attempt)
                if not attempt.late:  # else its bill has yet to begin
                    last = replace(last, end=format_time(end_ms))
                is_preempted = attempt.eviction is not None and attempt.eviction.reason == "preempted"
                owner = (workload.uid, workload.key, workload.user, attempt.queue.name)
                self._add(_Attempt(*owner, is_preempted, True, attempt.started_ms is None), (*spans, last))

    def _add(self, attempt: _Attempt, spans: Iterable[Span]) -> None:
        query, cohorts = self._query, self._cohorts.get(attempt.uid, [])
        values = {"user": attempt.user, "queue": attempt.queue, "workload": attempt.workload}
        values |= {"cohort": next(iter(cohorts), ""), **self._tags.get(attempt.uid, {})}
        values["account"] = self._accounts.get(attempt.uid, "")
        for span in spans:
            for flavor, resources in span.resources.items():
                values |= {"group": span.group or "", "flavor": flavor}
                if not self._is_wanted(values, cohorts):
                    continue
                names = tuple(values[dimension] for dimension in query.by)
                for period_ms, length_ms in self._pieces(span):
                    for resource, quantity in resources.items():
                        if query.resource in (None, resource):
                            held, total = quantity.milli * length_ms, self._sums[period_ms, names, resource]
                            total.by_flavor[flavor] += held
                            total.preempted += held * attempt.is_preempted
                            total.running += held * attempt.is_running
                            total.unstarted += held * attempt.is_unstarted
                    if query.most_rows and len(self._sums) > query.most_rows:
                        cure = "ask for less time, longer steps, one resource, or fewer names to group by"
                        raise InputError(f"that is more than {query.most_rows:,} rows; {cure}")

    def _is_wanted(self, values: Mapping[str, str], cohorts: list[str]) -> bool:
        """A cohort's name covers all below it. Given as a queue's, it does so unless a ClusterQueue has that name."""
        covering = ("cohort",) if self._names_a_cluster_queue else ("cohort", "queue")
        return all(
            values[dimension] == wanted or (dimension in covering and wanted in cohorts)
            for dimension, wanted in self._query.only.items()
        )

    def _pieces(self, span: Span) -> Iterable[tuple[int | None, int]]:
        query = self._query
        start_ms, end_ms = parse_time(span.start), parse_time(span.end)
        start_ms = start_ms if query.since_ms is None else max(start_ms, query.since_ms)
        end_ms = end_ms if query.until_ms is None else min(end_ms, query.until_ms)
        if query.every is None:
            if start_ms < end_ms:
                yield None, end_ms - start_ms
            return
        for period_ms, length_ms in pieces(start_ms, end_ms, query.every, self._zone):
            self._periods.add(period_ms)
            if len(self._periods) > MAX_PERIODS:
                raise InputError(f"that is more than {MAX_PERIODS:,} {query.every}s; ask for less time or longer steps")
            yield period_ms, length_ms

    def _labels(self, key: _Key) -> dict[str, Any]:
        named = dict(zip(self._query.by, key[1], strict=True))
        tags = {name: named.pop(TAG + name) for name in self._tag_names}
        return {"start": None if key[0] is None else local_time(key[0], self._zone), "tags": tags, **named}

    def _row(self, resource: str, total: _Sum, labels: Mapping[str, Any]) -> UsageRow:
        return UsageRow(
            **labels,
            resource=resource,
            hours=_hours(total.by_flavor.total()),
            preempted_hours=_hours(total.preempted),
            running_hours=_hours(total.running),
            unstarted_hours=_hours(total.unstarted),
            seconds=_from_millionths(total.by_flavor.total()),
            preempted_seconds=_from_millionths(total.preempted),
            running_seconds=_from_millionths(total.running),
            unstarted_seconds=_from_millionths(total.unstarted),
            cost=_from_millionths(round(self._cost(resource, total))) if self._query.rates else None,
        )

    def _cost(self, resource: str, total: _Sum) -> Fraction:
        """In millionths."""
        if (rates := self._query.rates) is None:
            return Fraction()
        costs = (rates.hourly(flavor, resource) * held for flavor, held in total.by_flavor.items() if held)
        return sum(costs, Fraction()) / _SECONDS_PER_HOUR


async def usage(origin: Origin, query: UsageQuery, now_ms: int | None = None) -> Usage:
    """It reads to the ledger's end, because only an attempt's end tells whether it was preempted.

    Give `now_ms` for a live log, whose own time stands still while nothing happens.
    """
    meter = Meter(query)
    await read_into(origin, meter.replica, None, meter.note)
    return meter.usage(now_ms)


def _released(decision: Released, entry: Entry) -> _Attempt:
    """Work that has succeeded must have started, even if nobody said so."""
    is_unstarted = decision.started is None and not any(
        type(each) is Ended and each.uid == decision.uid and each.outcome == "succeeded" for each in entry.decisions
    )
    owner = (decision.uid, decision.workload, decision.user or "", decision.cluster_queue)
    return _Attempt(*owner, decision.reason == "preempted", False, is_unstarted)


def _hours(millionth_seconds: int) -> Decimal:
    return _from_millionths(round(Fraction(millionth_seconds, _SECONDS_PER_HOUR)))


def _from_millionths(millionths: int) -> Decimal:
    """By way of text, as Decimal's arithmetic keeps only 28 digits."""
    whole, rest = divmod(millionths, 10**6)
    return Decimal(f"{whole}.{rest:06}".rstrip("0").rstrip("."))
