"""What events would do to a pool, decided on a copy."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from fairlog.engine.pool import Pool
from fairlog.engine.queries import State, Workload
from fairlog.explain.forecast import estimate_start_ms
from fairlog.explain.reasons import first_reason
from fairlog.explain.results import DryRun, Effect, Verdict
from fairlog.explain.story import ending_words
from fairlog.explain.words import how_evicted, listed, moment, whereabouts
from fairlog_schemas import decisions as dc
from fairlog_schemas.records import Record

_MOST_WAITS_EXPLAINED = 100


def dry_run(pool: Pool, records: Iterable[Record], *, now_ms: int = 0, required: int = 0) -> DryRun:
    """As on Kafka, an event's own `time` does not count. It stops if one of the first `required` is rejected."""
    copy, verdicts = Pool.restore(pool.snapshot()), []
    for record in records:
        entry, _ = copy.decide(record, now_ms)
        rejection = entry.refusal if isinstance(entry.refusal, dc.Rejected) else None
        verdicts.append(Verdict(rejection=rejection, decisions=entry.decisions))
        if rejection and len(verdicts) <= required:
            break
    decisions = [decision for verdict in verdicts for decision in verdict.decisions]
    effects = [effect for decision in decisions if (effect := _effect(copy.state, decision))]
    waits = _waits(pool.state, copy.state, decisions)
    effects += [_with_estimate(copy, *waits)] if len(waits) == 1 else waits
    counts = Counter(effect.outcome for effect in effects)
    counts.update("rejected" for verdict in verdicts if verdict.rejection)
    summary = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items())
    return DryRun(
        pool=pool.name,
        seq=pool.seq,
        summary=summary or "nothing would be admitted or evicted",
        effects=tuple(effects),
        verdicts=tuple(verdicts),
    )


def _with_estimate(copy: Pool, wait: Effect) -> Effect:
    """This uses the copy up."""
    workload = copy.state.workloads[wait.workload]
    if first_reason(copy.state, workload).permanent:
        return wait
    start_ms = estimate_start_ms(copy, workload.uid, copy.time_ms)
    return wait if start_ms is None else replace(wait, estimated_start=moment(start_ms))


def _effect(after: State, decision: dc.AnyDecision) -> Effect | None:
    match decision:
        case dc.Admitted():
            verb = "adopted in" if decision.adopted else "admitted to"
            outcome, words = "admitted", f"would be {verb} {whereabouts(decision.cluster_queue, decision.pod_sets)}"
        case dc.Evicted():
            outcome, words = "evicted", f"would be {how_evicted(decision)}"
        case dc.Held() if _still_claims(after, decision):
            where = whereabouts(decision.cluster_queue, decision.pod_sets)
            outcome, words = "held", f"would be admitted to {where} once the evicted work has stopped"
        case dc.QuotaReserved() if _still_claims(after, decision):
            where = whereabouts(decision.cluster_queue, decision.pod_sets)
            outcome, words = "checking", f"would be admitted to {where} once {listed(decision.checks)} said ready"
        case dc.Moved():
            nodes = [name for each in decision.pod_sets for name in each.nodes]
            outcome, words = "moved", f"would go on, on {listed(list(dict.fromkeys(nodes)))}"
        case dc.Reserved() if _still_claims(after, decision):
            outcome, words = "reserved", f"would reserve {listed(decision.nodes)}"
        case dc.Ended():
            outcome, words = "ended", f"would end: it {ending_words(decision.outcome, decision.reason)}"
        case _:
            return None
    return Effect(workload=decision.workload, outcome=outcome, message=f"{decision.workload} {words}")


def _still_claims(after: State, decision: dc.Held | dc.Reserved | dc.QuotaReserved) -> bool:
    workload = after.by_uid.get(decision.uid)
    claim = workload.claim if workload else None
    return claim is not None and claim.assignments is decision.pod_sets


def _waits(before: State, after: State, decisions: list[dc.AnyDecision]) -> list[Effect]:
    """Of new work, and of work that has changed lines, lost its line or lost the quota that was held for it."""
    evicted = {decision.uid for decision in decisions if isinstance(decision, dc.Evicted)}
    effects: list[Effect] = []
    for uid, workload in after.by_uid.items():
        if workload.attempt or uid in evicted or workload.is_charged_to_its_owners:
            continue
        old = before.by_uid.get(uid)
        if old and not old.is_charged_to_its_owners and _line_of(old) == _line_of(workload):
            continue
        words = "would wait"
        if len(effects) < _MOST_WAITS_EXPLAINED:
            reason = first_reason(after, workload)
            words = f"{'would never start' if reason.permanent else words}: {reason.message}"
        effects.append(Effect(workload=workload.key, outcome="waiting", message=f"{workload.key} {words}"))
    return effects


def _line_of(workload: Workload) -> str | None:
    return workload.queued_in.name if workload.queued_in else None
