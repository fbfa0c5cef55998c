"""When the next tick is due: whenever time alone could start or stop something."""

from fairlog.engine.apply.budgets import set_budget_timers
from fairlog.engine.apply.recent_usage import interval_ms
from fairlog.engine.model.state import State
from fairlog.engine.rules import turns


def next_tick_ms(state: State) -> int | None:
    due_ms, usage = next_deadline_ms(state), state.recent_usage
    if usage is None or not 0 < state.attempts < len(state.by_uid):
        return due_ms
    return _earlier(due_ms, usage.as_of_ms + interval_ms(usage))


def next_deadline_ms(state: State) -> int | None:
    """Leaving aside the ticks that only count recent usage, which go on for as long as work runs and waits."""
    due_ms = state.workload_timers.next_ms()
    if state.empty_since_ms:
        due_ms = _earlier(due_ms, state.queue_timers.next_ms())
    if state.preempting_queues():
        due_ms = _earlier(due_ms, turns.next_tick_ms(state))
    if state.by_uid:  # the calendar of an idle pool catches up when work comes
        if state.budgets.by_name:
            set_budget_timers(state)
            due_ms = _earlier(due_ms, state.budgets.timers.next_ms())
        for window in state.windows.values():
            due_ms = _earlier(due_ms, window.until_ms if window.is_open else window.from_ms)
    return due_ms


def _earlier(one_ms: int | None, other_ms: int | None) -> int | None:
    return other_ms if one_ms is None or (other_ms is not None and other_ms < one_ms) else one_ms
