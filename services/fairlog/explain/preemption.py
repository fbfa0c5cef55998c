"""Why a workload that lacks room does not take it from others."""

from fairlog.engine.applying.lining_up import PREEMPTION_MEMORY_MS, PREEMPTIONS_BEFORE_CALM
from fairlog.engine.deciding.flavors import Plan
from fairlog.engine.deciding.offers import admission_offer
from fairlog.engine.deciding.search import Search
from fairlog.engine.deciding.shares import share
from fairlog.engine.tree import Queue
from fairlog.explain.results import Reason
from fairlog.explain.situation import Situation
from fairlog.explain.words import MOST_LISTED, counted, listed, moment, titled


def preemption_reason(situation: Situation) -> Reason:
    workload, queue = situation.workload, situation.queue
    if not queue.preempts:
        return _cannot("preemption_off", f"{titled(queue)} allows no preemption")
    if not workload.may_preempt:
        until = moment(workload.preempted_ms[0] + PREEMPTION_MEMORY_MS)
        message = f"it was itself preempted {PREEMPTIONS_BEFORE_CALM} times within an hour, which bars it until {until}"
        return Reason(code="preemption_paused", message=f"it cannot preempt: {message}", until=until)
    if situation.limits:
        return _cannot("preemption_not_tried", "work that is at its owner's limit evicts nobody")
    if admission_offer(situation.state, workload, queue, preempts=True):
        return _cannot("preemption_not_tried", "only the first in line may")
    trial = situation.fresh_trial()
    plan = Plan(trial, workload, queue, situation.siter(trial), True, situation.displaces)
    if not plan.make():
        return _cannot("preemption_would_borrow", "it asks for more than its queue's nominal quota" + _borrow(queue))
    return _too_few_victims(situation, Search(trial, plan.request()))


def _too_few_victims(situation: Situation, search: Search) -> Reason:
    queue, policy = situation.queue, search.policy
    others = [each for each in queue.root.subtree() if each.active and each is not queue]
    borrowers = [each for each in others if search.borrows_short(each)] if policy.reclaim != "Never" else []
    foreign = [attempt for each in borrowers for attempt in search.foreign_candidates(each)]
    candidates = sorted(attempt.workload.key for attempt in (*search.own_candidates(), *foreign))
    if not candidates:
        return _cannot("no_victims", f"{_none_of_its_own(situation)}, and {_none_of_others(situation, borrowers)}")
    message = f"its policy reaches only {counted(len(candidates), 'workload')} ({listed(candidates)})"
    if foreign and situation.state.catalog.settings.fair_sharing:
        shares = [f"{each.name} {float(share(search.trial, each)[1]):.3g}" for each in (queue, *borrowers)]
        message += (
            f", and the evictions that fair sharing allows would not make room (shares with it: {listed(shares)})"
        )
    elif foreign and any(map(search.trial.borrows, search.accounts)):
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


def _none_of_its_own(situation: Situation) -> str:
    if situation.queue.policy.preemption.within_queue == "Never":
        return "within_queue is Never"
    return f"nothing that is in its way in its own queue ranks below its priority of {situation.workload.priority}"


def _none_of_others(situation: Situation, borrowers: list[Queue]) -> str:
    if situation.queue.policy.preemption.reclaim == "Never":
        return "reclaim is Never"
    if not borrowers:
        return "no other active queue borrows what it lacks"
    names = listed(sorted(each.name for each in borrowers))
    return f"nothing that borrows in {names} is running at a priority that it may reclaim from"


def _borrow(queue: Queue) -> str:
    policy = queue.policy.preemption
    most = "" if policy.borrow_max_priority is None else f", up to priority {policy.borrow_max_priority}"
    return f" (preemption.borrow is {policy.borrow}{most if policy.borrow != 'Never' else ''})"


def _cannot(code: str, why: str) -> Reason:
    return Reason(code=code, message=f"it cannot preempt: {why}")
