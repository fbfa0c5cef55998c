"""Who held how much for how long. Sums are kept in whole thousandths times whole milliseconds, and so are exact."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from fairlog.audit.periods import Every, pieces
from fairlog.audit.source import Origin, no_pool, read_lines
from fairlog.engine.applying.attempts import spans_until_now
from fairlog.engine.pool import Pool
from fairlog.errors import InputError
from fairlog_schemas.decisions import Released, Span
from fairlog_schemas.times import format_time, parse_time

Dimension = Literal["user", "group", "queue", "flavor"]
MAX_PERIODS = 10_000
_SECONDS_PER_HOUR = 3600
_Key = tuple[int | None, tuple[str, ...], str]  # the period's start, the value of each dimension, the resource


class UsageQuery(Struct, frozen=True, kw_only=True):
    """From `since_ms` to before `until_ms`. `only` keeps what has these values. `every` makes it a series."""

    pool: str = "default"
    by: tuple[Dimension, ...] = ("user",)
    only: dict[Dimension, str] = {}
    resource: str | None = None
    since_ms: int | None = None
    until_ms: int | None = None
    every: Every | None = None
    most_rows: int | None = None

    def __post_init__(self) -> None:
        if self.since_ms is not None and self.until_ms is not None and self.since_ms >= self.until_ms:
            raise InputError("the period ends before it has begun; give an end that is later than its start")


class UsageRow(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`seconds` are exact, and `hours` rounded to six places. The preempted and the running are parts of the whole.

    A dimension that was asked for is "" for work that has no user, no charged group or no flavor.
    """

    start: str | None = None
    user: str | None = None
    group: str | None = None
    queue: str | None = None
    flavor: str | None = None
    resource: str
    hours: Decimal
    preempted_hours: Decimal
    running_hours: Decimal
    seconds: Decimal
    preempted_seconds: Decimal
    running_seconds: Decimal


class Usage(Struct, frozen=True, kw_only=True):
    """As of the entry `seq`. Attempts that still run are counted up to `until`."""

    pool: str
    seq: int
    since: str | None
    until: str
    items: list[UsageRow]


@dataclass(slots=True)
class _Sum:
    whole: int = 0
    preempted: int = 0
    running: int = 0


class Meter:
    """Give it a pool's lines from the first on, and then ask for the `usage` once."""

    def __init__(self, query: UsageQuery) -> None:
        self.pool = Pool(query.pool)
        self._query = query
        self._sums: defaultdict[_Key, _Sum] = defaultdict(_Sum)
        self._periods: set[int] = set()

    def follow(self, line: bytes) -> None:
        for decision in self.pool.apply(line).decisions:
            if isinstance(decision, Released):
                self._add(decision.user or "", decision.cluster_queue, decision.spans, decision.reason, running=False)

    def usage(self, now_ms: int | None = None) -> Usage:
        """Without `now_ms`, time ends with the last entry."""
        query, state = self._query, self.pool.state
        end_ms = max(state.time_ms, now_ms or state.time_ms)
        for workload in state.by_uid.values():
            if (attempt := workload.attempt) is not None:
                *spans, last = spans_until_now(state, attempt)
                if not attempt.late:  # else its bill has yet to begin
                    last = replace(last, end=format_time(end_ms))
                reason = attempt.eviction.reason if attempt.eviction else None
                self._add(workload.user, attempt.queue.name, (*spans, last), reason, running=True)
        return Usage(
            pool=query.pool,
            seq=state.seq,
            since=None if query.since_ms is None else format_time(query.since_ms),
            until=format_time(end_ms if query.until_ms is None else min(end_ms, query.until_ms)),
            items=[self._row(key) for key in sorted(self._sums)],
        )

    def _add(self, user: str, queue: str, spans: Iterable[Span], reason: str | None, *, running: bool) -> None:
        query = self._query
        for span in spans:
            for flavor, resources in span.resources.items():
                values = {"user": user, "group": span.group or "", "queue": queue, "flavor": flavor}
                if any(values[dimension] != value for dimension, value in query.only.items()):
                    continue
                names = tuple(values[dimension] for dimension in query.by)
                for period_ms, length_ms in self._pieces(span):
                    for resource, quantity in resources.items():
                        if query.resource in (None, resource):
                            held, total = quantity.milli * length_ms, self._sums[period_ms, names, resource]
                            total.whole += held
                            total.preempted += held * (reason == "preempted")
                            total.running += held * running
                    if query.most_rows and len(self._sums) > query.most_rows:
                        cure = "ask for less time, longer steps, one resource, or fewer names to group by"
                        raise InputError(f"that is more than {query.most_rows:,} rows; {cure}")

    def _pieces(self, span: Span) -> Iterable[tuple[int | None, int]]:
        query = self._query
        start_ms, end_ms = parse_time(span.start), parse_time(span.end)
        start_ms = start_ms if query.since_ms is None else max(start_ms, query.since_ms)
        end_ms = end_ms if query.until_ms is None else min(end_ms, query.until_ms)
        if query.every is None:
            if start_ms < end_ms:
                yield None, end_ms - start_ms
            return
        for period_ms, length_ms in pieces(start_ms, end_ms, query.every):
            self._periods.add(period_ms)
            if len(self._periods) > MAX_PERIODS:
                raise InputError(f"that is more than {MAX_PERIODS:,} {query.every}s; ask for less time or longer steps")
            yield period_ms, length_ms

    def _row(self, key: _Key) -> UsageRow:
        (period_ms, names, resource), total = key, self._sums[key]
        named = dict(zip(self._query.by, names, strict=True))
        return UsageRow(
            start=None if period_ms is None else format_time(period_ms),
            user=named.get("user"),
            group=named.get("group"),
            queue=named.get("queue"),
            flavor=named.get("flavor"),
            resource=resource,
            hours=_hours(total.whole),
            preempted_hours=_hours(total.preempted),
            running_hours=_hours(total.running),
            seconds=_from_millionths(total.whole),
            preempted_seconds=_from_millionths(total.preempted),
            running_seconds=_from_millionths(total.running),
        )


async def usage(origin: Origin, query: UsageQuery, now_ms: int | None = None) -> Usage:
    """It reads to the ledger's end, because only an attempt's end tells whether it was preempted.

    Give `now_ms` for a live log, whose own time stands still while nothing happens.
    """
    meter = Meter(query)
    async for lines in read_lines(origin, query.pool):
        for line in lines:
            meter.follow(line.line)
    if not meter.pool.seq:
        raise no_pool(query.pool)
    return meter.usage(now_ms)


def _hours(millionth_seconds: int) -> Decimal:
    return _from_millionths(round(Fraction(millionth_seconds, _SECONDS_PER_HOUR)))


def _from_millionths(millionths: int) -> Decimal:
    """By way of text, as Decimal's arithmetic keeps only 28 digits."""
    whole, rest = divmod(millionths, 10**6)
    return Decimal(f"{whole}.{rest:06}".rstrip("0").rstrip("."))
