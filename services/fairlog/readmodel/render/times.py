"""Budgets, recent usage and windows. A row must not change with time alone, so it holds what gives any time's value."""

from math import log

import msgspec

from fairlog.engine.queries import HOUR_MS, Queue, State, UsageKey, usage_order
from fairlog.readmodel.views import Line, ShareView, StoredBudget, StoredShare, WindowView
from fairlog_schemas.times import format_time


def stored_budget(state: State, name: str) -> StoredBudget | None:
    budget = state.budgets.by_name.get(name)
    if budget is None:
        return None
    lines = {
        resource: (Line(budget.spent(resource, 0), each.held), Line(each.committed_at_zero, -each.held_with_a_limit))
        for resource, each in budget.balances.items()
    }
    return StoredBudget(budget.spec, budget.period_end_ms, lines)


def window_view(state: State, name: str) -> WindowView | None:
    window = state.windows.get(name)
    if window is None:
        return None
    return WindowView(
        name=name,
        start=format_time(window.from_ms),
        until=format_time(window.until_ms),
        is_open=window.is_open,
        nodes=tuple(sorted([node.name for node in state.cluster.nodes.values() if window in node.windows])),
        users=window.spec.users,
        groups=window.spec.groups,
        reason=window.spec.reason,
    )


def share_key(key: UsageKey) -> str:
    """As JSON, since a name may hold any separator."""
    return msgspec.json.encode(key).decode()


def share_keys(state: State) -> list[str]:
    return [] if state.recent_usage is None else [share_key(key) for key in state.recent_usage.sums]


def stored_share(state: State, text: str) -> StoredShare | None:
    """Of each queue and its users, and of its accounts or LocalQueues if it orders by those."""
    usage, key = state.recent_usage, msgspec.json.decode(text, type=tuple[str, ...])
    queue: Queue | None = state.queues.get(("cohort" if key[0] == "cohort" else "cluster_queue", key[1]))
    if usage is None or key not in usage.sums or queue is None:
        return None
    is_a_queue = len(key) == 2
    if not is_a_queue and key[0] not in ("user", queue.order_by_usage):
        return None
    time_ms = usage.scale * usage.half_life_ms
    held, totals = usage.held(key, time_ms), usage_order.tree_totals(state, queue.root)
    fractions = [amount / totals.get(name, 1000) for name, amount in held.items() if name in totals or not totals]
    share = ShareView(
        kind=key[0],
        name=key[-1],
        within=(queue.parent.name if queue.parent else "") if is_a_queue else queue.name,
        hours={name: amount / (HOUR_MS * 1000) for name, amount in held.items()},
        usage=max(fractions, default=0.0) * log(2) / usage.half_life_ms,
        weight=queue.weight_milli / 1000 if is_a_queue else 1.0,
    )
    return StoredShare(share, time_ms, usage.half_life_ms)
