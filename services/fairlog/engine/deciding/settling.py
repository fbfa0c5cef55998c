"""The decisions that follow from an event without any scheduling: evictions, releases, endings and new lines."""

from typing import Any

from fairlog.engine.applying.attempts import spans_until_now
from fairlog.engine.applying.decisions import FAILED_ATTEMPTS
from fairlog.engine.applying.lining_up import start_deadline_ms
from fairlog.engine.deciding.docket import Docket
from fairlog.engine.limits import has_group_limit
from fairlog.engine.state import State
from fairlog.engine.tree import Queue
from fairlog.engine.workloads import HELD, Attempt, Claim, Workload
from fairlog_schemas import decisions as dc
from fairlog_schemas.times import format_time

FIRST_BACK_OFF_S = 10
LONGEST_BACK_OFF_S = 3600


def settle(docket: Docket) -> None:
    state = docket.state
    agenda = state.agenda
    for uid in _uids_in_order(agenda.workloads):
        _settle(docket, agenda.workloads[uid])
    if agenda.ticked:
        for kind, name in sorted(state.queue_timers.pop_due(state.time_ms)):
            docket.record(dc.QueueRemoved(name=name, kind="cohort" if kind == "cohort" else "cluster_queue"))
    announce_lines(docket)


def announce_lines(docket: Docket) -> None:
    agenda = docket.state.agenda
    if not agenda.joined:
        return
    joined, agenda.joined = agenda.joined, {}
    for uid in _uids_in_order(joined):
        workload, before = joined[uid]
        if workload.line is not None and workload.line is not before:
            docket.record(dc.Queued(workload=workload.key, uid=uid, cluster_queue=workload.line.queue.name))


def _uids_in_order(by_uid: dict[int, Any]) -> list[int]:
    uids = [uid for uid in by_uid]  # noqa: C416 - compiled code runs this loop inline
    if len(uids) > 1:
        uids.sort()
    return uids


def give_up(docket: Docket, claim: Claim) -> None:
    key, uid = claim.workload.key, claim.workload.uid
    if claim.kind == HELD:
        docket.record(dc.Unheld(workload=key, uid=uid, pod_sets=claim.assignments))
    else:
        docket.record(dc.Unreserved(workload=key, uid=uid, nodes=tuple(sorted(claim.on_nodes))))


def evict(docket: Docket, attempt: Attempt, reason: str, by: str | None = None, rule: str | None = None) -> None:
    workload = attempt.workload
    docket.record(
        dc.Evicted(
            workload=workload.key,
            uid=workload.uid,
            attempt=workload.attempts,
            reason=reason,
            by=by,
            rule=rule,
            executor=workload.executor,
        )
    )
    if docket.state.catalog.settings.eviction_grace_s == 0:
        _release(docket, attempt)


def admission(
    workload: Workload,
    queue: Queue,
    assignments: tuple[dc.Assignment, ...],
    group: str | None,
    *,
    adopted: bool = False,
) -> dc.Admitted:
    return dc.Admitted(
        workload=workload.key,
        uid=workload.uid,
        attempt=workload.attempts + (not adopted),
        cluster_queue=queue.name,
        group=group,
        executor=workload.executor,
        payload=workload.payload,
        pod_sets=assignments,
        adopted=adopted,
    )


def _settle(docket: Docket, workload: Workload) -> None:
    claim, line = workload.claim, workload.line
    if claim is not None and (line is not claim.queue.line or workload.shape.key != claim.shape.key):
        give_up(docket, claim)
    if workload.attempt is not None:
        _settle_attempt(docket, workload.attempt)
    elif workload.outcome is not None:
        _end(docket, workload, None)


def _settle_attempt(docket: Docket, attempt: Attempt) -> None:
    state, workload = docket.state, attempt.workload
    if workload.uid in state.agenda.adopted:
        group = state.owners.group_for(workload, attempt.queue)
        docket.record(admission(workload, attempt.queue, attempt.assignments, group, adopted=True))
    stopped = state.agenda.stopped.get(workload.uid)
    if attempt.eviction is None and stopped != "finished" and (reason := stopped or _reason_to_evict(state, attempt)):
        evict(docket, attempt, reason)
    if workload.attempt is None:
        return
    if stopped or (attempt.eviction and state.agenda.ticked and attempt.grace_end_ms <= state.time_ms):
        _release(docket, attempt)
    elif attempt.group is not None and not has_group_limit(attempt.queue, attempt.group):
        docket.record(dc.Unlinked(workload=workload.key, uid=workload.uid, group=attempt.group))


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
    if ticked and (deadline_ms := start_deadline_ms(state, workload)) is not None and deadline_ms < now_ms:
        return "start_timeout"
    return None


def _release(docket: Docket, attempt: Attempt) -> None:
    state, workload = docket.state, attempt.workload
    reason = "finished" if attempt.eviction is None else attempt.eviction.reason
    failure = not_before = None
    if workload.outcome is None and reason == "time_limit":
        failure = reason
    elif workload.outcome is None and reason in FAILED_ATTEMPTS:
        if workload.failures + 1 >= workload.max_attempts:
            failure = "max_attempts"
        else:
            back_off_s = min(FIRST_BACK_OFF_S << min(workload.failures, 16), LONGEST_BACK_OFF_S)
            not_before = format_time(state.time_ms + back_off_s * 1000)
    docket.record(
        dc.Released(
            workload=workload.key,
            uid=workload.uid,
            attempt=workload.attempts,
            reason=reason,
            user=workload.user or None,
            cluster_queue=attempt.queue.name,
            started=None if attempt.started_ms is None else format_time(attempt.started_ms),
            not_before=not_before,
            spans=spans_until_now(state, attempt),
        )
    )
    if failure or workload.outcome:
        _end(docket, workload, failure)


def _end(docket: Docket, workload: Workload, failure: str | None) -> None:
    outcome, reason = workload.outcome or "failed", failure or docket.state.agenda.reasons.get(workload.uid)
    docket.record(dc.Ended(workload=workload.key, uid=workload.uid, outcome=outcome, reason=reason))
