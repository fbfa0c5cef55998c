"""`max` and `max_workloads` bind all that runs in or below a queue."""

from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import WORKLOADS, Amounts
from fairlog.engine.model.tallies import Tally
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Workload
from fairlog.engine.rules.blocked import CAP, USAGE_FELL, Blocked


def check(overlay: Overlay, workload: Workload, queue: Queue) -> list[Blocked]:
    """Every cap that the workload would exceed, in each view of usage."""
    blockers: list[Blocked] = []
    for level in queue.capped_path:
        for tally in (level.planned, level.present) if overlay.both_views else (level.planned,):
            for blocked in excesses(CAP, level.cap, overlay.tally(tally), workload, queue, False):
                blocked.level, blocked.wakes_on = level, (USAGE_FELL, level)
                blockers.append(blocked)
    return blockers


def passes(overlay: Overlay, workload: Workload, queue: Queue) -> bool:
    return not queue.capped_path or not check(overlay, workload, queue)


def excesses(
    reason: str, ceiling: Amounts, tally: Tally, workload: Workload, queue: Queue, is_counted: bool
) -> list[Blocked]:
    """Each amount of a cap or a limit that the workload would exceed. `is_counted` says that the tally has it."""
    found = []
    for resource, limit in ceiling.items():
        if resource == WORKLOADS:
            application = workload.application_in(queue)
            needed = 0 if application is not None and tally.applications.get(application, 0) > is_counted else 1
        else:
            needed = workload.shape.total.get(resource, 0)
        free = limit - tally.amounts.get(resource, 0) + (needed if is_counted else 0)
        if needed and needed > free:
            blocked = Blocked(reason, needs=workload.shape.total).short_of(resource, needed, free)
            blocked.limit = limit
            found.append(blocked)
    return found
