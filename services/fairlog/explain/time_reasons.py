"""Budgets, bounds and dependencies that hold a workload, in words and numbers."""

from collections.abc import Iterator

from fairlog.engine.queries import HOUR_MS, Blocked, Diagnosis, State, Workload
from fairlog.explain.results import Reason
from fairlog.explain.shortages import owner_words
from fairlog.explain.words import MOST_LISTED, listed, moment, quantity


def affordable_runtime_s(workload: Workload, blockers: list[Blocked]) -> int:
    """The longest time limit that all these budgets could pay for now."""
    return min(each.free // workload.shape.total[each.resource] // 1000 for each in blockers)


def budget_reasons(diagnosis: Diagnosis) -> Iterator[Reason]:
    for blocked in sorted(diagnosis.budgets, key=lambda each: not _is_for_good(diagnosis, each)):
        yield _budget_reason(diagnosis, blocked)


def _is_for_good(diagnosis: Diagnosis, blocked: Blocked) -> bool:
    """What is committed may come back, and what is spent comes back with the next period."""
    budget = blocked.budget
    assert budget is not None
    spent = 0 if budget.spec.period else budget.spent(blocked.resource, diagnosis.state.time_ms)
    return blocked.needed > blocked.limit - spent


def _budget_reason(diagnosis: Diagnosis, blocked: Blocked) -> Reason:
    budget, resource, workload = blocked.budget, blocked.resource, diagnosis.workload
    assert budget is not None
    now_ms, permanent = diagnosis.state.time_ms, _is_for_good(diagnosis, blocked)
    need, left = quantity(resource, -(-blocked.needed // HOUR_MS)), quantity(resource, blocked.free // HOUR_MS)
    spent, committed = (
        quantity(resource, each(resource, now_ms) // HOUR_MS) for each in (budget.spent, budget.committed)
    )
    message = (
        f"budget {budget.name} has {left} of {budget.spec.hours[resource]} {resource} hours left "
        f"({spent} spent, {committed} committed)"
    )
    if workload.max_runtime_s is not None:
        message += f", and its max_runtime_s of {workload.max_runtime_s} needs {need}"
    if (runtime_s := affordable_runtime_s(workload, diagnosis.budgets)) > 0:
        message += f"; a max_runtime_s of {runtime_s} would fit now"
    until = None if permanent or budget.period_end_ms is None else moment(budget.period_end_ms)
    message += f"; the next {budget.spec.period} begins at {until}" if until else ""
    return Reason(
        code="budget",
        message=message,
        permanent=permanent,
        budget=budget.name,
        resource=resource,
        need=need,
        free=left,
        limit=budget.spec.hours[resource],
        until=until,
    )


def bound_reason(blocked: Blocked, cluster_queue: str) -> Reason:
    field = "priority" if blocked.reason == "priority_too_high" else "max_runtime_s"
    whose = "" if blocked.owner is None else f" for {owner_words(blocked.owner)}"
    message = (
        f"its {field} of {blocked.needed} is above {blocked.limit}, the most{whose} in ClusterQueue {cluster_queue}"
    )
    return Reason(code=blocked.reason, message=message, permanent=True, queue_kind="cluster_queue", queue=cluster_queue)


def dependency_reason(state: State, workload: Workload) -> Reason:
    after = {state.by_uid[uid].key: must_succeed for uid, must_succeed in (workload.after or {}).items()}
    waits = [f"{key} has {'succeeded' if must_succeed else 'ended'}" for key, must_succeed in after.items()]
    return Reason(
        code="awaiting_dependency",
        message=f"it is out of line until {listed(waits)}",
        count=len(after),
        workloads=tuple(after)[:MOST_LISTED],
    )
