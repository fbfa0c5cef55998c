"""Runs a pool's history again under another policy.

A job gets its recorded reports, each in its recorded place, for as long as it fares as it did. From the first
difference on, the executor model plays it, with the times that it took in reality. So a policy changes nothing but
what it really touches.
"""

from msgspec.structs import replace

from fairlog.configuration.objects import Key, key_of, object_of, objects_of
from fairlog.engine.workloads import Workload
from fairlog.simulate.executor import Course
from fairlog.simulate.history import History, Step, Turns, turns_of
from fairlog.simulate.policy import Policy
from fairlog.simulate.recorder import Outcomes
from fairlog.simulate.trace_run import Advance
from fairlog.simulate.virtual import VirtualPool, Watch, job_named, name_of_job
from fairlog_schemas import events as ev
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.ledger import Entry

Pins = dict[Key, ev.ConfigEvent]
_NODE_EVENTS = (ev.NodeSet, ev.NodeDeleted, ev.NodeCordoned, ev.NodeUncordoned)


def pins_of(history: History, policy: Policy, *, only_changes: bool) -> Pins:
    """The objects that hold from the start. With `only_changes`, one that is as it is today keeps its history."""
    catalog = history.pool.state.catalog
    today = objects_of(catalog.events())
    pins = policy.objects(catalog.settings)
    kept = [event for key, event in today.items() if key not in pins]
    is_on_nodes = getattr(pins.get(key_of(ev.PoolSet()), catalog.settings), "nodes", False)
    kept = [event for event in kept if is_on_nodes or not isinstance(event, _NODE_EVENTS)]
    policy.checked(sorted([*kept, *pins.values()], key=lambda event: not isinstance(event, ev.PoolSet)))
    return {key: event for key, event in pins.items() if not only_changes or object_of(event) != today.get(key)}


class Rerun:
    def __init__(self, history: History, policy: Policy, pins: Pins, watch: Watch | None = None) -> None:
        self._history = history
        self._policy = policy
        self._pins = pins
        self._virtual = VirtualPool(self._course_of, watch)
        self._state = self._virtual.pool.state
        self._left_out = self._virtual.recorder.outcomes.left_out
        self._modelled: set[int] = set()
        self._seqs: list[int] = []  # for each recorded entry, the seq at which the rerun came to it
        self._has_pinned_nodes = False

    def run(self, advance: Advance = lambda _: None) -> Outcomes:
        """It ends when history does, since nobody knows what would have arrived after that."""
        steps, virtual = self._history.steps, self._virtual
        self._pin(steps[0].time_ms, nodes=False)
        for seq, step in enumerate(steps, 1):
            # While a tick was due in history too, the rerun waits for that one, however long it took to come.
            self._run_until(step.time_ms, step.timer_ms)
            self._seqs.append(virtual.pool.seq + 1)
            self._play(step, seq)
            advance(1)
        self._run_until(steps[-1].time_ms + 1, self._history.pool.next_timer_ms())
        return virtual.recorder.close(len(self._history.jobs), cut_at_ms=steps[-1].time_ms)

    def _run_until(self, time_ms: int, recorded_timer_ms: int | None) -> None:
        while entry := self._virtual.step(time_ms, ticks_before_ms=recorded_timer_ms):
            self._compare([entry], {})

    def _pin(self, time_ms: int, *, nodes: bool) -> list[Entry]:
        """Nodes can be set only once the pool has them switched on."""
        events: list[ev.SingleEvent] = [pin for pin in self._pins.values() if isinstance(pin, _NODE_EVENTS) == nodes]
        return self._send(events, time_ms, "the policy")

    def _play(self, step: Step, seq: int) -> None:
        events = [self._adapted(event, index in step.reports) for index, event in enumerate(step.events)]
        entries = []
        if not self._has_pinned_nodes and self._state.catalog.settings.nodes:
            self._has_pinned_nodes = True
            entries += self._pin(step.time_ms, nodes=True)
        kept = [event for event in events if event is not None]
        entries += self._send(kept, step.time_ms, f"seq {seq}", is_batch=step.is_batch, late=step.late)
        self._compare(entries, step.turns)

    def _adapted(self, event: ev.SingleEvent, is_report: bool) -> ev.SingleEvent | None:
        if isinstance(event, ev.WorkloadReport):
            is_modelled = job_named(event.name) in self._modelled
            is_live = f"{event.namespace}/{event.name}" in self._state.workloads
            return None if is_modelled and (is_report or not is_live) else event
        if isinstance(event, ev.ClockTicked):
            if event.late_from is None:
                return event
            return replace(event, late_from=self._seqs[min(event.late_from, len(self._seqs)) - 1])
        if isinstance(event, ev.WorkloadEvent):
            return event
        return None if key_of(event) in self._pins else self._policy.overridden(event)

    def _send(
        self, events: list[ev.SingleEvent], time_ms: int, place: str, *, is_batch: bool = True, late: bool = False
    ) -> list[Entry]:
        if not events:
            return []
        entry = self._virtual.send(ev.Batch(events=tuple(events)) if is_batch else events[0], time_ms, late=late)
        if not isinstance(refusal := entry.refusal, Rejected):
            return [entry]
        if is_batch:  # one event that this policy refuses must not take the others with it
            return [each for event in events for each in self._send([event], time_ms, place, is_batch=False, late=late)]
        if isinstance(event := events[0], ev.WorkloadEvent):
            self._take_over(job_named(event.name))
        if not isinstance(event, ev.WorkloadReport):
            self._left_out.add(f"the policy refuses a {ev.type_of(event)} ({refusal.reason})", place)
        return []

    def _compare(self, entries: list[Entry], recorded: Turns) -> None:
        turns = turns_of([decision for entry in entries for decision in entry.decisions])
        if turns != recorded:
            for job in sorted(turns.keys() | recorded.keys()):
                if turns.get(job) != recorded.get(job):
                    self._take_over(job)

    def _take_over(self, job: int) -> None:
        if job not in self._modelled:
            self._modelled.add(job)
            namespace = self._history.jobs[job].name.partition("/")[0]
            if workload := self._state.workloads.get(f"{namespace}/{name_of_job(job)}"):
                self._virtual.executor.admitted(workload.uid)
                self._virtual.executor.evicted(workload.uid)

    def _course_of(self, workload: Workload) -> Course | None:
        """A job that never ran to its end has no known run time, and runs until something stops it."""
        if (number := job_named(workload.key)) not in self._modelled:
            return None
        job = self._history.jobs[number]
        course = Course(None, 0)
        if workload.failures < len(job.courses):
            course = job.courses[workload.failures]
        elif job.courses and job.courses[-1].ending != "lost":
            course = job.courses[-1]
        return replace(course, stop_ms=self._history.stop_ms if job.stop_ms is None else job.stop_ms)
