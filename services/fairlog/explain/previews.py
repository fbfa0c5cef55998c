"""Dry runs against the live log or against files."""

import time
from collections.abc import Collection, Sequence
from contextlib import suppress

from fairlog.audit.source import Origin, view_at, views_at
from fairlog.configuration.applying import make_plans
from fairlog.configuration.current import read_current
from fairlog.configuration.plan import Plan, make_plan, workloads_named
from fairlog.engine.pool import Pool
from fairlog.explain.dry_run import dry_run
from fairlog.explain.results import DryRun
from fairlog.formats.statements import Statement
from fairlog.readmodel.memory import MemoryReader
from fairlog.readmodel.reader import NotFoundError
from fairlog_schemas.records import Record


def present_ms(origin: Origin) -> int:
    """A pool's time stands still between events. Files have no present but their last entry."""
    return 0 if origin.files else time.time_ns() // 1_000_000


async def preview(origin: Origin, records: Sequence[Record]) -> DryRun:
    """The records are all for one pool."""
    (pool,) = (await _pools(origin, [records[0].pool])).values()
    return dry_run(pool, records, now_ms=present_ms(origin))


async def preview_plans(
    origin: Origin, statements: dict[str, list[Statement]], *, prune: bool
) -> list[tuple[Plan, DryRun]]:
    """What `apply` would send to each pool, and what that would do."""
    plans = [] if origin.files else await make_plans(origin.live, statements, prune=prune)
    pools = await _pools(origin, statements.keys())
    for name, said in statements.items() if origin.files else ():
        configuration, live = await read_current(MemoryReader([pools[name]]), name, workloads_named(said))
        plans.append(make_plan(said, configuration, live, prune=prune))
    return [(plan, _tried(pools[plan.pool], plan, present_ms(origin))) for plan in plans]


def _tried(pool: Pool, plan: Plan, now_ms: int) -> DryRun:
    return dry_run(pool, [step.record for step in plan.steps], now_ms=now_ms, required=len(plan.configuration))


async def _pools(origin: Origin, names: Collection[str]) -> dict[str, Pool]:
    """One that has had no event is empty, as the first event would find it."""
    found: dict[str, Pool] = {}
    if origin.files and len(names) > 1:  # standard input can be read only once
        found = {viewed.pool.name: viewed.pool for viewed in await views_at(origin)}
    else:
        for name in names:
            with suppress(NotFoundError):
                found[name] = (await view_at(origin, name)).pool
    for name in names:
        if origin.files and name not in found:
            origin.warn(f"the files after --from have nothing of pool {name}, so it is taken to be empty")
    return {name: found.get(name) or Pool(name) for name in names}
