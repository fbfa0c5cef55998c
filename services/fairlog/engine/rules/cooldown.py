"""Work that is preempted too often preempts nobody for a while. That ends every ring of evictions."""

from typing import Final

from fairlog.engine.model.workloads import REMEMBERED_PREEMPTIONS, Workload
from fairlog_schemas.times import format_time

PREEMPTIONS_BEFORE_COOLDOWN: Final = REMEMBERED_PREEMPTIONS
_WINDOW_MS: Final = 3_600_000


def cooldown_until(victim: Workload, now_ms: int) -> str | None:
    """For a workload that is being preempted now: an hour after the fifth last time, if that is yet to come."""
    recent = (*victim.preempted_ms, now_ms)[-PREEMPTIONS_BEFORE_COOLDOWN:]
    end_ms = recent[0] + _WINDOW_MS
    return format_time(end_ms) if len(recent) == PREEMPTIONS_BEFORE_COOLDOWN and end_ms > now_ms else None
