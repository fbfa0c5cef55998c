"""Telling cheaply whether a waiting workload's first reason may be another now, as putting it in words is costly."""

from collections import deque

from fairlog.engine.queries import Blocked, Diagnosis, Queue, State, Workload, is_at_a_limit, usage_order
from fairlog.explain.holders import binding_level
from fairlog.explain.order import may_not_pass
from fairlog_schemas import decisions as dc
from fairlog_schemas.events import WorkloadStarted, WorkloadSubmitted, WorkloadUpdated, events_in
from fairlog_schemas.ledger import Entry
from fairlog_schemas.records import read_recorded_event

_MOVING_NOTHING = (dc.Placed, dc.Queued, dc.TimeLimited)


class ReasonWatch:
    """Ask it after each accepted entry in which the workload waits."""

    def __init__(self) -> None:
        self._standing: object = None
        self._obstacles: object = None
        self._ahead: list[Workload] = []  # in a StrictFIFO line, when that was last looked at
        self._better: deque[Workload] = deque()  # likewise in a Backfill line, with those that a limit holds

    def may_have_changed(self, state: State, workload: Workload, entry: Entry) -> bool:
        queue = workload.queued_in
        own = (workload.attempts, workload.priority, workload.shape.key, workload.max_runtime_s, workload.claim)
        standing, self._standing = self._standing, (state.config_version, queue, *own)
        if queue is None or not queue.active or workload.is_preempting:  # these reasons are quickly told
            self._obstacles = None
            return True
        has_moved = standing != self._standing or self._is_overtaken(state, workload, queue, entry)
        if not has_moved and _moves_nothing(entry):
            return False
        diagnosis = Diagnosis(state, workload, queue)
        found = (*diagnosis.limits, *diagnosis.budgets, *diagnosis.caps, *diagnosis.shortages)
        order: object = None
        if queue.policy.strategy == "StrictFIFO":
            order = self._is_behind(diagnosis, anew=has_moved)
        elif queue.policy.strategy == "Backfill":
            order = self._promise_in_its_way(diagnosis, anew=has_moved or self._obstacles is None)
        obstacles, self._obstacles = self._obstacles, (order, [_kind(diagnosis, each) for each in found])
        return has_moved or obstacles != self._obstacles

    def _is_overtaken(self, state: State, workload: Workload, queue: Queue, entry: Entry) -> bool:
        """In an ordered line: by work that has joined it or was updated, or as one ahead has left without starting."""
        if queue.policy.strategy == "BestEffortFIFO":
            return False
        if any(type(each) is WorkloadUpdated for each in events_in(read_recorded_event(entry.event))):
            return True
        place = usage_order.place_of(state, workload, queue)
        for decision in entry.decisions:
            if type(decision) is dc.Queued and (other := state.by_uid.get(decision.uid)) and other.queued_in is queue:
                if usage_order.place_of(state, other, queue) < place:
                    return True
            elif isinstance(decision, dc.Ended | dc.Unqueued) and any(one.uid == decision.uid for one in self._ahead):
                return True
        return False

    def _is_behind(self, diagnosis: Diagnosis, *, anew: bool) -> bool:
        """It goes through the line only when the last of those that were ahead no longer is."""
        state, queue = diagnosis.state, diagnosis.queue
        last = self._ahead[-1] if self._ahead and not anew else None
        if (
            last is None
            or last.queued_in is not queue
            or is_at_a_limit(state, last, queue)
            or usage_order.place_of(state, last, queue) > usage_order.place_of(state, diagnosis.workload, queue)
        ):
            self._ahead = diagnosis.ahead
        return bool(self._ahead)

    def _promise_in_its_way(self, diagnosis: Diagnosis, *, anew: bool) -> str | None:
        """Of which kind it is, if there is one. Only usage moves work within a line without an event of its own."""
        queue = diagnosis.queue
        if anew or queue.order_by_usage is not None:
            self._better = deque(diagnosis.better)
        while self._better and self._better[0].queued_in is not queue:
            self._better.popleft()
        backfill = diagnosis.backfill(each for each in self._better if each.queued_in is queue)
        if backfill is None or not may_not_pass(diagnosis, backfill):
            return None
        return "open-ended" if backfill.promise().start_ms is None else "dated"


def _moves_nothing(entry: Entry) -> bool:
    """Work that only arrives or starts takes no room and gives none."""
    is_quiet = all(isinstance(decision, _MOVING_NOTHING) for decision in entry.decisions)
    return is_quiet and isinstance(read_recorded_event(entry.event), WorkloadSubmitted | WorkloadStarted)


def _kind(diagnosis: Diagnosis, blocked: Blocked) -> object:
    is_quota = blocked.flavor is not None and blocked.wanted is None
    level = binding_level(diagnosis, blocked) if is_quota else blocked.level
    return blocked.reason, level, blocked.owner, blocked.budget, blocked.flavor, blocked.resource
