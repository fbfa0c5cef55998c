"""The routes that show what `fairlog explain`, `history` and `usage` show."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, tzinfo
from typing import Annotated

from msgspec import Meta, Raw

from fairlog.api.calls import AtQuery, Call, Route
from fairlog.api.engines import Engines
from fairlog.audit import history as story
from fairlog.audit import usage as hours
from fairlog.audit.moments import Moment, read_time_ms
from fairlog.audit.periods import Every, read_zone
from fairlog.audit.rates import read_rates
from fairlog.audit.source import no_pool
from fairlog.audit.subjects import SubjectKind
from fairlog.errors import InputError
from fairlog.explain.asking import ask, explain_named
from fairlog.explain.results import Explanation
from fairlog.readmodel.reader import Freshness, NoSuchPoolError, NotFoundError

MOST_USAGE_ROWS = 100_000
Time = Annotated[str, Meta(description="An RFC 3339 time, or a date: in UTC, unless `time_zone` is given.")]
_DIMENSION = f"({'|'.join(hours.DIMENSIONS)}|{hours.TAG}[^,]+)"


class ExplanationQuery(AtQuery, frozen=True, kw_only=True):
    workload: Annotated[str, Meta(description="NAMESPACE/NAME, or a name alone.")]
    timeline: Annotated[bool, Meta(description="Add how long each reason held it.")] = False
    quick: Annotated[bool, Meta(description="Leave out the estimate and the remedies.")] = False
    brief: Annotated[bool, Meta(description="Let the timeline leave out the middle of a long wait.")] = False


class HistoryQuery(AtQuery, frozen=True, kw_only=True):
    kind: Annotated[SubjectKind, Meta(description="`config` is the log of who changed what.")] = "config"
    name: Annotated[str, Meta(description="For a workload, NAMESPACE/NAME.")] | None = None
    changes: Annotated[bool, Meta(description="Only changes of configuration, and what they caused.")] = False
    type: Annotated[str, Meta(description="Only events whose type begins so, such as `limits.`.")] = ""
    actor: Annotated[str, Meta(description="Only this user's events.")] | None = None
    since: Time | None = None
    until: Time | None = None
    limit: Annotated[int, Meta(ge=1, le=story.MAX_LIMIT)] = story.DEFAULT_LIMIT


class UsageQuery(AtQuery, frozen=True, kw_only=True):
    by: Annotated[str, Meta(pattern=rf"^{_DIMENSION}(,{_DIMENSION})*\Z")] = "user"
    since: Time | None = None
    until: Time | None = None
    last_s: Annotated[int, Meta(ge=1, le=10**9, description="Begin so long before the end.")] | None = None
    every: Annotated[Every, Meta(description="A row for each such period.")] | None = None
    time_zone: Annotated[str, Meta(description="That of dates and periods, such as Europe/Berlin.")] | None = None
    rates: Annotated[str, Meta(description='Prices of an hour, such as {"resources": {"gpu": 2.5}}.')] | None = None
    user: str | None = None
    group: str | None = None
    account: str | None = None
    queue: str | None = None
    cohort: str | None = None
    flavor: str | None = None
    resource: str | None = None


async def explanation(call: Call, query: ExplanationQuery) -> Raw:
    """Why a workload waits and what would start it, or where it runs, or who evicted it."""
    if query.quick and not query.timeline:
        return await call.look_up(call.pool, query.moment, _explanation, call.pool, query)
    return await call.scan(call.pool, _timeline if query.timeline else _explanation, call.pool, query)


async def _explanation(engines: Engines, pool: str, query: ExplanationQuery) -> Explanation:
    viewed = await engines.viewed(pool, at := query.moment)
    return explain_named(viewed, query.workload, quick=query.quick, now_ms=(at.time_ms or 0) if at else _now_ms())


async def _timeline(engines: Engines, pool: str, query: ExplanationQuery) -> Explanation:
    with _naming_a_missing(pool):
        return await ask(
            engines.origin, pool, query.workload, at=query.moment, timeline=True, quick=query.quick, brief=query.brief
        )


async def history(call: Call, query: HistoryQuery) -> Raw:
    """The story of a workload, queue, node, user or group, or of the pool's configuration."""
    if (query.name is None) != (query.kind == "config"):
        raise InputError("every kind but config needs a name; give both `kind` and `name`, or neither")
    name = query.name or ""
    wanted = story.HistoryQuery(
        kind=query.kind,
        name=f"default/{name}" if query.kind == "workload" and "/" not in name else name,
        pool=call.pool,
        since_ms=_time_ms(query.since),
        at=query.moment,
        until_ms=_time_ms(query.until),
        changes_only=query.changes,
        type_prefix=query.type,
        actor=query.actor,
        limit=query.limit,
    )
    return await call.scan(call.pool, _history, wanted)


async def _history(engines: Engines, wanted: story.HistoryQuery) -> story.History:
    with _naming_a_missing(wanted.pool):
        return await story.history(engines.origin, wanted)


async def usage(call: Call, query: UsageQuery) -> Raw:
    """Resource-hours, in all or for each period."""
    zone = read_zone(query.time_zone)
    ends_ms = (_time_ms(query.until, zone), await _moment_ms(call, query))
    until_ms = min((end_ms for end_ms in ends_ms if end_ms is not None), default=None)
    since_ms = _time_ms(query.since, zone)
    if query.last_s:
        if query.since:
            raise InputError("`since` and `last_s` both say when the period begins; give one of them")
        until_ms = _now_ms() if until_ms is None else until_ms
        since_ms = max(0, until_ms - 1000 * query.last_s)
    wanted = hours.UsageQuery(
        pool=call.pool,
        by=hours.read_dimensions([query.by]),
        only={name: value for name in hours.FILTERS if (value := getattr(query, name)) is not None},
        resource=query.resource,
        time_zone=query.time_zone,
        rates=None if query.rates is None else read_rates(query.rates, "rates"),
        since_ms=since_ms,
        until_ms=until_ms,
        every=query.every,
        most_rows=MOST_USAGE_ROWS,
    )
    return await call.scan(call.pool, _usage, wanted)


async def _usage(engines: Engines, wanted: hours.UsageQuery) -> hours.Usage:
    with _naming_a_missing(wanted.pool):
        return await hours.usage(engines.origin, wanted, _now_ms())


@contextmanager
def _naming_a_missing(pool: str) -> Iterator[None]:
    """A pool that is not in the ledger gets the answer that other routes give."""
    try:
        yield
    except NotFoundError as error:
        if error.args == no_pool(pool).args:
            raise NoSuchPoolError(pool, Freshness()) from None
        raise


async def _moment_ms(call: Call, query: AtQuery) -> int | None:
    if (at := query.moment) is None:
        return None
    return int(bytes(await call.look_up(call.pool, at, _time_at, call.pool, at))) if at.time_ms is None else at.time_ms


async def _time_at(engines: Engines, pool: str, at: Moment) -> int:
    return (await engines.viewed(pool, at)).pool.time_ms


def _time_ms(text: str | None, zone: tzinfo = UTC) -> int | None:
    return None if text is None else read_time_ms(text, zone)


def _now_ms() -> int:
    return time.time_ns() // 1_000_000


ROUTES = (
    Route("/v1/pools/{pool}/explanation", explanation, ExplanationQuery, Explanation),
    Route("/v1/pools/{pool}/history", history, HistoryQuery, story.History),
    Route("/v1/pools/{pool}/usage", usage, UsageQuery, hours.Usage),
)
