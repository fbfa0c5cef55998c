"""Keeps each budget in step with its settings, its claims and its period."""

from fairlog.engine.model.budgets import HOUR_MS, Budget, scopes_named, scopes_of_claim
from fairlog.engine.model.state import State
from fairlog.engine.model.workloads import RESERVED, Attempt, Claim
from fairlog_schemas.events import BudgetSet


def draw(state: State, claim: Claim, sign: int) -> None:
    for budget in state.budgets.paying_for(claim):
        if sign > 0:
            budget.add(claim)
        else:
            budget.remove(claim)
        _note(state, budget, is_eased=sign < 0)


def settle(state: State, attempt: Attempt) -> None:
    for budget in state.budgets.paying_for(attempt):
        budget.settle(attempt, state.time_ms)


def sync_budget(state: State, name: str) -> None:
    budgets, spec = state.budgets, state.catalog.budgets.get(name)
    had_any, budget = bool(budgets.by_name), budgets.by_name.pop(name, None)
    if budget is not None:
        budgets.by_scope[budget.scope].remove(budget)
        if not budgets.by_scope[budget.scope]:
            del budgets.by_scope[budget.scope]
    if spec is not None:
        budget = budgets.by_name[name] = budget or Budget(spec, state.time_ms)
        _configure(budget, spec, state.time_ms)
        budgets.by_scope[budget.scope] = sorted([*budgets.by_scope.get(budget.scope, []), budget], key=_name)
        claims = [claim for each in state.claims.values() for claim in each.own if claim.kind != RESERVED]
        budget.recount([claim for claim in claims if budget.scope in scopes_of_claim(claim)])
    if had_any != bool(budgets.by_name):
        state.journal = None  # the index now tells other workloads apart
    elif state.journal is not None:
        state.journal.reconfigured()
    if budget is not None:
        _note(state, budget, is_eased=True)


def begin_periods(state: State) -> None:
    """At a tick."""
    set_budget_timers(state)
    for _, name in state.budgets.timers.pop_due(state.time_ms):
        state.budgets.retimed[state.budgets.by_name[name]] = None
    for budget in state.budgets.by_name.values():
        if budget.is_over(state.time_ms):
            budget.begin_period(state.time_ms)
            _note(state, budget, is_eased=True)


def set_budget_timers(state: State) -> None:
    budgets = state.budgets
    retimed, budgets.retimed = budgets.retimed, {}
    for budget in retimed:
        current = budgets.by_name.get(budget.name)
        budgets.timers.set(("budget", budget.name), None if current is None else _next_deadline_ms(state, current))


def _next_deadline_ms(state: State, budget: Budget) -> int | None:
    """The end of a period in which anything was spent, or the moment at which nothing is left."""
    due_ms = budget.period_end_ms if budget.settled or budget.draws else None
    for resource, balance in budget.balances.items():
        out_ms = budget.runs_out_ms(resource)
        if out_ms is not None and (due_ms is None or out_ms < due_ms):
            must_drain = balance.drainable > 0 and budget.spec.when_spent == "Drain"
            if must_drain or state.tick_ms is None or out_ms > state.tick_ms:
                due_ms = out_ms
    return due_ms


def _configure(budget: Budget, spec: BudgetSet, now_ms: int) -> None:
    before, scope = budget.spec, scopes_named(spec)[0]
    is_alike = (before.period, before.utc_offset_s, budget.scope) == (spec.period, spec.utc_offset_s, scope)
    if is_alike and spec.spent is None:
        budget.spec = spec
        return
    if budget.is_over(now_ms):
        budget.begin_period(now_ms)
    for each in budget.draws.values():
        each.add_spent(budget.settled, now_ms)
    if spec.spent is not None:
        budget.settled = {name: hours.milli * HOUR_MS for name, hours in spec.spent.items() if hours.milli}
    budget.spec, budget.scope, budget.since_ms = spec, scope, now_ms
    budget.period_end_ms = budget.period_end_at(now_ms)


def _name(budget: Budget) -> str:
    return budget.name


def _note(state: State, budget: Budget, *, is_eased: bool) -> None:
    state.budgets.retimed[budget] = None
    if is_eased and state.journal is not None:
        state.journal.eased_budgets.append(budget.name)
        state.journal.is_blank = False
    if state.changes is not None:
        state.changes.budgets.add(budget.name)
