"""Runs a pool's history again under another policy.

A job gets its recorded reports, each in its recorded place, for as long as it fares as it did. From the first
difference on, the executor model plays it, with the times that it took in reality. So a policy changes nothing but
what it really touches.
"""

from itertools import chain

from msgspec.structs import replace

from fairlog.configuration.objects import Key, key_of, object_of, objects_of
from fairlog.formats.traces.jobs import Omissions
from fairlog.simulate.executor import Answer, Course
from fairlog.simulate.history import History, Step, Turns, turns_of
from fairlog.simulate.live import Live
from fairlog.simulate.outcomes import Outcomes
from fairlog.simulate.policy import Policy
from fairlog.simulate.setup import NODE_EVENTS, Setup
from fairlog.simulate.trace_run import Advance
from fairlog.simulate.virtual import Decisions, VirtualPool, Watch, job_named, name_of_job
from fairlog.simulate.wording import counted
from fairlog_schemas import events as ev
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.ledger import refusal_among

Pins = dict[Key, ev.ConfigEvent]


def pins_of(history: History, policy: Policy, *, only_changes: bool) -> Pins:
    """The objects that hold from the start. With `only_changes`, one that is as it is today keeps its history."""
    settings, today = Setup(history.today).settings, objects_of(history.today)
    pins = policy.objects(settings, history.today)
    kept = [event for key, event in today.items() if key not in pins]
    is_on_nodes = getattr(pins.get(key_of(ev.PoolSet()), settings), "nodes", False)
    kept = [event for event in kept if is_on_nodes or not isinstance(event, NODE_EVENTS)]
    policy.checked(sorted([*kept, *pins.values()], key=lambda event: not isinstance(event, ev.PoolSet)))
    return {key: event for key, event in pins.items() if not only_changes or object_of(event) != today.get(key)}


class Rerun:
    def __init__(self, history: History, policy: Policy, pins: Pins, watch: Watch | None = None) -> None:
        self._history = history
        self._policy = policy
        self._pins = pins
        self._virtual = VirtualPool(policy.empty_pool(history.first_rules), self._course_of, watch)
        self._recorder = self._virtual.recorder
        self._refusals = Omissions()  # of what is no job
        self._modelled: set[int] = set()
        self._seqs: list[int] = []  # for each recorded entry, the seq at which the rerun came to it
        self._has_nodes = self._has_pinned_nodes = False

    def run(self, advance: Advance = lambda _: None) -> Outcomes:
        """It ends when history does, since nobody knows what would have arrived after that."""
        steps, virtual = self._history.steps, self._virtual
        self._pin(steps[0].time_ms, nodes=False)
        for seq, step in enumerate(steps, self._history.seqs_skipped + 1):
            # While a tick was due in history too, the rerun waits for that one, however long it took to come.
            self._run_until(step.time_ms, step.timer_ms)
            self._seqs.append(virtual.pool.seq + 1)
            self._play(step, seq)
            advance(1)
        self._run_until(steps[-1].time_ms + 1, self._history.timer_ms)
        outcomes = self._recorder.close(len(self._history.jobs), cut_at_ms=steps[-1].time_ms)
        for each in self._refusals.listed():
            outcomes.notes.append(f"{counted(each.count, 'time')}, first at {each.first}, {each.cause}.")
        return outcomes

    def _run_until(self, time_ms: int, recorded_timer_ms: int | None) -> None:
        while (decisions := self._virtual.step(time_ms, ticks_before_ms=recorded_timer_ms)) is not None:
            self._compare(decisions, {})

    def _pin(self, time_ms: int, *, nodes: bool) -> Decisions:
        """Nodes can be set only once the pool has them switched on."""
        events: list[ev.SingleEvent] = [pin for pin in self._pins.values() if isinstance(pin, NODE_EVENTS) == nodes]
        return self._send(events, time_ms, "the policy")

    def _play(self, step: Step, seq: int) -> None:
        events = [self._adapted(event, index in step.reports) for index, event in enumerate(step.events)]
        decisions: Decisions = ()
        if not self._has_pinned_nodes and self._has_nodes:
            self._has_pinned_nodes = True
            decisions += self._pin(step.time_ms, nodes=True)
        kept = [event for event in events if event is not None]
        decisions += self._send(kept, step.time_ms, f"seq {seq}", is_batch=step.is_batch, late=step.late)
        self._compare(decisions, step.turns)

    def _adapted(self, event: ev.SingleEvent, is_report: bool) -> ev.SingleEvent | None:
        if isinstance(event, ev.WorkloadReport):
            is_modelled = job_named(event.name) in self._modelled
            is_live = (event.namespace, event.name) in self._recorder.named
            return None if is_modelled and (is_report or not is_live) else event
        if isinstance(event, ev.ClockTicked):
            if event.late_from is None:
                return event
            return replace(event, late_from=self._seqs[min(event.late_from, len(self._seqs)) - 1])
        if isinstance(event, ev.WorkloadEvent):
            return event
        if isinstance(event, ev.LedgerRedacted):
            return None
        if isinstance(event, ev.PoolUpgraded):
            return None if self._policy.rules else event
        return None if key_of(event) in self._pins else self._policy.overridden(event)

    def _send(
        self, events: list[ev.SingleEvent], time_ms: int, place: str, *, is_batch: bool = True, late: bool = False
    ) -> Decisions:
        if not events:
            return ()
        decisions = self._virtual.send(ev.Batch(events=tuple(events)) if is_batch else events[0], time_ms, late=late)
        if not isinstance(refusal := refusal_among(decisions), Rejected):
            self._has_nodes |= any(isinstance(event, ev.PoolSet) and event.nodes for event in events)
            return decisions
        if is_batch:  # one event that this policy refuses must not take the others with it
            apart = [self._send([event], time_ms, place, is_batch=False, late=late) for event in events]
            return tuple(chain.from_iterable(apart))
        if isinstance(event := events[0], ev.WorkloadEvent):
            self._take_over(job_named(event.name))
        cause = f"the policy refuses a {ev.type_of(event)} ({refusal.reason})"
        if isinstance(event, ev.WorkloadArrival):
            self._recorder.outcomes.leave_out(job_named(event.name), cause, place)
        elif not isinstance(event, ev.WorkloadReport):
            self._refusals.add(cause, place)
        return ()

    def _compare(self, decisions: Decisions, recorded: Turns) -> None:
        if (turns := turns_of(decisions)) != recorded:
            for job in sorted(turns.keys() | recorded.keys()):
                if turns.get(job) != recorded.get(job):
                    self._take_over(job)

    def _take_over(self, job: int) -> None:
        if job not in self._modelled:
            self._modelled.add(job)
            namespace = self._history.jobs[job].name.partition("/")[0]
            if live := self._recorder.named.get((namespace, name_of_job(job))):
                self._virtual.executor.reserved(live.uid, self._virtual.pool.time_ms)
                self._virtual.executor.admitted(live.uid, self._virtual.pool.time_ms)
                self._virtual.executor.evicted(live.uid, self._virtual.pool.time_ms)

    def _course_of(self, live: Live) -> Course | None:
        """A job that never ran to its end has no known run time, and runs until something stops it."""
        if live.job not in self._modelled:
            return None
        job = self._history.jobs[live.job]
        course = Course(None, 0)
        if live.failures < len(job.courses):
            course = job.courses[live.failures]
        elif job.courses and job.courses[-1].ending != "lost":
            course = job.courses[-1]
        stop_ms = self._history.stop_ms if job.stop_ms is None else job.stop_ms
        return replace(course, stop_ms=stop_ms, answer=job.answer or Answer())
