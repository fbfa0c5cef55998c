"""The jobs that advice is about: a trace or a pool's history, either of which can be cut in two."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from dataclasses import replace as changed
from typing import Any, Protocol, Self

from msgspec.structs import replace

from fairlog.configuration.objects import Objects, key_of, objects_of
from fairlog.formats.traces.jobs import Amounts, Trace
from fairlog.simulate.fitting import Fit
from fairlog.simulate.history import History, Step
from fairlog.simulate.outcomes import Outcomes
from fairlog.simulate.policy import Policy
from fairlog.simulate.prices import Prices
from fairlog.simulate.report import Study
from fairlog.simulate.rerun import Rerun
from fairlog.simulate.setup import NODE_EVENTS, Setup
from fairlog.simulate.studies import Runs, study_of_history, study_of_trace
from fairlog.simulate.summary import Owned
from fairlog.simulate.trace_run import Advance, run_trace
from fairlog.simulate.virtual import job_named, name_of_job
from fairlog_schemas import events as ev


class Subject(Protocol):
    """`today` is the whole configuration that a search starts from."""

    @property
    def today(self) -> Objects: ...
    @property
    def jobs(self) -> Sequence[Owned]: ...

    def wanted_labels(self) -> set[str]:
        """The keys by which the jobs choose their nodes."""

    def part(self, numbers: range) -> Self:
        """Only these jobs, numbered from 0."""

    def arrival_ms(self, job: int) -> int: ...

    def run(self, configuration: Objects, advance: Advance) -> Outcomes:
        """Raise InputError if the configuration is not valid."""

    def study(self, runs: Runs, by: str, prices: Prices) -> Study: ...

    def to_apply(self, configuration: Objects) -> Objects:
        """Less what was made up only to run the jobs."""


@dataclass(frozen=True)
class TraceSubject:
    trace: Trace
    policy: Policy
    queue: str | None
    today: Objects

    @classmethod
    def of(cls, trace: Trace, policy: Policy, capacity: Amounts, queue: str | None) -> Self:
        """The machine is that of the whole trace, whichever part is run."""
        fit = Fit(trace, policy, capacity, queue)
        noted = changed(trace, notes=[*trace.notes, *fit.notes])
        return cls(noted, policy, queue, {key_of(event): event for event in fit.configuration})

    @property
    def jobs(self) -> Sequence[Owned]:
        return self.trace.jobs

    def wanted_labels(self) -> set[str]:
        return self._fit(self.today).gpu_types.labels

    def part(self, numbers: range) -> Self:
        return changed(self, trace=changed(self.trace, jobs=self.trace.jobs[numbers.start : numbers.stop]))

    def arrival_ms(self, job: int) -> int:
        return self.trace.jobs[job].submit_ms

    def run(self, configuration: Objects, advance: Advance) -> Outcomes:
        fit = self._fit(configuration)
        fit.notes.clear()  # the trace has those of the whole
        return run_trace(self.trace, fit, advance)

    def study(self, runs: Runs, by: str, prices: Prices) -> Study:
        return study_of_trace(self.trace, runs, by, prices)

    def to_apply(self, configuration: Objects) -> Objects:
        given = self.policy.objects()
        new = {key: event for key, event in configuration.items() if event != self.today.get(key)}
        if not Setup(given.values()).cluster_queues or any(isinstance(event, ev.NodeSet) for event in new.values()):
            return configuration
        return {key: event for key, event in given.items() if key in configuration} | new

    def _fit(self, configuration: Objects) -> Fit:
        return Fit(self.trace, self.policy.of(configuration.values()), {}, self.queue)


@dataclass(frozen=True)
class HistorySubject:
    history: History
    policy: Policy
    today: Objects

    @classmethod
    def of(cls, history: History, policy: Policy, *, is_sizing: bool) -> Self:
        """Today's configuration and rules hold from the start. Nodes come and go as they did, unless being sized."""
        today = objects_of(event for event in history.today if is_sizing or not isinstance(event, NODE_EVENTS))
        today |= policy.objects(Setup(history.today).settings)
        if is_sizing:
            history = history._replace(steps=[_with(step, _unless_configuration) for step in history.steps])
        return cls(history, changed(policy, rules=policy.rules or history.last_rules), today)

    @property
    def jobs(self) -> Sequence[Owned]:
        return self.history.jobs

    def wanted_labels(self) -> set[str]:
        events = (event for step in self.history.steps for event in step.events)
        wanted: set[str] = set()
        for pods in (pods for event in events if isinstance(event, ev.WorkloadSubmitted) for pods in event.pod_sets):
            wanted.update(
                pods.node_selector, (each.key for term in pods.node_affinity for each in term.match_expressions)
            )
        return wanted

    def part(self, numbers: range) -> Self:
        def renumbered(event: Any) -> Any:
            if not isinstance(event, ev.WorkloadEvent):
                return event
            job = job_named(event.name)
            return replace(event, name=name_of_job(job - numbers.start)) if job in numbers else None

        steps = [
            replace(
                _with(step, renumbered), turns={n - numbers.start: t for n, t in step.turns.items() if n in numbers}
            )
            for step in self.history.steps
        ]
        jobs = self.history.jobs[numbers.start : numbers.stop]
        return changed(self, history=self.history._replace(steps=steps, jobs=jobs))

    def arrival_ms(self, job: int) -> int:
        history = self.history
        return history.steps[max(0, history.jobs[job].seq - history.seqs_skipped - 1)].time_ms

    def run(self, configuration: Objects, advance: Advance) -> Outcomes:
        policy = self.policy.of(configuration.values())
        pins = policy.objects()
        policy.checked(pins.values())
        return Rerun(self.history, policy, pins).run(advance)

    def study(self, runs: Runs, by: str, prices: Prices) -> Study:
        return study_of_history(self.history, runs, by, prices)

    def to_apply(self, configuration: Objects) -> Objects:
        return configuration


def _unless_configuration(event: ev.SingleEvent) -> ev.SingleEvent | None:
    return None if isinstance(event, ev.ConfigEvent) else event


def _with(step: Step, change: Callable[[ev.SingleEvent], ev.SingleEvent | None]) -> Step:
    """Each event changed, or dropped for None."""
    kept = [(event, index in step.reports) for index, old in enumerate(step.events) if (event := change(old))]
    reports = tuple(index for index, (_, is_report) in enumerate(kept) if is_report)
    return replace(step, events=tuple(event for event, _ in kept), reports=reports)
