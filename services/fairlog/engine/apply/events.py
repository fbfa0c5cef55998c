"""Applies an accepted event. What it leaves to decide goes on the agenda."""

from fairlog.engine.apply.attempts import begin_span, new_attempt, restart_clock
from fairlog.engine.apply.books import book, rebooked
from fairlog.engine.apply.budgets import begin_periods
from fairlog.engine.apply.checks import note_answer, restart_timeouts
from fairlog.engine.apply.configuration import apply_config
from fairlog.engine.apply.dependencies import depend
from fairlog.engine.apply.lines import advance, join_route, leave_route, note_change, set_timers
from fairlog.engine.apply.metering import sync_metering
from fairlog.engine.apply.recent_usage import count_all
from fairlog.engine.apply.setters import note_setter
from fairlog.engine.apply.windows import open_windows
from fairlog.engine.model.lifecycle import Phase
from fairlog.engine.model.reported import adopted_pods, remaining_pods
from fairlog.engine.model.shapes import Shape
from fairlog.engine.model.state import State
from fairlog.engine.model.versions import Rules
from fairlog.engine.model.workloads import Attempt, Checking, Claim, Workload, grace_s
from fairlog_schemas import events as ev


def apply_event(state: State, event: ev.AnyEvent) -> None:
    if (event_id := event.id) is not None:
        state.remember_id(event_id, state.seq)
    if type(event) is not ev.ClockTicked:
        state.agenda.is_a_tick = False
    if type(event) is ev.WorkloadSubmitted:
        workload = _arrive(state, event, state.metering.shape_of(event.pod_sets))
        if event.after:
            depend(state, workload, event.after)
        if not state.catalog.rules:
            join_route(state, workload)
        note_change(state, workload)
        state.agenda.submitted.append(workload)
    elif isinstance(event, ev.WorkloadReport):
        _apply_report(state, state.workloads[f"{event.namespace}/{event.name}"], event)
    elif isinstance(event, ev.Batch):
        state.agenda.actor = event.actor
        for inner in event.events:
            apply_event(state, inner)
    elif isinstance(event, ev.WorkloadAdopted):
        _adopt(state, event)
    elif isinstance(event, ev.ClockTicked):
        _tick(state, event)
    elif isinstance(event, ev.PoolUpgraded):
        state.rules, state.journal = Rules(event.rules), None
        state.note_queues_changed()
        sync_metering(state)
    elif isinstance(event, ev.LedgerRedacted):
        state.redacted_seq = state.seq
        state.forget_payloads(event.workloads)
    else:
        note_setter(state, event)
        apply_config(state, event)


def _arrive(state: State, event: ev.WorkloadArrival, shape: Shape) -> Workload:
    named = event.priority_class
    priority = event.priority if named is None else state.catalog.priority_classes[named].value
    state.last_uid += 1
    workload = Workload(event, shape, state.last_uid, priority, state.time_ms)
    state.workloads[workload.key] = state.by_uid[workload.uid] = workload
    return workload


def _adopt(state: State, event: ev.WorkloadAdopted) -> None:
    shape, assignments = adopted_pods(state.metering, event)
    workload = _arrive(state, event, shape)
    attempt = new_attempt(state, workload, event.cluster_queue, assignments)
    attempt.started_ms, attempt.late, attempt.is_adopted = state.time_ms, False, True
    attempt.charge_to(None)
    book(state, attempt, 1)
    advance(workload, "workload.adopted")
    join_route(state, workload)
    note_change(state, workload)
    state.agenda.adopted[workload.uid] = None
    state.agenda.workloads[workload.uid] = workload
    if state.journal is not None:
        state.journal.reconfigured().trees.append(attempt.queue.root)  # it may have taken quota that was reserved


def _apply_report(state: State, workload: Workload, event: ev.WorkloadReport) -> None:
    agenda, attempt = state.agenda, workload.attempt
    agenda.workloads[workload.uid] = workload
    advance(workload, ev.type_of(event))
    match event:
        case ev.WorkloadFinished():
            workload.outcome = workload.outcome or event.outcome  # a cancellation stands
            agenda.stopped[workload.uid] = "finished"
            if event.reason is not None:
                agenda.reasons[workload.uid] = event.reason
            state.free_name(workload, workload.outcome)  # a later event of the same batch may take the name
        case ev.WorkloadCancelled():
            workload.outcome = "cancelled"
            if attempt is None:
                state.free_name(workload, "cancelled")
        case ev.WorkloadReleased():
            agenda.stopped[workload.uid] = "released"
        case ev.WorkloadLost():
            workload.avoid_nodes = workload.avoid_nodes.union(event.avoid_nodes)
            agenda.stopped[workload.uid] = "lost"
        case ev.WorkloadUpdated():
            _update(state, workload, event)
        case ev.WorkloadStarted() if attempt is not None and attempt.started_ms is None:
            _start(state, attempt, event)
        case ev.WorkloadResized() if attempt is not None:
            _resize(state, attempt, event)
        case ev.WorkloadDisplaced():
            agenda.displaced[workload.uid] = agenda.displaced.get(workload.uid, frozenset()).union(event.nodes)
        case ev.WorkloadChecked() if isinstance(workload.claim, Checking):
            note_answer(state, workload.claim, event)
    note_change(state, workload)


def _update(state: State, workload: Workload, event: ev.WorkloadUpdated) -> None:
    if event.active is not None:
        workload.active = event.active
        actor = event.actor or state.agenda.actor
        if event.active or actor not in (None, workload.user):
            workload.suspended_by = None if event.active else actor
    is_moved = event.queue is not None and workload.phase is Phase.WAITING
    if event.max_runtime_s is not None or (is_moved and workload.has_default_runtime):
        with rebooked(state, _claims_of(workload)):
            workload.max_runtime_s, workload.has_default_runtime = event.max_runtime_s, False
    if event.priority is not None and event.priority != workload.priority:
        claims = _claims_of(workload)
        with rebooked(state, claims):
            workload.priority = event.priority
            for claim in claims:
                claim.priority = event.priority
    if workload.phase is Phase.WAITING:
        state.agenda.submitted.append(workload)
        if event.pod_sets is not None and (shape := state.metering.shape_of(event.pod_sets)).key != workload.shape.key:
            workload.shape = shape
        if event.queue is not None:
            workload.queue, workload.placed_in = event.queue, None
            (leave_route if state.catalog.rules else join_route)(state, workload)


def _claims_of(workload: Workload) -> list[Claim]:
    return [claim for claim in (workload.attempt, workload.claim) if claim is not None]


def _start(state: State, attempt: Attempt, event: ev.WorkloadStarted) -> None:
    if attempt.late:
        restart_clock(state, attempt)
    with rebooked(state, [] if attempt.workload.max_runtime_s is None else [attempt]):
        attempt.started_ms, attempt.start_id = state.time_ms, event.id


def _resize(state: State, attempt: Attempt, event: ev.WorkloadResized) -> None:
    shape, assignments = remaining_pods(attempt.shape, attempt.assignments, event)
    if shape.key != attempt.shape.key:
        begin_span(state, attempt)
        with rebooked(state, [attempt]):
            attempt.assign(shape, assignments)
            attempt.workload.shape = shape


def _tick(state: State, event: ev.ClockTicked) -> None:
    set_timers(state)
    now_ms = state.tick_ms = state.time_ms
    state.agenda.ticked = True
    state.ticks += 1
    if event.late_from is not None:
        _forgive_lateness(state, event.late_from)
        set_timers(state)
    if state.budgets.by_name:
        begin_periods(state)
    if state.windows:
        open_windows(state)
    if state.recent_usage is not None:
        count_all(state, state.recent_usage)
    for uid in state.workload_timers.pop_due(now_ms):
        workload = state.agenda.workloads[uid] = state.by_uid[uid]
        if workload.not_before_ms is not None and workload.not_before_ms <= now_ms:
            workload.not_before_ms = None
        if workload.cooldown_end_ms is not None and workload.cooldown_end_ms <= now_ms:
            workload.cooldown_end_ms = None
        note_change(state, workload)


def _forgive_lateness(state: State, late_from: int) -> None:
    state.late_from = None
    for workload in state.by_uid.values():
        attempt = workload.attempt
        if isinstance(workload.claim, Checking) and workload.claim.late:
            restart_timeouts(state, workload.claim)
            note_change(state, workload)
        if attempt is None:
            continue
        if attempt.admitted_seq >= late_from or attempt.late:
            if attempt.started_ms is None:
                restart_clock(state, attempt)
            else:
                with rebooked(state, [attempt] if state.budgets.by_name else []):
                    attempt.span_start_ms = max(attempt.span_start_ms, attempt.started_ms)
        if attempt.evicted_seq >= late_from:
            with rebooked(state, [attempt]):
                attempt.grace_end_ms = state.time_ms + grace_s(state.catalog.settings, workload.eviction_grace_s) * 1000
        note_change(state, workload)
