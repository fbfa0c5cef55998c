"""Applies a decision, whether it was made just now or years ago."""

from fairlog.engine.apply.attempts import begin_span, new_attempt
from fairlog.engine.apply.books import book, rebooked
from fairlog.engine.apply.budgets import settle
from fairlog.engine.apply.checks import begin_checks, note_failure
from fairlog.engine.apply.configuration import apply_config, sync_queue, tidy_queue
from fairlog.engine.apply.dependencies import note_ending
from fairlog.engine.apply.lines import advance, join_route, leave_route, move_to_line, note_change
from fairlog.engine.apply.metering import sync_metering
from fairlog.engine.apply.recent_usage import count_release
from fairlog.engine.model.lifecycle import FAILED_ATTEMPTS
from fairlog.engine.model.state import State
from fairlog.engine.model.workloads import (
    CHECKING,
    EVICTING,
    HELD,
    REMEMBERED_PREEMPTIONS,
    RESERVED,
    Attempt,
    Claim,
    Workload,
    grace_s,
)
from fairlog_schemas import decisions as dc
from fairlog_schemas.events import WindowDeleted
from fairlog_schemas.times import parse_time


def apply_decision(state: State, decision: dc.AnyDecision) -> None:
    if type(decision) is dc.Queued:
        move_to_line(state, state.by_uid[decision.uid], state.queues["cluster_queue", decision.cluster_queue])
    elif isinstance(decision, dc.WorkloadDecision):
        workload = state.by_uid[decision.uid]
        if workload.attempt is None:
            _apply_to_waiting(state, workload, decision)
        else:
            _apply_to_attempt(state, workload.attempt, decision)
    elif isinstance(decision, dc.QueueCreated):
        state.catalog.create(decision)
        sync_queue(state, (decision.kind, decision.name))
        sync_metering(state)
    elif isinstance(decision, dc.QueueRemoved):
        state.catalog.put_queue((decision.kind, decision.name), None)
        sync_queue(state, (decision.kind, decision.name))
        sync_metering(state)
    elif isinstance(decision, dc.WindowRemoved):
        apply_config(state, WindowDeleted(name=decision.name))


def _apply_to_waiting(state: State, workload: Workload, decision: dc.WorkloadDecision) -> None:
    claim = workload.claim
    match decision:
        case dc.Admitted() if claim is None or claim.kind == CHECKING:
            if claim is not None:
                _drop_claim(state, claim)
            advance(workload, "admitted")
            attempt = new_attempt(state, workload, decision.cluster_queue, decision.pod_sets)
            attempt.charge_to(decision.group)
            note_change(state, workload)
            book(state, attempt, 1)
            return
        case dc.Ended() if claim is None:
            advance(workload, "ended")
            workload.outcome = decision.outcome
            leave_route(state, workload)
            del state.by_uid[workload.uid]
            if state.workloads.get(workload.key) is workload:
                state.free_name(workload, decision.outcome)
            if state.dependents:
                note_ending(state, workload)
            workload.not_before_ms = workload.cooldown_end_ms = None  # so that it leaves no timer behind
        case dc.Unqueued():
            move_to_line(state, workload, None)
            return
        case dc.Placed():
            _place(state, workload, decision)
        case dc.TimeLimited():
            with rebooked(state, [] if claim is None else [claim]):
                workload.max_runtime_s, workload.has_default_runtime = decision.max_runtime_s, True
        case dc.Held() | dc.Reserved() if claim is None:
            _claim_room(state, workload, decision)
        case dc.Unheld() | dc.Unreserved() if claim is not None:
            _drop_claim(state, claim)
            tidy_queue(state, claim.queue)
        case dc.QuotaReserved() if claim is None:
            begin_checks(state, workload, decision)
        case dc.QuotaReleased() if claim is not None:
            _drop_claim(state, claim)
            note_failure(workload, decision)
            if decision.reason == "preempted":
                _note_preemption(state, workload, decision.cooldown_until)
            else:
                state.agenda.relieved.append(claim.queue)
            tidy_queue(state, claim.queue)
        case _:
            raise ValueError(f"{type(decision).__name__} does not apply to waiting {workload.key}")
    note_change(state, workload)


def _place(state: State, workload: Workload, decision: dc.Placed) -> None:
    workload.placed_in = decision.cluster_queue
    join_route(state, workload)


def _claim_room(state: State, workload: Workload, decision: dc.Held | dc.Reserved) -> None:
    queue = state.queues["cluster_queue", decision.cluster_queue]
    claim = workload.claim = Claim(
        HELD if isinstance(decision, dc.Held) else RESERVED, workload, queue, decision.pod_sets
    )
    if isinstance(decision, dc.Held):
        claim.charge_to(decision.group)
    workload.shape = claim.shape
    book(state, claim, 1)


def _drop_claim(state: State, claim: Claim) -> None:
    workload = claim.workload
    workload.claim, workload.shape = None, workload.shape.with_count(None)
    book(state, claim, -1)


def _apply_to_attempt(state: State, attempt: Attempt, decision: dc.WorkloadDecision) -> None:
    workload = attempt.workload
    match decision:
        case dc.Released():
            advance(workload, "released")
            if state.budgets.by_name:
                settle(state, attempt)
            if state.recent_usage is not None:
                count_release(state, state.recent_usage, attempt)
            book(state, attempt, -1)
            workload.attempt, workload.shape = None, workload.shape.with_count(None)
            workload.failures += decision.reason in FAILED_ATTEMPTS
            workload.not_before_ms = None if decision.not_before is None else parse_time(decision.not_before)
            if decision.reason != "preempted":
                state.agenda.relieved.append(attempt.queue)
            if attempt.queue.deleted or state.catalog.created:
                tidy_queue(state, attempt.queue)
        case dc.Evicted():
            _evict(state, attempt, decision)
        case dc.Admitted(adopted=True):
            with rebooked(state, [attempt]):
                attempt.assign(attempt.shape, decision.pod_sets)
                attempt.charge_to(decision.group)
        case dc.Moved():
            with rebooked(state, [attempt]):
                attempt.assign(attempt.shape, decision.pod_sets)
        case dc.Placed():
            _place(state, workload, decision)
        case dc.Unlinked():
            begin_span(state, attempt)
            with rebooked(state, [attempt]):
                attempt.group = None
        case _:
            raise ValueError(f"{type(decision).__name__} does not apply to admitted {workload.key}")
    note_change(state, workload)


def _evict(state: State, attempt: Attempt, decision: dc.Evicted) -> None:
    workload = attempt.workload
    advance(workload, "evicted")
    with rebooked(state, [attempt]):
        attempt.kind, attempt.eviction, attempt.evicted_seq = EVICTING, decision, state.seq
        attempt.grace_end_ms = state.time_ms + grace_s(state.catalog.settings, workload.eviction_grace_s) * 1000
    workload.last_eviction = (state.time_ms, decision)
    if decision.reason == "preempted":
        _note_preemption(state, workload, decision.cooldown_until)


def _note_preemption(state: State, victim: Workload, cooldown_until: str | None) -> None:
    victim.preempted_ms = (*victim.preempted_ms, state.time_ms)[-REMEMBERED_PREEMPTIONS:]
    victim.cooldown_end_ms = None if cooldown_until is None else parse_time(cooldown_until)
