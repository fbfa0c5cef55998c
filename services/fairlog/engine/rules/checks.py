"""Admission checks: which apply to a choice of flavors, and when room that awaits them is given up."""

from msgspec.structs import replace

from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Checking
from fairlog.engine.rules import retries
from fairlog.engine.rules.claims import is_still_allowed
from fairlog_schemas.decisions import Assignment, QuotaReleased
from fairlog_schemas.times import format_time


def checks_for(queue: Queue, assignments: tuple[Assignment, ...]) -> tuple[str, ...]:
    taken = _flavors(assignments)
    uses = [use for use in queue.policy.admission_checks if not use.flavors or any(f in use.flavors for f in taken)]
    return tuple(sorted({use.name for use in uses}))


def release_of(state: State, claim: Checking) -> QuotaReleased | None:
    """Why the room must be given up now, if it must."""
    workload, refusal = claim.workload, state.agenda.refusals.get(claim.workload.uid)
    release = QuotaReleased(workload=workload.key, uid=workload.uid, reason="changed")
    overdue = [name for name, due_ms in claim.awaited.items() if state.agenda.ticked and due_ms < state.time_ms]
    if refusal is not None:
        release = replace(release, reason=refusal.state, check=refusal.check, message=refusal.message)
    elif overdue:
        release = replace(release, reason="timeout", check=overdue[0])
    elif _still_stands(state, claim):
        return None
    if release.check is None or workload.outcome is not None:
        return release
    uses = [use for use in claim.queue.policy.admission_checks if use.name == release.check]
    failed = [f for f in _flavors(claim.assignments) if any(not use.flavors or f in use.flavors for use in uses)]
    asked_s = None if refusal is None else refusal.back_off_s
    not_before = format_time(state.time_ms + (asked_s or retries.next_back_off_s(workload)) * 1000)
    return replace(release, failed_flavors=tuple(failed), not_before=not_before)


def admitted_pod_sets(claim: Checking) -> tuple[Assignment, ...]:
    """With what the answers add."""
    return tuple(
        [replace(each, node_selector=claim.node_selector, tolerations=claim.tolerations) for each in claim.assignments]
    )


def _still_stands(state: State, claim: Checking) -> bool:
    """Like admitted work, it keeps its quota though that is cut."""
    nodes = state.cluster.nodes
    is_overfull = any(nodes[name].free.get(each, 0) < 0 for name, amounts in claim.on_nodes.items() for each in amounts)
    return (
        not is_overfull
        and is_still_allowed(state, claim)
        and claim.checks == checks_for(claim.queue, claim.assignments)
    )


def _flavors(assignments: tuple[Assignment, ...]) -> list[str]:
    return sorted({flavor for each in assignments for flavor in each.flavors.values()})
