"""The decisions of the entry at hand."""

from fairlog.engine.apply.attempts import spans_until_now
from fairlog.engine.apply.decisions import apply_decision
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import CHECKING, HELD, Attempt, Claim, Workload
from fairlog.engine.rules import checks, retries
from fairlog.engine.rules.cooldown import cooldown_until
from fairlog.engine.upcasting import with_cooldown
from fairlog_schemas import decisions as dc
from fairlog_schemas.times import format_time


class Recorder:
    """Deciding changes the state only through `record`, by the same code that replays the ledger."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.decisions: list[dc.AnyDecision] = []

    def record(self, decision: dc.AnyDecision) -> None:
        self.decisions.append(decision)
        apply_decision(self.state, decision)

    def record_from_rules_2(self, decision: dc.AnyDecision, under_rules_1: dc.AnyDecision | None = None) -> None:
        """Rules 1 write less of it, or nothing. `upcasting` works the rest out again from their entries."""
        written = decision if self.state.rules.records_every_choice else under_rules_1
        if written is not None:
            self.decisions.append(written)
        apply_decision(self.state, decision)

    def start(self, workload: Workload, queue: Queue, pod_sets: tuple[dc.Assignment, ...], group: str | None) -> None:
        """Admit it, or keep its room while checks are answered."""
        awaited = checks.checks_for(queue, pod_sets) if queue.has_checks else ()
        if not awaited:
            self.admit(workload, queue, pod_sets, group)
            return
        self.record(
            dc.QuotaReserved(
                workload=workload.key,
                uid=workload.uid,
                cluster_queue=queue.name,
                group=group,
                checks=awaited,
                pod_sets=pod_sets,
            )
        )

    def admit(self, workload: Workload, queue: Queue, pod_sets: tuple[dc.Assignment, ...], group: str | None) -> None:
        """For a workload that has an attempt already, this completes its adoption."""
        adopted = workload.attempt is not None
        self.record(
            dc.Admitted(
                workload=workload.key,
                uid=workload.uid,
                attempt=workload.attempts + (not adopted),
                cluster_queue=queue.name,
                group=group,
                executor=workload.executor,
                payload=workload.payload,
                pod_sets=pod_sets,
                adopted=adopted,
            )
        )

    def give_up(self, claim: Claim, by: str | None = None) -> None:
        """`by` is the workload that preempts it, if one does."""
        key, uid = claim.workload.key, claim.workload.uid
        if claim.kind == CHECKING:
            reason, until = (
                ("preempted", cooldown_until(claim.workload, self.state.time_ms)) if by else ("changed", None)
            )
            self.record(dc.QuotaReleased(workload=key, uid=uid, reason=reason, by=by, cooldown_until=until))
        elif claim.kind == HELD:
            self.record(dc.Unheld(workload=key, uid=uid, pod_sets=claim.assignments))
        else:
            self.record(dc.Unreserved(workload=key, uid=uid, nodes=tuple(sorted(claim.on_nodes))))

    def evict(self, attempt: Attempt, reason: str, by: str | None = None, rule: str | None = None) -> None:
        workload = attempt.workload
        eviction = dc.Evicted(
            workload=workload.key,
            uid=workload.uid,
            attempt=workload.attempts,
            reason=reason,
            by=by,
            rule=rule,
            executor=workload.executor,
        )
        self.record_from_rules_2(with_cooldown(self.state, eviction), eviction)
        if attempt.grace_end_ms == self.state.time_ms:
            self.release(attempt)

    def release(self, attempt: Attempt) -> None:
        state, workload = self.state, attempt.workload
        reason = "finished" if attempt.eviction is None else attempt.eviction.reason
        failure, back_off_s = retries.failure(workload, reason), retries.back_off_s(workload, reason)
        self.record(
            dc.Released(
                workload=workload.key,
                uid=workload.uid,
                attempt=workload.attempts,
                reason=reason,
                user=workload.user or None,
                account=attempt.account if state.rules.records_every_choice else None,
                cluster_queue=attempt.queue.name,
                started=None if attempt.started_ms is None else format_time(attempt.started_ms),
                not_before=format_time(state.time_ms + back_off_s * 1000) if back_off_s else None,
                spans=spans_until_now(state, attempt),
            )
        )
        if failure or workload.outcome:
            self.end(workload, failure)

    def end(self, workload: Workload, failure: str | None = None) -> None:
        outcome, reason = workload.outcome or "failed", failure or self.state.agenda.reasons.get(workload.uid)
        self.record(dc.Ended(workload=workload.key, uid=workload.uid, outcome=outcome, reason=reason))
