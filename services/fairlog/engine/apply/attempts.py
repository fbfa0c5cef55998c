"""The beginning of an attempt, and the spans by which it is billed."""

from fairlog.engine.apply.books import rebooked
from fairlog.engine.apply.recent_usage import count_span
from fairlog.engine.model.state import State
from fairlog.engine.model.workloads import RUNNING, Attempt, Workload
from fairlog_schemas.decisions import NO_FLAVOR, Assignment, Span
from fairlog_schemas.quantity import Quantity, Resources
from fairlog_schemas.times import format_time


def new_attempt(state: State, workload: Workload, cluster_queue: str, assignments: tuple[Assignment, ...]) -> Attempt:
    """It is not on the books yet."""
    state.admissions += 1
    workload.attempts += 1
    attempt = workload.attempt = Attempt(RUNNING, workload, state.queues["cluster_queue", cluster_queue], assignments)
    workload.shape, workload.failed_flavors = attempt.shape, ()
    attempt.begin(state.admissions, state.seq, state.time_ms, state.late)
    return attempt


def restart_clock(state: State, attempt: Attempt) -> None:
    """Its executor heard of it only now, so its deadlines and its bill count from here."""
    with rebooked(state, [attempt]):
        attempt.admitted_ms = attempt.span_start_ms = state.time_ms
        attempt.late, attempt.spans = False, ()


def spans_until_now(state: State, attempt: Attempt) -> tuple[Span, ...]:
    resources: dict[str, Resources] = {}
    for (flavor, resource), amount in attempt.charges.items():
        resources.setdefault(flavor, {})[resource] = Quantity.from_milli(amount)
    for resource, amount in attempt.shape.total.items() if attempt.shape.metering.may_leave_uncharged else ():
        with_flavors = sum([each for key, each in attempt.charges.items() if key[0] and key[1] == resource])
        if amount > with_flavors:  # what needs no quota is billed all the same
            resources.setdefault(NO_FLAVOR, {})[resource] = Quantity.from_milli(amount - with_flavors)
    start_ms = state.time_ms if attempt.late else attempt.span_start_ms
    span = Span(start=format_time(start_ms), end=format_time(state.time_ms), group=attempt.group, resources=resources)
    return (*attempt.spans, span)


def begin_span(state: State, attempt: Attempt) -> None:
    if state.recent_usage is not None:
        count_span(state, state.recent_usage, attempt)
    attempt.spans = spans_until_now(state, attempt)
    attempt.span_start_ms = state.time_ms
