"""Who is ahead in a StrictFIFO or Backfill line, and why that holds a workload back."""

from operator import attrgetter

from fairlog.engine.deciding.backfill import shadow_of
from fairlog.engine.deciding.offers import admission_offer
from fairlog.engine.workloads import HELD, Workload
from fairlog.explain.results import Reason
from fairlog.explain.situation import Situation
from fairlog.explain.words import MOST_LISTED, counted, listed, moment, titled

_MOST_SHAPES_TRIED = 200


def order_reason(situation: Situation) -> Reason | None:
    strategy = situation.queue.policy.strategy
    if strategy == "BestEffortFIFO":
        return None
    return _strict(situation) if strategy == "StrictFIFO" else _backfill(situation)


def _strict(situation: Situation) -> Reason | None:
    ahead = [other for other in situation.ahead() if _is_preempting(other) or not situation.is_at_a_limit(other)]
    if not ahead:
        return None
    ahead.sort(key=attrgetter("rank"))
    unalike = {(other.shape.key, other.avoid_nodes): other for other in reversed(ahead)}.values()
    tried = sorted(unalike, key=attrgetter("rank"))[:_MOST_SHAPES_TRIED]
    stuck = next((other for other in tried if not other.claim and not situation.fits_an_empty_pool(other)), None)
    message = (
        f"{titled(situation.queue)} is StrictFIFO, and it is behind {counted(len(ahead), 'workload')}: "
        f"{listed([other.key for other in ahead])}"
    )
    message += f"; {stuck.key} can never fit, and blocks the line" if stuck else ""
    if stuck:
        return _behind(situation, "line_blocked", message, [stuck], permanent=True)
    return _behind(situation, "behind_in_line", message, ahead)


def _backfill(situation: Situation) -> Reason | None:
    state, workload = situation.state, situation.workload
    ahead = sorted(situation.ahead(), key=attrgetter("rank"))
    in_line = (other for other in ahead if not _is_preempting(other) and not situation.is_at_a_limit(other))
    first = next(filter(situation.could_ever_fit, in_line), None)
    if first is None:
        return None
    ahead = ahead[ahead.index(first) :]
    lead = f"{first.key} is first in the Backfill line of {titled(situation.queue)}"
    shadow = shadow_of(state, situation.line, first)
    if shadow is None:
        message = f"{lead}, and nothing may pass it, because it waits for work that has no max_runtime_s"
        return _behind(situation, "no_backfill_window", message, ahead)
    if shadow.trial is None or shadow.is_gone_by_then(state, workload) or not situation.has_room:
        return None
    if admission_offer(state, workload, situation.queue, preempts=False, also=shadow.trial):
        return None
    runtime = "no max_runtime_s" if workload.max_runtime_s is None else f"max_runtime_s {workload.max_runtime_s}"
    if (window_s := (shadow.start_ms - state.time_ms) // 1000) <= 0:
        message = f"{lead}, and this workload would take quota that it needs"
        return _behind(situation, "would_delay_first", message, ahead)
    message = (
        f"{lead} and can start at {moment(shadow.start_ms)}; only work that ends within {window_s} s may use its room, "
        f"and this has {runtime}"
    )
    return _behind(situation, "would_delay_first", message, ahead, until=moment(shadow.start_ms))


def _is_preempting(workload: Workload) -> bool:
    return workload.claim is not None and workload.claim.kind == HELD


def _behind(
    situation: Situation,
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
        queue=situation.queue.name,
        until=until,
        count=len(ahead),
        workloads=tuple(other.key for other in ahead[:MOST_LISTED]),
    )
