"""Brings recent usage up to date. A span counts when it closes, and those that are open count at a tick."""

from typing import Final

from fairlog.engine.model.recent_usage import RecentUsage, UsageKey
from fairlog.engine.model.state import State
from fairlog.engine.model.workloads import Attempt

_LONGEST_INTERVAL_MS: Final = 300_000
_INTERVALS_A_HALF_LIFE: Final = 16
_RESPITE_AN_ATTEMPT_MS: Final = 1000


def interval_ms(usage: RecentUsage) -> int:
    return min(_LONGEST_INTERVAL_MS, usage.half_life_ms // _INTERVALS_A_HALF_LIFE)


def sync_half_life(state: State) -> None:
    usage, half_life_s = state.recent_usage, state.catalog.settings.usage_half_life_s
    if usage is None:
        state.recent_usage = None if half_life_s is None else RecentUsage(half_life_s * 1000, state.time_ms)
    elif half_life_s is None:
        _note_all(state, usage)
        state.recent_usage = None
    elif half_life_s * 1000 != usage.half_life_ms:
        count_all(state, usage)
        state.recent_usage = usage.with_half_life(half_life_s * 1000)


def count_release(state: State, usage: RecentUsage, attempt: Attempt) -> None:
    """All attempts are counted with it, unless so many run that they were counted less than a second each ago."""
    if state.time_ms - usage.as_of_ms >= min(interval_ms(usage), state.attempts * _RESPITE_AN_ATTEMPT_MS):
        count_all(state, usage)
    else:
        count_span(state, usage, attempt)


def count_span(state: State, usage: RecentUsage, attempt: Attempt) -> None:
    """For a span that closes now."""
    _rescale(state, usage)
    _count(
        state, usage, attempt, usage.weight(state.time_ms) - usage.weight(max(usage.as_of_ms, attempt.span_start_ms))
    )


def count_all(state: State, usage: RecentUsage) -> None:
    _rescale(state, usage)
    now, then = usage.weight(state.time_ms), usage.weight(usage.as_of_ms)
    for claims in state.claims.values():
        for claim in claims.own:
            if isinstance(claim, Attempt):
                is_new = claim.span_start_ms > usage.as_of_ms
                _count(state, usage, claim, now - (usage.weight(claim.span_start_ms) if is_new else then))
    usage.as_of_ms = state.time_ms


def _count(state: State, usage: RecentUsage, attempt: Attempt, weight: int) -> None:
    if attempt.late or weight <= 0:
        return
    workload, queue = attempt.workload, attempt.queue
    keys: list[UsageKey] = [
        ("user", queue.name, workload.user),
        ("account", queue.name, attempt.account or ""),
        ("local_queue", queue.name, f"{workload.namespace}/{workload.queue}"),
        *attempt.levels,
    ]
    for key in keys:
        usage.add(key, attempt.shape.total, weight)
        if key[0] == queue.order_by_usage and state.journal is not None:
            state.journal.used.append(key)
            state.journal.is_blank = False
    if state.changes is not None:
        state.changes.recent_usage.update(keys)


def _rescale(state: State, usage: RecentUsage) -> None:
    before = usage.sums
    if usage.rescale(state.time_ms):
        if state.journal is not None:
            state.journal.reconfigured().is_reweighed = True
        if state.changes is not None:
            state.changes.recent_usage.update(before)


def _note_all(state: State, usage: RecentUsage) -> None:
    if state.changes is not None:
        state.changes.recent_usage.update(usage.sums)
