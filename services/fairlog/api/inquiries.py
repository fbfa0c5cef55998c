"""The routes that show what `fairlog explain`, `history` and `usage` show."""

import time
from typing import Annotated

from msgspec import Meta

from fairlog.api.calls import AtQuery, Call, Route
from fairlog.audit.source import Origin
from fairlog.explain.asking import ask, explain_named
from fairlog.explain.results import Explanation
from fairlog.readmodel.viewed import ViewedPool


class ExplanationQuery(AtQuery, frozen=True, kw_only=True):
    workload: Annotated[str, Meta(description="NAMESPACE/NAME, or a name alone.")]
    timeline: Annotated[bool, Meta(description="Add how long each reason held it. It reads the whole ledger.")] = False
    quick: Annotated[bool, Meta(description="Leave out the estimate and the remedies.")] = False


async def explanation(call: Call, query: ExplanationQuery) -> Explanation:
    """Why a workload waits and what would start it, or where it runs, or who evicted it."""
    backend, pool, at = call.backend, call.pool, query.moment
    if query.timeline:
        origin = Origin(settings=backend.settings)
        return await backend.scans.run(
            lambda: ask(origin, pool, query.workload, at=at, timeline=True, quick=query.quick)
        )

    async def explain(viewed: ViewedPool) -> Explanation:
        now_ms = (at.time_ms or 0) if at else time.time_ns() // 1_000_000
        return explain_named(viewed, query.workload, quick=query.quick, now_ms=now_ms)

    return await (backend.past if at else backend.present).ask(pool, at, explain)


ROUTES = (Route("/v1/pools/{pool}/explanation", explanation, ExplanationQuery, Explanation),)
