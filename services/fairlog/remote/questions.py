"""`explain`, `history` and `usage`, through the API."""

from collections.abc import Iterator
from contextlib import contextmanager

from fairlog.audit.history import History, HistoryQuery
from fairlog.audit.moments import Moment
from fairlog.audit.source import no_pool
from fairlog.audit.usage import Usage, UsageQuery
from fairlog.explain.results import Explanation
from fairlog.readmodel.reader import NoSuchPoolError
from fairlog.remote.session import open_session
from fairlog_schemas.times import format_time


async def explanation(pool: str, workload: str, *, at: Moment | None, timeline: bool, quick: bool) -> Explanation:
    async with open_session() as session:
        with as_the_ledger_says(pool):
            return await session.get(
                Explanation, "explanation", pool, workload=workload, at=written(at), timeline=timeline, quick=quick
            )


async def history(query: HistoryQuery) -> History:
    async with open_session() as session:
        with as_the_ledger_says(query.pool):
            return await session.get(
                History,
                "history",
                query.pool,
                kind=query.kind,
                name=None if query.kind == "config" else query.name,
                since=_time(query.since_ms),
                at=written(query.at),
                changes=query.changes_only,
                limit=query.limit,
            )


async def usage(query: UsageQuery) -> Usage:
    async with open_session() as session:
        with as_the_ledger_says(query.pool):
            return await session.get(
                Usage,
                "usage",
                query.pool,
                by=",".join(query.by),
                resource=query.resource,
                since=_time(query.since_ms),
                until=_time(query.until_ms),
                every=query.every,
                **{str(dimension): value for dimension, value in query.only.items()},
            )


@contextmanager
def as_the_ledger_says(pool: str) -> Iterator[None]:
    """Commands that read the ledger have their own words for a pool that is not there."""
    try:
        yield
    except NoSuchPoolError:
        raise no_pool(pool) from None


def written(at: Moment | None) -> str | None:
    return None if at is None else _time(at.time_ms) or str(at.seq)


def _time(time_ms: int | None) -> str | None:
    return None if time_ms is None else format_time(time_ms)
