"""Budgets of resource-hours. Work starts only if its whole time limit is paid for, or without one while any is left."""

from fairlog.engine.model.budgets import Budget, scopes_of
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Attempt, Workload
from fairlog.engine.rules.blocked import BUDGET, BUDGET_EASED, Blocked


def covering(state: State, workload: Workload, queue: Queue, group: str | None) -> list[Budget]:
    """`group` is the one that limits would charge."""
    return state.budgets.covering(scopes_of(queue.levels, workload.user, workload.account_with(group)))


def check(state: State, workload: Workload, queue: Queue, group: str | None) -> list[Blocked]:
    """Each resource of each budget that is too short. A preemptor has committed its own share already."""
    blockers: list[Blocked] = []
    limit_ms = (workload.max_runtime_s or 0) * 1000
    for budget in covering(state, workload, queue, group):
        for resource, balance in budget.balances.items():
            request = workload.shape.total.get(resource, 0)
            if not request:
                continue
            needed, left = request * limit_ms or 1, budget.left(resource, state.time_ms)
            if workload.claim is not None and workload.claim in budget.draws:
                left += request * limit_ms
            if needed > left:
                blocked = Blocked(BUDGET, (BUDGET_EASED, budget.name)).short_of(resource, needed, left)
                blocked.budget, blocked.limit = budget, balance.limit
                blockers.append(blocked)
    return blockers


def to_drain(state: State) -> list[Attempt]:
    """At a tick: the work without a time limit that uses what a `Drain` budget has run out of."""
    found: list[Attempt] = []
    for budget in state.budgets.by_name.values():
        for resource, balance in budget.balances.items():
            if balance.drainable and budget.spec.when_spent == "Drain" and budget.left(resource, state.time_ms) <= 0:
                drawing = [claim for claim, draw in budget.draws.items() if draw.is_drainable]
                found += [claim for claim in drawing if isinstance(claim, Attempt) and resource in claim.shape.total]
    return found
