"""Following all of a pool: its configuration and its workloads, waiting ones too."""

from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing

from msgspec import Struct

from fairlog.client.attempts import Attempt
from fairlog.client.following import Moves, described
from fairlog.engine import queries
from fairlog.engine.pool import RULES, Pool
from fairlog_schemas.decisions import Ended
from fairlog_schemas.events import ConfigEvent
from fairlog_schemas.parts import PodSet


class Workload(Struct, frozen=True, kw_only=True):
    """It waits if it has no `attempt` and has not `ended`. `payload` is JSON, or empty."""

    namespace: str
    name: str
    uid: int
    executor: str | None
    payload: bytes
    queue: str | None
    active: bool
    pod_sets: tuple[PodSet, ...]
    attempt: Attempt | None
    ended: Ended | None
    priority: int = 0
    suspended_by: str | None = None  # the actor, if that was not its own user


class Change(Struct, frozen=True, kw_only=True):
    """What entries up to `seq` have touched. The first holds all the configuration and every live workload.

    `why_waiting("namespace/name")` gives the code and message of the first check that keeps a workload out, as of the
    latest entry that has been read, or None if it does not wait. `engine` is that copy of the pool. It is not public.
    """

    log: str
    seq: int
    configuration: tuple[ConfigEvent, ...]
    workloads: tuple[Workload, ...]
    why_waiting: Callable[[str], tuple[str, str] | None]
    rules: int = RULES
    engine: Pool | None = None


async def watch_pool(moves: Moves) -> AsyncGenerator[Change, None]:
    async with aclosing(moves):
        first = await anext(moves)
        pool, log = first.pool, await first.log_id()
        yield _change(pool, log, pool.state.catalog.events(everything=True), pool.state.by_uid.values(), {})
        async for move in moves:
            log = log or await move.log_id()  # the API tells it only with an entry
            yield _change(pool, log, move.configuration, move.touched, {each.uid: each for each in move.endings})


def _change(
    pool: Pool,
    log: str,
    configuration: Iterable[ConfigEvent],
    touched: Iterable[queries.Workload],
    endings: dict[int, Ended],
) -> Change:
    return Change(
        log=log,
        seq=pool.seq,
        configuration=tuple(configuration),
        workloads=tuple(_seen(pool, each, endings.get(each.uid)) for each in sorted(touched, key=lambda one: one.uid)),
        why_waiting=lambda name: _why_waiting(pool, name),
        rules=pool.state.rules.version,
        engine=pool,
    )


def _seen(pool: Pool, workload: queries.Workload, ended: Ended | None) -> Workload:
    return Workload(
        namespace=workload.namespace,
        name=workload.name,
        uid=workload.uid,
        executor=workload.executor,
        payload=bytes(workload.payload),
        queue=workload.queue or None,
        active=workload.active,
        pod_sets=workload.shape.specs,
        attempt=None if workload.attempt is None else described(pool, workload.attempt),
        ended=ended,
        priority=workload.priority,
        suspended_by=workload.suspended_by,
    )


def _why_waiting(pool: Pool, name: str) -> tuple[str, str] | None:
    from fairlog.explain.reasons import first_reason  # few callers ask, and all would pay for the import

    workload = pool.state.workloads.get(name)
    if workload is None or workload.attempt is not None:
        return None
    reason = first_reason(pool.state, workload)
    return reason.code, reason.message
