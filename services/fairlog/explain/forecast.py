"""When a workload would start if nothing new came and all work ran to its time limit."""

from heapq import heappop, heappush
from itertools import islice

from fairlog.engine.pool import Effort, Pool
from fairlog.engine.queries import Attempt, Checking, State, Workload, next_deadline_ms
from fairlog.explain.rehearsal import answers, decide
from fairlog_schemas.decisions import Admitted
from fairlog_schemas.events import ClockTicked, SingleEvent, WorkloadFinished, WorkloadStarted
from fairlog_schemas.times import LATEST_MS

MOST_STEPS = 10_000
_MOST_IDLE_STEPS = 500  # budgets are renewed for ever, and a yearly one must have its turn beside a daily one
_EVENTS_A_BATCH = 1000  # of the longest names, which keeps a batch within a record
_Endings = list[tuple[int, int, Attempt]]


def estimate_start_ms(copy: Pool, uid: int, now_ms: int) -> int | None:
    """Runs the copy forward. None if it waits for work without a time limit, or lies too far ahead.

    Admission checks are supposed to be ready at once, but nothing is known of those that the workload awaits already.
    """
    state = copy.state
    workload = state.by_uid[uid]
    if isinstance(workload.claim, Checking):
        return None
    endings: _Endings = []
    idle_steps = 0
    fresh = [each for each in state.by_uid.values() if each.attempt is not None]
    for _ in range(MOST_STEPS):
        _start(copy, fresh, endings, now_ms)
        while endings and not _runs(endings[0][2]):
            heappop(endings)
        moments = [each for each in (next_deadline_ms(state), endings[0][0] if endings else None) if each is not None]
        ready = [each.event for claim in state.checking if isinstance(claim, Checking) for each in answers(claim)]
        moments += [now_ms] if ready else []
        if not moments or (now_ms := max(now_ms, min(moments))) >= LATEST_MS:
            return None
        decisions = decide(copy, ready[:_EVENTS_A_BATCH] or _due(endings, now_ms), now_ms).decisions
        if workload.attempt is not None:
            return now_ms
        if (idle_steps := 0 if decisions or endings else idle_steps + 1) == _MOST_IDLE_STEPS:
            return None
        fresh = _admitted(state, [each.uid for each in decisions if isinstance(each, Admitted)])
    return None


def _start(copy: Pool, workloads: list[Workload], endings: _Endings, now_ms: int) -> None:
    """Executors are supposed to start what is admitted, so no start times out."""
    attempts = [each.attempt for each in workloads if each.attempt is not None]
    if copy.state.catalog.settings.start_timeout_s is not None:
        unstarted = (each.workload for each in attempts if each.started_ms is None)
        while batch := list(islice(unstarted, _EVENTS_A_BATCH)):
            events = [WorkloadStarted(namespace=each.namespace, name=each.name) for each in batch]
            decide(copy, events, now_ms, Effort.APPLY_ONLY)
    for attempt in attempts:
        if attempt.end_ms is not None:
            heappush(endings, (attempt.end_ms, attempt.order, attempt))


def _due(endings: _Endings, now_ms: int) -> list[SingleEvent]:
    events: list[SingleEvent] = []
    while endings and endings[0][0] <= now_ms:
        if len(events) == _EVENTS_A_BATCH:
            return events  # a tick would find the rest overdue
        attempt = heappop(endings)[2]
        if _runs(attempt):
            events.append(WorkloadFinished(namespace=attempt.workload.namespace, name=attempt.workload.name))
    return [*events, ClockTicked()]


def _runs(attempt: Attempt) -> bool:
    return attempt.workload.attempt is attempt and attempt.eviction is None


def _admitted(state: State, uids: list[int]) -> list[Workload]:
    return [state.by_uid[uid] for uid in dict.fromkeys(uids) if uid in state.by_uid]
