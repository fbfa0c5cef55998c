"""Who held how much for how long. Sums are kept in whole thousandths times whole milliseconds, and so are exact."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import Any

from msgspec import Struct

from fairlog.archive.checkpoints import read_parts
from fairlog.audit.charges import Bookkeeper, Charge
from fairlog.audit.following import last_checkpoint
from fairlog.audit.periods import Every, local_time, pieces, read_zone
from fairlog.audit.rates import Rates
from fairlog.audit.replica import Replica
from fairlog.audit.source import Origin, archived_pool, read_into
from fairlog.errors import InputError
from fairlog.readmodel.snapshot import PackedPool
from fairlog_schemas.diagnosis import show
from fairlog_schemas.events import events_in
from fairlog_schemas.ledger import Entry
from fairlog_schemas.records import read_recorded_event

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

    def clipped(self, start_ms: int, end_ms: int) -> tuple[int, int]:
        start_ms = start_ms if self.since_ms is None else max(start_ms, self.since_ms)
        return start_ms, end_ms if self.until_ms is None else min(end_ms, self.until_ms)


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


class Meter:
    """Show it each entry that `replica` applies, and each charge from before those. Then ask for the `usage` once."""

    def __init__(self, query: UsageQuery) -> None:
        self.replica = Replica(query.pool)
        self.books = Bookkeeper()
        self._query = query
        self._zone = read_zone(query.time_zone)
        self._tag_names = [each.removeprefix(TAG) for each in query.by if each.startswith(TAG)]
        self._sums: defaultdict[_Key, _Sum] = defaultdict(_Sum)
        self._periods: set[int] = set()

    @property
    def named_at(self) -> int:
        """The seq from which the query's queue is a ClusterQueue's name, and no longer a cohort's."""
        return self.books.named_at.get(self._query.only.get("queue", ""), sys.maxsize)

    def note(self, entry: Entry) -> None:
        accepted = () if entry.refusal else events_in(read_recorded_event(entry.event))
        for row in self.books.note(entry, accepted, self.replica.pool.time_ms):
            if isinstance(row, Charge):
                self.add(row)

    def usage(self, now_ms: int | None = None) -> Usage:
        """Without `now_ms`, time ends with the last entry."""
        query, pool = self._query, self.replica.pool
        end_ms = max(pool.time_ms, now_ms or pool.time_ms)
        for charge in self.books.running(pool.state, end_ms):
            self.add(charge, is_running=True)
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

    def add(self, charge: Charge, *, is_running: bool = False) -> None:
        query = self._query
        if query.resource not in (None, charge.resource) or not all(
            self._has(charge, *each) for each in query.only.items()
        ):
            return
        names = tuple([_value(charge, dimension) for dimension in query.by])
        for period_ms, length_ms in self._pieces(*query.clipped(charge.began, charge.ended)):
            held, total = charge.milli * length_ms, self._sums[period_ms, names, charge.resource]
            total.by_flavor[charge.flavor] += held
            total.preempted += held * (charge.reason == "preempted")
            total.running += held * is_running
            total.unstarted += held * (not charge.started)
            if query.most_rows and len(self._sums) > query.most_rows:
                cure = "ask for less time, longer steps, one resource, or fewer names to group by"
                raise InputError(f"that is more than {query.most_rows:,} rows; {cure}")

    def _has(self, charge: Charge, dimension: str, wanted: str) -> bool:
        """A cohort's name covers all below it. Given as a queue's, it does so unless a ClusterQueue has that name."""
        may_cover = dimension == "cohort" or (dimension == "queue" and charge.seq < self.named_at)
        return _value(charge, dimension) == wanted or (may_cover and wanted in charge.cohorts)

    def _pieces(self, start_ms: int, end_ms: int) -> Iterable[tuple[int | None, int]]:
        query = self._query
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
    meter, pool = Meter(query), await archived_pool(origin, query.pool)
    if pool and (end := last_checkpoint(pool)):
        from fairlog.audit.archived.bills import archived_charges

        parts = read_parts(pool.archive, pool.catalog, end, "engine", "books")
        meter.replica.load(query.pool, PackedPool(parts["engine"], b""))
        meter.books = Bookkeeper.restore(parts["books"])
        for charge in archived_charges(pool, end, query, meter.named_at):
            meter.add(charge)
    await read_into(origin, meter.replica, None, meter.note)
    return meter.usage(now_ms)


def _value(charge: Charge, dimension: str) -> str:
    if dimension.startswith(TAG):
        return charge.tags.get(dimension.removeprefix(TAG), "")
    if dimension == "cohort":
        return charge.cohorts[0] if charge.cohorts else ""
    return charge.charged_group if dimension == "group" else str(getattr(charge, dimension))


def _hours(millionth_seconds: int) -> Decimal:
    return _from_millionths(round(Fraction(millionth_seconds, _SECONDS_PER_HOUR)))


def _from_millionths(millionths: int) -> Decimal:
    """By way of text, as Decimal's arithmetic keeps only 28 digits."""
    whole, rest = divmod(millionths, 10**6)
    return Decimal(f"{whole}.{rest:06}".rstrip("0").rstrip("."))
