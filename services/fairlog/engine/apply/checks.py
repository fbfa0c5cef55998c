"""Room that awaits admission checks: its beginning, the answers, and its end."""

from fairlog.engine.apply.books import book
from fairlog.engine.model.state import State
from fairlog.engine.model.workloads import CHECKING, Checking, Workload
from fairlog_schemas.decisions import QuotaReleased, QuotaReserved
from fairlog_schemas.events import WorkloadChecked
from fairlog_schemas.times import parse_time


def begin_checks(state: State, workload: Workload, decision: QuotaReserved) -> None:
    claim = Checking(CHECKING, workload, state.queues["cluster_queue", decision.cluster_queue], decision.pod_sets)
    state.admissions += 1
    timeouts = {name: state.catalog.admission_checks[name].timeout_s for name in decision.checks}
    due_ms = {name: state.time_ms + seconds * 1000 for name, seconds in timeouts.items()}
    claim.begin(state.admissions, state.time_ms, state.late, due_ms)
    claim.charge_to(decision.group)
    workload.claim, workload.shape = claim, claim.shape
    book(state, claim, 1)


def restart_timeouts(state: State, claim: Checking) -> None:
    claim.awaited = {name: due_ms + state.time_ms - claim.since_ms for name, due_ms in claim.awaited.items()}
    claim.since_ms, claim.late = state.time_ms, False


def note_answer(state: State, claim: Checking, event: WorkloadChecked) -> None:
    workload = claim.workload
    if event.state == "rejected":
        state.agenda.refusals[workload.uid], state.agenda.reasons[workload.uid] = event, "admission_check"
        workload.outcome = "failed"
        state.free_name(workload, "failed")
    elif event.state == "retry":
        state.agenda.refusals.setdefault(workload.uid, event)
    elif claim.awaited.pop(event.check, None) is not None:
        claim.node_selector = claim.node_selector | event.node_selector
        claim.tolerations = tuple(dict.fromkeys([*claim.tolerations, *event.tolerations]))


def note_failure(workload: Workload, decision: QuotaReleased) -> None:
    if decision.not_before is not None:
        workload.check_failures += 1
        workload.not_before_ms = parse_time(decision.not_before)
    failed = decision.failed_flavors
    workload.failed_flavors = (*[name for name in workload.failed_flavors if name not in failed], *failed)
