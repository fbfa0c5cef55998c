"""Why a workload that lacks room does not take it from others."""

from fairlog.engine.queries import (
    PREEMPTIONS_BEFORE_COOLDOWN,
    Attempt,
    Diagnosis,
    Queue,
    VictimSearch,
    is_large,
    share,
    turns,
)
from fairlog.explain.results import Reason
from fairlog.explain.words import MOST_LISTED, counted, listed, moment, titled


def preemption_reason(diagnosis: Diagnosis, *, is_behind: bool) -> Reason:
    workload, queue = diagnosis.workload, diagnosis.queue
    if not queue.preempts:
        return _cannot("preemption_off", f"{titled(queue)} allows no preemption")
    if workload.cooldown_end_ms is not None:
        until = moment(workload.cooldown_end_ms)
        message = f"it was itself preempted {PREEMPTIONS_BEFORE_COOLDOWN} times within an hour"
        message += f", which bars it until {until}"
        return Reason(code="preemption_paused", message=f"it cannot preempt: {message}", until=until)
    if diagnosis.limits:
        return _cannot("preemption_not_tried", "work that is at its owner's limit evicts nobody")
    if diagnosis.budgets:
        return _cannot("preemption_not_tried", "work that a budget holds evicts nobody")
    if diagnosis.could_preempt():
        if is_behind or not is_large(diagnosis.state):
            return _cannot("preemption_not_tried", "only the first in line may")
        return _awaiting_a_turn(diagnosis)
    search = diagnosis.victim_search()
    if search is None:
        return _cannot("preemption_would_borrow", "it asks for more than its queue's nominal quota" + _borrow(queue))
    return _protected(diagnosis, search) or _too_few_victims(diagnosis, search)


def _protected(diagnosis: Diagnosis, search: VictimSearch) -> Reason | None:
    search.heeds_protection = False
    reached = [claim for each in (diagnosis.queue, *search.borrowers()) for claim in search.candidates(each)]
    search.heeds_protection = True
    young = [claim for claim in reached if isinstance(claim, Attempt) and diagnosis.state.is_protected(claim)]
    if not young:
        return None
    young.sort(key=lambda attempt: (attempt.protected_until_ms, attempt.order))
    names, until = [attempt.workload.key for attempt in young], moment(young[0].protected_until_ms)
    return Reason(
        code="victims_protected",
        message=f"it cannot preempt: min_runtime_s protects {listed(names)}, the first until {until}",
        until=until,
        count=len(names),
        workloads=tuple(names[:MOST_LISTED]),
    )


def _awaiting_a_turn(diagnosis: Diagnosis) -> Reason:
    state, queue = diagnosis.state, diagnosis.queue
    message = "it could preempt, but in a pool this large preemptors take turns"
    is_owed = turns.is_owed_quota(queue) and turns.is_within_nominal(state, diagnosis.workload, queue)
    if is_owed or not diagnosis.ahead:
        ticks = turns.ticks_until_its_turn(state, queue, is_within_nominal=is_owed)
        message += f", and its next is {counted(ticks, 'tick')} away at most"
    else:
        message += ", and a turn covers only the front of the line and work within the queue's unused nominal quota"
    return Reason(code="awaiting_turn", message=message, queue_kind="cluster_queue", queue=queue.name)


def _too_few_victims(diagnosis: Diagnosis, search: VictimSearch) -> Reason:
    state, queue, borrowers = diagnosis.state, diagnosis.queue, search.borrowers()
    foreign = [claim for each in borrowers for claim in search.candidates(each)]
    candidates = sorted(claim.workload.key for claim in (*search.candidates(queue), *foreign))
    if not candidates:
        return _cannot("no_victims", f"{_none_of_its_own(diagnosis)}, and {_none_of_others(diagnosis, borrowers)}")
    message = f"its policy reaches only {counted(len(candidates), 'workload')} ({listed(candidates)})"
    if foreign and state.catalog.fair_sharing:
        shares = [f"{each.name} {_share(diagnosis, each, search)}" for each in (queue, *borrowers)]
        message += (
            f", and the evictions that fair sharing allows would not make room (shares with it: {listed(shares)})"
        )
    elif foreign and any(map(search.overlay.borrows, search.accounts)):
        message += ", and those that may be evicted would not make room, as its queue would borrow" + _borrow(queue)
    elif foreign:
        message += ", and evicting them, as far as their queues borrow, would not make room"
    else:
        message += ", and evicting them would not make room"
    return Reason(
        code="too_few_victims",
        message=f"it cannot preempt: {message}",
        count=len(candidates),
        workloads=tuple(candidates[:MOST_LISTED]),
    )


def _share(diagnosis: Diagnosis, queue: Queue, search: VictimSearch) -> str:
    ratio = share(diagnosis.state, queue, search)
    return "inf" if ratio is None else f"{float(ratio):.3g}"


def _none_of_its_own(diagnosis: Diagnosis) -> str:
    if diagnosis.queue.policy.preemption.within_queue == "Never":
        return "within_queue is Never"
    return f"nothing that is in its way in its own queue ranks below its priority of {diagnosis.workload.priority}"


def _none_of_others(diagnosis: Diagnosis, borrowers: list[Queue]) -> str:
    if diagnosis.queue.policy.preemption.reclaim == "Never":
        return "reclaim is Never"
    if not borrowers:
        return "no other active queue borrows what it lacks"
    if (fence := diagnosis.queue.fence) is not None and not any(fence in each.path for each in borrowers):
        return f"those that borrow what it lacks are outside the preemption_fence of {titled(fence)}"
    names = listed(sorted(each.name for each in borrowers))
    return f"nothing that borrows in {names} is running at a priority that it may reclaim from"


def _borrow(queue: Queue) -> str:
    policy = queue.policy.preemption
    most = "" if policy.borrow_max_priority is None else f", up to priority {policy.borrow_max_priority}"
    return f" (preemption.borrow is {policy.borrow}{most if policy.borrow != 'Never' else ''})"


def _cannot(code: str, why: str) -> Reason:
    return Reason(code=code, message=f"it cannot preempt: {why}")
