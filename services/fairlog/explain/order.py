"""Who is ahead in a StrictFIFO or Backfill line, and why that holds a workload back."""

from fairlog.engine.queries import Backfill, Diagnosis, Workload, could_ever_start, is_bound_by_a_limit
from fairlog.explain.results import Reason
from fairlog.explain.words import MOST_LISTED, counted, listed, moment, titled

_MOST_SHAPES_TRIED = 200


def order_reason(diagnosis: Diagnosis) -> Reason | None:
    strategy = diagnosis.queue.policy.strategy
    if strategy == "BestEffortFIFO":
        return None
    return _strict(diagnosis) if strategy == "StrictFIFO" else _backfill(diagnosis)


def _strict(diagnosis: Diagnosis) -> Reason | None:
    state, queue, ahead = diagnosis.state, diagnosis.queue, diagnosis.ahead
    if not ahead:
        return None
    unalike = {(other.shape.key, other.avoid_nodes, other.user, other.groups): other for other in reversed(ahead)}
    tried = sorted(unalike.values(), key=lambda other: other.rank)[:_MOST_SHAPES_TRIED]
    stuck = [other for other in tried if not other.claim and not could_ever_start(state, other, queue)]
    # One whose owner reaches a limit leaves the line, and lets the others pass.
    lasting = [other for other in stuck if not is_bound_by_a_limit(state, other, queue)]
    message = (
        f"{titled(diagnosis.queue)} is StrictFIFO, and it is behind {counted(len(ahead), 'workload')}: "
        f"{listed([other.key for other in ahead])}"
    )
    if not stuck:
        return _behind(diagnosis, "behind_in_line", message, ahead)
    blocker = (lasting or stuck)[0]
    message += f"; {blocker.key} can never fit, and blocks the line{'' if lasting else ' unless it reaches a limit'}"
    return _behind(diagnosis, "line_blocked", message, [blocker], permanent=bool(lasting))


def may_not_pass(diagnosis: Diagnosis, backfill: Backfill) -> bool:
    """Whether it is the first in line that keeps it out, and no shortage."""
    return backfill.promise().is_closed or (
        diagnosis.has_room and isinstance(backfill.nominate(diagnosis.workload), list)
    )


def _backfill(diagnosis: Diagnosis) -> Reason | None:
    backfill, workload = diagnosis.backfill(diagnosis.better), diagnosis.workload
    if backfill is None or not may_not_pass(diagnosis, backfill):
        return None
    ahead, promise = diagnosis.ahead[diagnosis.ahead.index(backfill.first) :], backfill.promise()
    lead = f"{backfill.first.key} is first in the Backfill line of {titled(diagnosis.queue)}"
    if promise.start_ms is None:
        what = "nothing may pass it" if promise.is_closed else "nothing that takes what it could use may pass it"
        message = f"{lead}, and {what}, because it waits for work that has no max_runtime_s"
        return _behind(diagnosis, "no_backfill_window", message, ahead)
    if (window_s := promise.window_s(diagnosis.state)) <= 0:
        return _behind(
            diagnosis, "would_delay_first", f"{lead}, and this workload would take quota that it needs", ahead
        )
    runtime = "no max_runtime_s" if workload.max_runtime_s is None else f"max_runtime_s {workload.max_runtime_s}"
    message = (
        f"{lead} and can start at {moment(promise.start_ms)}; only work that ends within {window_s} s may use its "
        f"room, and this has {runtime}"
    )
    return _behind(diagnosis, "would_delay_first", message, ahead, until=moment(promise.start_ms))


def _behind(
    diagnosis: Diagnosis,
    code: str,
    message: str,
    ahead: list[Workload],
    *,
    permanent: bool = False,
    until: str | None = None,
) -> Reason:
    return Reason(
        code=code,
        message=message,
        permanent=permanent,
        queue_kind="cluster_queue",
        queue=diagnosis.queue.name,
        until=until,
        count=len(ahead),
        workloads=tuple(other.key for other in ahead[:MOST_LISTED]),
    )
