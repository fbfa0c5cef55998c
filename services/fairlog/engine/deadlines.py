"""When the next tick is due: whenever time alone could start or stop something."""

from fairlog.engine.apply.budgets import set_budget_timers
from fairlog.engine.apply.recent_usage import interval_ms
from fairlog.engine.model.state import State
from fairlog.engine.rules import turns


def next_tick_ms(state: State) -> int | None:
    due_ms, usage = next_deadline_ms(state), state.recent_usage
    if usage is None or not 0 < state.attempts < len(state.by_uid):
        return due_ms
    counting_ms = usage.as_of_ms + interval_ms(usage)
    return counting_ms if due_ms is None else min(due_ms, counting_ms)


def next_deadline_ms(state: State) -> int | None:
    """Leaving aside the ticks that only count recent usage, which go on for as long as work runs and waits."""
    deadlines = [state.workload_timers.next_ms(), state.queue_timers.next_ms(), turns.next_tick_ms(state)]
    if state.by_uid:  # the calendar of an idle pool catches up when work comes
        if state.budgets.by_name:
            set_budget_timers(state)
            deadlines.append(state.budgets.timers.next_ms())
        for window in state.windows.values():
            deadlines.append(window.until_ms if window.is_open else window.from_ms)
    known = [due_ms for due_ms in deadlines if due_ms is not None]
    return min(known) if known else None
