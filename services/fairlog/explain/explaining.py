"""The explanation of one live workload, from the pool's state alone."""

from msgspec.structs import replace

from fairlog.engine.pool import Pool
from fairlog.engine.queries import Attempt, Phase, Queue, State, Workload, is_at_a_limit, usage_order
from fairlog.explain.forecast import estimate_start_ms
from fairlog.explain.reasons import reasons_for
from fairlog.explain.rehearsal import Rehearsal
from fairlog.explain.remedies import remedies_for
from fairlog.explain.results import Eviction, Explanation, Reason
from fairlog.explain.words import how_evicted, moment, quantity, whereabouts
from fairlog_schemas.decisions import Evicted


def explain(pool: Pool, workload: Workload, *, quick: bool = False, now_ms: int = 0) -> Explanation:
    """`quick` leaves out the remedies and the estimate, which take copies of the pool.

    A live pool's time stands still between events, so give `now_ms` for it.
    """
    attempt, route = workload.attempt, workload.route
    known = Explanation(
        pool=pool.name,
        seq=pool.seq,
        time=moment(pool.time_ms),
        workload=workload.key,
        uid=workload.uid,
        state=state_of(workload),
        summary="",
        cluster_queue=attempt.queue.name if attempt else route.target if route else None,
        submitted=moment(workload.submitted_ms),
        requests={name: quantity(name, amount) for name, amount in workload.shape.total.items()},
        evictions=(eviction_of(*workload.last_eviction),) if workload.last_eviction else (),
    )
    if attempt is not None:
        return replace(known, summary=f"{workload.key} {doing(attempt)}", assignments=attempt.assignments)
    reasons, queue = reasons_for(pool.state, workload), workload.queued_in
    known = replace(
        known,
        summary=waiting_summary(workload.key, reasons),
        place=queue and _place(pool.state, workload, queue),
        outlook="never" if any(reason.permanent for reason in reasons) else "not_yet",
        reasons=reasons,
    )
    if quick:
        return known
    rehearsal = Rehearsal(pool, workload, max(now_ms, pool.time_ms))
    if known.outlook == "not_yet":
        start_ms = estimate_start_ms(rehearsal.copy(), workload.uid, rehearsal.now_ms)
        known = replace(known, estimated_start=None if start_ms is None else moment(start_ms))
    return replace(known, remedies=remedies_for(rehearsal, reasons))


def _place(state: State, workload: Workload, queue: Queue) -> int | None:
    """Work that a limit or a budget holds is out of line."""
    if is_at_a_limit(state, workload, queue):
        return None
    own = usage_order.place_of(state, workload, queue)
    ahead = (other for other in state.waiting_in(queue) if usage_order.place_of(state, other, queue) < own)
    return 1 + sum(not is_at_a_limit(state, other, queue) for other in ahead)


def state_of(workload: Workload) -> str:
    return "suspended" if workload.phase is Phase.WAITING and not workload.active else workload.phase.value


def waiting_summary(key: str, reasons: tuple[Reason, ...]) -> str:
    if lasting := next((reason for reason in reasons if reason.permanent), None):
        return f"{key} will never start as things are: {lasting.message}"
    return f"{key} is waiting: {reasons[0].message}"


def doing(attempt: Attempt) -> str:
    """What follows the name of an admitted workload."""
    where = whereabouts(attempt.queue.name, attempt.assignments)
    if attempt.eviction is not None:
        stop = f"it holds its room until it has stopped, or until {moment(attempt.grace_end_ms)}"
        return f"was {how_evicted(attempt.eviction)}; {stop}"
    if attempt.started_ms is None:
        executor = f"executor {attempt.workload.executor}" if attempt.workload.executor else "an executor"
        return f"was admitted to {where} at {moment(attempt.admitted_ms)}, and waits for {executor} to start it"
    return f"has been running in {where} since {moment(attempt.started_ms)}"


def eviction_of(time_ms: int, decision: Evicted) -> Eviction:
    return Eviction(
        message=f"attempt {decision.attempt} was {how_evicted(decision)}",
        time=moment(time_ms),
        attempt=decision.attempt,
        reason=decision.reason,
        by=decision.by,
        rule=decision.rule,
    )
