"""`explain`, `history` and `usage`, through the API."""

from fairlog.audit.history import History, HistoryQuery
from fairlog.audit.moments import Moment
from fairlog.audit.usage import Usage, UsageQuery
from fairlog.explain.results import Explanation
from fairlog.remote.moments import as_the_ledger_says, written, written_time
from fairlog.remote.session import open_session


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
                since=written_time(query.since_ms),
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
                since=written_time(query.since_ms),
                until=written_time(query.until_ms),
                every=query.every,
                **{str(dimension): value for dimension, value in query.only.items()},
            )
