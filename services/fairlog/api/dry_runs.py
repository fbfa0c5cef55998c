"""POST /v1/dry-run."""

import asyncio
import dataclasses
import time
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from fairlog.api.bodies import read_events
from fairlog.api.calls import Call, Query, Route
from fairlog.api.drafts import Draft, draft_of, require_valid
from fairlog.api.engines import Engines
from fairlog.api.permits import Permits
from fairlog.api.rights import Rights
from fairlog.engine.pool import Pool
from fairlog.errors import InputError
from fairlog.explain.dry_run import dry_run as decide_on_a_copy
from fairlog.explain.results import DryRun
from fairlog.readmodel.reader import NoSuchPoolError
from fairlog.remote.wire import MAX_EVENTS
from fairlog_schemas.codec import decoder, encode
from fairlog_schemas.decisions import Admitted, AnyDecision
from fairlog_schemas.events import NO_PAYLOAD
from fairlog_schemas.records import read_record


class DryRunQuery(Query, frozen=True, kw_only=True):
    required: Annotated[int, Meta(ge=0, le=MAX_EVENTS, description="Stop if one of so many first is rejected.")] = 0


async def dry_run(call: Call, query: DryRunQuery) -> DryRun:
    """What events for one pool would admit and evict, if the caller sent them now. Nothing is sent."""
    drafts = await _permitted_drafts(call)
    pool = drafts[0].pool
    events = [encode(draft.fields) for draft in drafts]
    tried = decoder(DryRun).decode(await call.scan(pool, _tried, pool, events, query.required))
    rights = call.rights(pool)
    verdicts = [
        replace(verdict, decisions=tuple([await _shown(rights, decision) for decision in verdict.decisions]))
        for verdict in tried.verdicts
    ]
    return replace(tried, verdicts=tuple(verdicts))


async def _tried(engines: Engines, pool: str, events: list[bytes], required: int) -> DryRun:
    try:
        engine = (await engines.viewed(pool)).pool
    except NoSuchPoolError:
        engine = Pool(pool)
    return decide_on_a_copy(engine, map(read_record, events), now_ms=time.time_ns() // 1_000_000, required=required)


async def _permitted_drafts(call: Call) -> list[Draft]:
    body = await read_events(call.request)
    events = body if isinstance(body, list) else [body]
    drafts = await asyncio.to_thread(lambda: [draft_of(json, call.caller, None) for json in events])
    if len({draft.pool for draft in drafts}) != 1:
        raise InputError("a dry run is of one pool; send at least one event, and give them all the same `pool`")
    # Checked as one batch, since an event may be about a workload that an earlier one would submit.
    parts = [part for draft in drafts for part in draft.parts]
    await Permits(call, drafts).require(dataclasses.replace(drafts[0], parts=parts, is_batch=len(parts) > 1))
    await asyncio.to_thread(lambda: [*map(require_valid, drafts)])
    return drafts


async def _shown(rights: Rights, decision: AnyDecision) -> AnyDecision:
    if isinstance(decision, Admitted) and not await rights.may_see(None, decision.executor, decision.cluster_queue):
        return replace(decision, payload=NO_PAYLOAD)
    return decision


ROUTES = (Route("/v1/dry-run", dry_run, DryRunQuery, DryRun, method="POST", serves_checks=True),)
