"""The decisions that follow from an event without any scheduling: evictions, releases, endings and changes of line."""

from fairlog.engine.apply.lines import start_deadline_ms
from fairlog.engine.model.state import State
from fairlog.engine.model.workloads import Attempt, Checking, Claim, Workload
from fairlog.engine.recorder import Recorder
from fairlog.engine.rules import budgets, checks, limits, moves, routing, windows
from fairlog.engine.rules.flavor_groups import adopted_flavors
from fairlog_schemas import decisions as dc


def follow_up(recorder: Recorder) -> None:
    state = recorder.state
    agenda = state.agenda
    if state.holds or state.reservations or state.checking:
        agenda.workloads.update({uid: each for uid, each in routing.workloads_to_route(state).items() if each.claim})
    if agenda.ticked:
        for name in windows.over(state):
            recorder.record(dc.WindowRemoved(name=name))
        for attempt in budgets.to_drain(state):
            agenda.workloads[attempt.workload.uid] = attempt.workload
            agenda.evictions.setdefault(attempt.workload.uid, "budget")
    for workload in _by_uid(agenda.workloads):
        _follow_up(recorder, workload)
    for doomed in agenda.doomed:  # it grows as they end
        if doomed.uid in state.by_uid:
            recorder.record(dc.Ended(workload=doomed.key, uid=doomed.uid, outcome="cancelled", reason="dependency"))
    if agenda.ticked:
        for kind, name in sorted(state.queue_timers.pop_due(state.time_ms)):
            recorder.record(dc.QueueRemoved(name=name, kind="cohort" if kind == "cohort" else "cluster_queue"))
    update_lines(recorder)


def update_lines(recorder: Recorder) -> None:
    state = recorder.state
    for workload in _by_uid(routing.workloads_to_route(state)):
        queue, key, uid = routing.line_for(state, workload), workload.key, workload.uid
        if queue is not None and state.catalog.with_bounds and (runtime_s := routing.runtime_to_give(state, workload)):
            recorder.record(dc.TimeLimited(workload=key, uid=uid, max_runtime_s=runtime_s))
        if queue is workload.queued_in:
            continue
        if queue is None:
            reason = routing.why_out_of_line(state, workload)
            recorder.record_from_rules_2(dc.Unqueued(workload=key, uid=uid, reason=reason))
        else:
            queued = dc.Queued(workload=key, uid=uid, cluster_queue=queue.name)
            recorder.record_from_rules_2(queued, None if state.agenda.left.get(uid) is queue else queued)
    state.agenda.to_route.clear()
    state.agenda.left.clear()


def _by_uid(workloads: dict[int, Workload]) -> list[Workload]:
    return [workloads[uid] for uid in sorted(workloads)] if len(workloads) > 1 else list(workloads.values())


def _follow_up(recorder: Recorder, workload: Workload) -> None:
    claim = workload.claim
    if claim is not None:
        _follow_up_claim(recorder, claim)
        if workload.attempt is not None:  # its checks have passed
            return
    if workload.attempt is not None:
        _follow_up_attempt(recorder, workload.attempt)
    elif workload.outcome is not None:
        recorder.end(workload)


def _follow_up_claim(recorder: Recorder, claim: Claim) -> None:
    state, workload = recorder.state, claim.workload
    queue = routing.queue_for(state, workload) if workload.wants_to_start else None
    is_as_it_was = queue is claim.queue and workload.shape.key == claim.shape.key
    if isinstance(claim, Checking) and (is_as_it_was or workload.uid in state.agenda.refusals):
        _follow_up_checks(recorder, claim)
    elif not is_as_it_was:
        recorder.give_up(claim)


def _follow_up_checks(recorder: Recorder, claim: Checking) -> None:
    if (release := checks.release_of(recorder.state, claim)) is not None:
        recorder.record(release)
    elif not claim.awaited:
        recorder.admit(claim.workload, claim.queue, checks.admitted_pod_sets(claim), claim.group)


def _follow_up_attempt(recorder: Recorder, attempt: Attempt) -> None:
    state, workload, queue = recorder.state, attempt.workload, attempt.queue
    if workload.uid in state.agenda.adopted:
        pod_sets = attempt.assignments
        if state.rules.records_every_choice:
            pod_sets = adopted_flavors(queue, attempt.shape, pod_sets)
        recorder.admit(workload, queue, pod_sets, limits.group_for(state, workload, queue))
    stopped = state.agenda.stopped.get(workload.uid)
    if state.agenda.displaced and attempt.eviction is None and stopped is None:
        _move(recorder, attempt, state.agenda.displaced.get(workload.uid, frozenset()))
    if attempt.eviction is None and stopped != "finished" and (reason := stopped or _reason_to_evict(state, attempt)):
        recorder.evict(attempt, reason)
    if workload.attempt is None:
        return
    if stopped or (attempt.eviction and state.agenda.ticked and attempt.grace_end_ms <= state.time_ms):
        recorder.release(attempt)
    elif attempt.group is not None and not limits.has_group_limit(queue, attempt.group):
        recorder.record(dc.Unlinked(workload=workload.key, uid=workload.uid, group=attempt.group))


def _move(recorder: Recorder, attempt: Attempt, lost: frozenset[str]) -> None:
    state, workload = recorder.state, attempt.workload
    if lost.isdisjoint(attempt.on_nodes):
        return
    pod_sets = moves.elsewhere(state, attempt, lost)
    if pod_sets is None:
        state.agenda.evictions.setdefault(workload.uid, "displaced")
        return
    key, uid = workload.key, workload.uid
    recorder.record(
        dc.Moved(workload=key, uid=uid, attempt=workload.attempts, executor=workload.executor, pod_sets=pod_sets)
    )
    if state.agenda.evictions.get(uid) == "node_deleted" and attempt.on_nodes.keys() <= state.catalog.nodes.keys():
        del state.agenda.evictions[uid]  # it has left the nodes that the same batch deleted


def _reason_to_evict(state: State, attempt: Attempt) -> str | None:
    workload, now_ms, ticked = attempt.workload, state.time_ms, state.agenda.ticked
    if workload.outcome is not None:
        return "cancelled"
    if ticked and attempt.end_ms is not None and attempt.end_ms < now_ms:
        return "time_limit"
    if workload.uid in state.agenda.evictions:
        return state.agenda.evictions[workload.uid]
    if not workload.active:
        return "suspended"
    local = state.catalog.local_queues.get((workload.namespace, workload.queue)) if workload.placed_in is None else None
    if "HoldAndDrain" in (attempt.queue.policy.stop_policy, local and local.stop_policy):
        return "drained"
    if state.windows and windows.must_leave(state, attempt):
        return "window"
    if ticked and (deadline_ms := start_deadline_ms(state, workload)) is not None and deadline_ms < now_ms:
        return "start_timeout"
    return None
