"""Runs a trace under a policy, until all of its jobs have ended or nothing more can happen."""

from collections.abc import Callable

from fairlog.formats.traces.jobs import Job, RowError, Trace
from fairlog.simulate.executor import Course
from fairlog.simulate.fitting import Fit
from fairlog.simulate.outcomes import Outcomes
from fairlog.simulate.virtual import VirtualPool, Watch, name_of_job
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.ledger import refusal_among

Advance = Callable[[int], object]
_DAY_MS = 86_400_000


def run_trace(trace: Trace, fit: Fit, advance: Advance = lambda _: None, watch: Watch | None = None) -> Outcomes:
    """Arrivals go before all else that happens at their moment."""
    jobs = trace.jobs
    # A start at the moment of admission matters only to a timeout, and is a third of all events.
    start_ms = None if fit.setup.settings.start_timeout_s is None else 0
    lengths_ms = [_length_ms(job) for job in jobs]
    virtual = VirtualPool(fit.policy.empty_pool(), lambda live: Course(lengths_ms[live.job], start_ms), watch)
    outcomes = virtual.recorder.outcomes
    outcomes.make_room(len(jobs))
    virtual.send(fit.opening(), jobs[0].submit_ms)
    for number, job in enumerate(jobs):
        while virtual.step(job.submit_ms) is not None:
            pass
        try:
            refusal = refusal_among(virtual.send(fit.submission(job, name_of_job(number)), job.submit_ms))
            if type(refusal) is Rejected:
                raise RowError(f"the policy refuses it ({refusal.reason})", refusal.message)
        except RowError as error:
            outcomes.leave_out(number, error.cause, trace.place(job.line) + (f": {error.value}" if error.value else ""))
        advance(1)
    # Jobs start over when they are evicted, so a policy can keep some from ever ending.
    patience_ms = _DAY_MS + 2 * max(lengths_ms)
    while virtual.step(outcomes.end_ms + patience_ms) is not None:
        advance(0)
    virtual.recorder.close(len(jobs))
    for live in virtual.recorder.live.values():
        cause = (
            "it was evicted each time before it could finish"
            if live.attempt
            else "it is behind a job that cannot start"
        )
        outcomes.leave_out(live.job, cause, trace.place(jobs[live.job].line))
    outcomes.notes += fit.notes
    return outcomes


def overruns(trace: Trace) -> int:
    return sum(_length_ms(job) < job.run_ms for job in trace.jobs)


def _length_ms(job: Job) -> int:
    return job.run_ms if job.limit_s is None else min(job.run_ms, job.limit_s * 1000)
