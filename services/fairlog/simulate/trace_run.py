"""Runs a trace under a policy, until all of its jobs have ended or nothing more can happen."""

from collections.abc import Callable

from fairlog.engine.deciding.backfill import could_ever_fit
from fairlog.engine.routes import why_out_of_line
from fairlog.engine.state import State
from fairlog.engine.workloads import Workload
from fairlog.formats.traces.jobs import Job, RowError, Trace
from fairlog.simulate.executor import Course
from fairlog.simulate.fitting import Fit
from fairlog.simulate.recorder import Outcomes
from fairlog.simulate.virtual import VirtualPool, Watch, job_named, name_of_job
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.events import Batch

Advance = Callable[[int], object]
_DAY_MS = 86_400_000


def run_trace(trace: Trace, fit: Fit, advance: Advance = lambda _: None, watch: Watch | None = None) -> Outcomes:
    """Arrivals go before all else that happens at their moment."""
    jobs = trace.jobs

    def course_of(workload: Workload) -> Course:
        # A start at the moment of admission matters only to a timeout, and is a third of all events.
        confirms = virtual.pool.state.catalog.settings.start_timeout_s is not None
        return Course(_length_ms(jobs[job_named(workload.key)]), 0 if confirms else None)

    virtual = VirtualPool(course_of, watch)
    outcomes = virtual.recorder.outcomes
    virtual.send(Batch(events=tuple(fit.configuration)), jobs[0].submit_ms)
    for number, job in enumerate(jobs):
        while virtual.step(job.submit_ms):
            pass
        try:
            refusal = virtual.send(fit.submission(job, name_of_job(number)), job.submit_ms).refusal
            if isinstance(refusal, Rejected):
                raise RowError(f"the policy refuses it ({refusal.reason})", refusal.message)
        except RowError as error:
            outcomes.left_out.add(error.cause, f"line {job.line}" + (f": {error.value}" if error.value else ""))
        advance(1)
    # Jobs start over when they are evicted, so a policy can keep some from ever ending.
    patience_ms = _DAY_MS + 2 * max(map(_length_ms, jobs))
    while virtual.step(outcomes.end_ms + patience_ms):
        pass
    for workload in virtual.pool.state.by_uid.values():
        place = f"line {jobs[job_named(workload.key)].line}"
        outcomes.left_out.add(_why_unfinished(virtual.pool.state, workload), place)
    outcomes.notes += fit.notes
    return virtual.recorder.close(len(jobs))


def overruns(trace: Trace) -> int:
    return sum(_length_ms(job) < job.run_ms for job in trace.jobs)


def _length_ms(job: Job) -> int:
    return job.run_ms if job.limit_s is None else min(job.run_ms, job.limit_s * 1000)


def _why_unfinished(state: State, workload: Workload) -> str:
    if workload.attempts:
        return "it was evicted each time before it could finish"
    if workload.line is None:
        return f"it never got into a line ({why_out_of_line(workload)})"
    if not could_ever_fit(state, workload.line, workload):
        return "it is larger than its queue or the nodes could ever admit"
    return "it never started: a limit or a stopped queue holds it, or it is behind a job that cannot start"
