"""The two things that can be studied under several policies: a trace, and a pool's history."""

from collections.abc import Sequence
from contextlib import aclosing
from statistics import fmean
from unicodedata import normalize

from fairlog.audit.following import last_checkpoint
from fairlog.audit.moments import Moment
from fairlog.audit.replica import Replica
from fairlog.audit.source import Origin, archived_pool, no_pool, read_lines
from fairlog.errors import InputError
from fairlog.formats.traces.jobs import Amounts, Trace
from fairlog.log.entries import Head
from fairlog.simulate.fitting import Fit
from fairlog.simulate.history import History, HistoryReader, time_of_line
from fairlog.simulate.outcomes import Outcomes
from fairlog.simulate.policy import Policy
from fairlog.simulate.prices import Prices
from fairlog.simulate.report import Report, Study
from fairlog.simulate.rerun import Rerun, pins_of
from fairlog.simulate.summary import Owned, Summary, first_that_divides, team_of
from fairlog.simulate.trace_run import Advance, overruns, run_trace
from fairlog.simulate.wording import counted, some, span

AS_IT_WAS = "as it was"
TEAMS_OF_A_TRACE, TEAMS_OF_A_HISTORY = ("group", "queue", "user"), ("queue", "group", "user")
Runs = Sequence[tuple[str, Outcomes]]


def study_trace(
    trace: Trace,
    policies: Sequence[Policy],
    *,
    capacity: Amounts | None = None,
    queue: str | None = None,
    by: str | None = None,
    prices: Prices | None = None,
    advance: Advance = lambda _: None,
) -> Study:
    fits = [Fit(trace, policy, capacity or {}, queue) for policy in policies]  # so that a bad one fails at once
    runs = [(policy.name, run_trace(trace, fit, advance)) for policy, fit in zip(policies, fits, strict=True)]
    return study_of_trace(trace, runs, by or first_that_divides(trace.jobs, TEAMS_OF_A_TRACE), prices)


def study_of_trace(trace: Trace, runs: Runs, by: str, prices: Prices | None) -> Study:
    summaries = Summary(trace.jobs, by, prices).runs(runs, lambda job: trace.place(trace.jobs[job].line))
    if not any(run.jobs for run in summaries):
        omission = summaries[0].left_out[0]
        raise InputError(f"no job of {trace.name} can run under {runs[0][0]}: {omission.cause} ({omission.first})")
    report = Report(
        source=trace.name,
        jobs=len(trace.jobs),
        by=by,
        left_out=trace.left_out.listed(),
        notes=[*trace.notes, *_remarks_on(trace), *_look_alikes(trace.jobs)],
        runs=summaries,
    )
    return Study(report, [outcomes for _, outcomes in runs])


def _remarks_on(trace: Trace) -> list[str]:
    remarks = []
    if late := overruns(trace):
        remarks.append(f"{counted(late, 'job')} ran past the time limit in the trace, and will end at it here.")
    if waits_ms := [max(0, job.start_ms - job.submit_ms) for job in trace.jobs if job.start_ms is not None]:
        remarks.append(f"Under the trace's own scheduler, the mean wait was {span(fmean(waits_ms) / 1000)}.")
    return remarks


def _look_alikes(jobs: Sequence[Owned]) -> list[str]:
    notes, owners = [], {(job.queue, job.user, job.groups): job for job in jobs}.values()
    for by in TEAMS_OF_A_HISTORY:
        alike: dict[str, list[str]] = {}
        for name in sorted({team_of(job, by) for job in owners}):
            visible = "".join(filter(str.isprintable, normalize("NFKC", name)))
            alike.setdefault(visible.casefold().strip(" ."), []).append(ascii(name))
        if found := [" and ".join(names) for names in alike.values() if len(names) > 1]:
            notes.append(f"These {by}s are counted apart, though their names look alike: {some(found)}.")
    return notes


async def read_history(origin: Origin, pool: str, since_ms: int | None = None, until_ms: int | None = None) -> History:
    """From `since_ms` to before `until_ms`. With an archive, it reads little more than that."""
    start = Replica(pool)
    before = None if since_ms is None else Moment(time_ms=since_ms - 1)
    if before and (archived := await archived_pool(origin, pool)) and (segment := last_checkpoint(archived, before)):
        await start.load_checkpoint(archived, segment)
    reader = None
    async with aclosing(read_lines(origin, pool, Head(start.pool.seq, start.pool.head))) as batches:
        async for lines in batches:
            if before and reader is None:
                start.apply([each.line for each in lines], before)
            due = [each.line for each in lines if each.seq > start.pool.seq]
            kept = [line for line in due if until_ms is None or time_of_line(line) < until_ms]
            for line in kept:
                reader = reader or HistoryReader(start.pool)
                reader.add(line)
            if len(kept) < len(due):
                break
    if reader is None:
        is_bounded = since_ms is not None or until_ms is not None
        raise InputError(f'pool "{pool}" has no entry in that period; choose another') if is_bounded else no_pool(pool)
    history = reader.close()
    if not history.jobs:
        raise InputError(
            f'pool "{pool}" has had no workloads, so there is nothing to rerun; choose another with --pool'
        )
    return history


def study_history(
    history: History,
    policies: Sequence[Policy],
    *,
    is_whatif: bool,
    by: str | None = None,
    prices: Prices | None = None,
    advance: Advance = lambda _: None,
) -> Study:
    """A what-if puts what really happened first, and changes only the objects that differ from today's."""
    all_pins = [pins_of(history, policy, only_changes=is_whatif) for policy in policies]
    runs = [(AS_IT_WAS, history.outcomes)] if is_whatif else []
    for policy, pins in zip(policies, all_pins, strict=True):
        outcomes = Rerun(history, policy, pins).run(advance)
        if is_whatif and pins:
            outcomes.notes.append(f"It changes {some([str(key) for key in pins])}.")
        elif is_whatif and policy.statements and policy.strategy is None:
            outcomes.notes.append("It is the same as today's configuration.")
        runs.append((policy.name, outcomes))
    return study_of_history(history, runs, by or first_that_divides(history.jobs, TEAMS_OF_A_HISTORY), prices)


def study_of_history(history: History, runs: Runs, by: str, prices: Prices | None) -> Study:
    notes = _look_alikes(history.jobs)
    if history.seqs_skipped:
        notes.append("It begins with the work that was live then. Waits, budgets and recent usage count from there.")
    if history.outcomes.start_ms == history.outcomes.end_ms:
        notes.append("All of this history happens at one moment, so nothing waits for any time. Give events a `time`.")
    if unknown := sum(not job.courses or job.courses[-1].length_ms is None for job in history.jobs):
        notes.append(
            f"{counted(unknown, 'job')} had not run to the end. In a rerun they run until something stops them."
        )
    report = Report(
        source=f"pool {history.pool}, to seq {history.seqs_skipped + len(history.steps)}",
        jobs=len(history.jobs),
        by=by,
        left_out=history.left_out.listed(),
        notes=notes,
        runs=Summary(history.jobs, by, prices).runs(runs, lambda job: f"seq {history.jobs[job].seq}"),
    )
    return Study(report, [outcomes for _, outcomes in runs])
