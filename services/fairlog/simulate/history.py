"""A pool's ledger, taken apart into what people asked for and what their jobs did once they were admitted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from fairlog.engine.pool import Pool
from fairlog.formats.traces.jobs import Omissions
from fairlog.simulate.executor import Answer, Course
from fairlog.simulate.live import FAILURES
from fairlog.simulate.opening import opening_configuration, opening_work
from fairlog.simulate.outcomes import Outcomes
from fairlog.simulate.recorder import Recorder
from fairlog.simulate.setup import configuration_of
from fairlog.simulate.virtual import job_named, name_of_job
from fairlog_schemas import decisions as dc
from fairlog_schemas import events as ev
from fairlog_schemas.ledger import decode_entry
from fairlog_schemas.parts import RemainingPods
from fairlog_schemas.records import read_record
from fairlog_schemas.times import parse_time

_TURNING = (dc.Admitted, dc.Evicted, dc.Released, dc.Ended, dc.QuotaReserved, dc.QuotaReleased)
Turns = dict[int, tuple[str, ...]]  # by job: how an entry moved it through its life


class Step(Struct, frozen=True, gc=False):
    """An entry. `reports` are the places of its events that answer an admission or a check.

    The rest would be sent anyway. `timer_ms` is when a tick was due before it.
    """

    time_ms: int
    late: bool
    timer_ms: int | None
    events: tuple[ev.SingleEvent, ...]
    is_batch: bool
    reports: tuple[int, ...]
    turns: Turns


class PastJob(Struct, gc=False):
    """`courses` has one for each attempt that failed by itself, and then one for that which ran to the end."""

    name: str
    seq: int
    queue: str
    user: str
    groups: tuple[str, ...]
    courses: tuple[Course, ...] = ()
    stop_ms: int | None = None
    answer: Answer | None = None  # the last that settled its checks, if it had any


@dataclass(slots=True)
class _Running:
    admitted_ms: int
    start_ms: int | None = None
    evicted_ms: int | None = None
    avoid_nodes: tuple[str, ...] = ()
    resizes: tuple[tuple[int, tuple[RemainingPods, ...]], ...] = ()

    def course(self, length_ms: int | None, ending: Any = "succeeded") -> Course:
        return Course(length_ms, self.start_ms, ending, self.avoid_nodes, self.resizes)


class History(NamedTuple):
    """Jobs are numbered from 0, and steps from `seqs_skipped + 1`. `stop_ms` is how long evicted work took to stop.

    `today` is the configuration at the end, and `timer_ms` is when a tick was due then.
    """

    pool: str
    first_rules: int
    last_rules: int
    today: list[ev.ConfigEvent]
    timer_ms: int | None
    steps: list[Step]
    jobs: list[PastJob]
    stop_ms: int | None
    outcomes: Outcomes
    left_out: Omissions
    seqs_skipped: int = 0


def turns_of(decisions: Sequence[dc.AnyDecision], *, by_uid: bool = False) -> Turns:
    turns: Turns = {}
    for decision in decisions:
        if isinstance(decision, _TURNING):
            job = decision.uid - 1 if by_uid else job_named(decision.workload)
            turn = decision.reason if isinstance(decision, dc.Evicted) else type(decision).__name__
            if isinstance(decision, dc.QuotaReserved):
                turn += f" {decision.checks}"
            elif isinstance(decision, dc.Admitted):
                turn += "".join(f" {each.count}" for each in decision.pod_sets if each.count)
            turns[job] = (*turns.get(job, ()), turn)
    return turns


@dataclass
class HistoryReader:
    """Give it each further line of the pool's ledger, and then close it."""

    pool: Pool
    _first_rules: int = 0
    _steps: list[Step] = field(default_factory=list)
    _jobs: list[PastJob] = field(default_factory=list)
    _live: dict[str, int] = field(default_factory=dict)
    _latest: dict[str, int] = field(default_factory=dict)  # the last job of each name, which `after` means
    _running: dict[int, _Running] = field(default_factory=dict)
    _reserved_ms: dict[int, int] = field(default_factory=dict)
    _stops_ms: list[int] = field(default_factory=list)
    _left_out: Omissions = field(default_factory=Omissions)

    def __post_init__(self) -> None:
        self._recorder = Recorder(self.pool, lambda _, uid: self._job_of(uid))
        self._opening_jobs: dict[int, int] = {}  # by uid
        self._uids_skipped = self._seqs_skipped = 0
        if self.pool.seq:
            self._open()

    def _job_of(self, uid: int) -> int:
        return self._opening_jobs.get(uid, uid - 1 - self._uids_skipped)

    def _turns(self, decisions: Sequence[dc.AnyDecision]) -> Turns:
        return {self._job_of(number + 1): turns for number, turns in turns_of(decisions, by_uid=True).items()}

    def _open(self) -> None:
        """Two steps stand for all that came before: one configures the pool, and one brings its live work."""
        pool, configuration = self.pool, opening_configuration(self.pool)
        self._first_rules, self._seqs_skipped = pool.rules, pool.seq - 2
        self._recorder.after(configuration, ())
        self._steps.append(
            Step(pool.time_ms, False, None, tuple(self._take(each)[0] for each in configuration), True, (), {})
        )
        work, turns = list[ev.SingleEvent](), Turns()
        for uid, events, decisions in opening_work(pool):
            self._opening_jobs[uid], self._recorder.last_uid = len(self._jobs), uid - 1
            self._recorder.after(events, decisions)
            work += [self._take(each)[0] for each in events]
            self._follow(decisions)
            turns |= self._turns(decisions)
        self._steps.append(Step(pool.time_ms, False, None, tuple(work), True, (), turns))
        self._recorder.last_uid, self._uids_skipped = pool.state.last_uid, pool.state.last_uid - len(self._jobs)

    def add(self, line: bytes) -> None:
        timer_ms = self.pool.next_timer_ms()
        self._recorder.before(time_of_line(line))
        entry = self.pool.apply(line)
        self._first_rules = self._first_rules or entry.rules
        event = read_record(bytes(entry.event)).event
        events = () if isinstance(event, dc.Rejected) else ev.events_in(event)
        if isinstance(refusal := entry.refusal, dc.Rejected):
            for _ in (each for each in events if isinstance(each, ev.WorkloadArrival)):
                self._left_out.add(f"it was refused at the time ({refusal.reason})", f"seq {entry.seq}")
        if refusal is None:
            self._recorder.after(events, entry.decisions)
        taken = [] if refusal else [self._take(each) for each in events]
        self._follow(entry.decisions)
        reports = tuple(index for index, (_, is_report) in enumerate(taken) if is_report)
        turns = self._turns(entry.decisions)
        kept = tuple(each for each, _ in taken)
        self._steps.append(
            Step(self.pool.time_ms, entry.late, timer_ms, kept, isinstance(event, ev.Batch), reports, turns)
        )

    def close(self) -> History:
        for job, running in self._running.items():
            self._jobs[job].courses += (running.course(None),)
        outcomes = self._recorder.close(len(self._jobs), cut_at_ms=self.pool.time_ms)
        stop_ms = median_low(self._stops_ms) if self._stops_ms else None
        return History(
            pool=self.pool.name,
            first_rules=self._first_rules,
            last_rules=self.pool.rules,
            today=configuration_of(self.pool),
            timer_ms=self.pool.next_timer_ms(),
            steps=self._steps,
            jobs=self._jobs,
            stop_ms=stop_ms,
            outcomes=outcomes,
            left_out=self._left_out,
            seqs_skipped=self._seqs_skipped,
        )

    def _take(self, event: Any) -> tuple[ev.SingleEvent, bool]:
        """The event as a rerun sends it, and whether it answers an admission."""
        event = replace(event, pool=None, id=None, actor=None, time=None, comment=None)
        if isinstance(event, ev.ClockTicked) and event.late_from:
            return replace(event, late_from=max(1, event.late_from - self._seqs_skipped)), False
        if not isinstance(event, ev.WorkloadEvent):
            return event, False
        key, now_ms = f"{event.namespace}/{event.name}", self.pool.time_ms
        if isinstance(event, ev.WorkloadArrival):
            if isinstance(event, ev.WorkloadSubmitted) and event.after:
                named = ((each, self._latest.get(f"{event.namespace}/{each.name}")) for each in event.after)
                after = (
                    replace(each, name=name_of_job(job)) for each, job in named if job is not None
                )  # else long over
                event = replace(event, after=tuple(after))
            job = self._live[key] = self._latest[key] = len(self._jobs)
            self._jobs.append(PastJob(key, self.pool.seq, "", event.user or "", event.groups))
            if isinstance(event, ev.WorkloadAdopted):
                self._running[job] = _Running(now_ms, start_ms=0)
            arrival: Any = replace(event, name=name_of_job(job), payload=ev.NO_PAYLOAD)
            return arrival, False
        job = self._live[key]
        running = self._running.get(job)
        if running is not None:
            _note(running, event, now_ms)
        is_report = isinstance(event, ev.WorkloadChecked) or (
            running is not None and not isinstance(event, ev.WorkloadUpdated | ev.WorkloadDisplaced)
        )
        report: Any = replace(event, name=name_of_job(job), uid=None, attempt=None)
        return report, is_report

    def _follow(self, decisions: Sequence[dc.AnyDecision]) -> None:
        now_ms, released = self.pool.time_ms, dict[int, _Running]()
        for decision in decisions:
            if not isinstance(decision, dc.WorkloadDecision):
                continue
            number = self._job_of(decision.uid)
            job = self._jobs[number]
            self._follow_checks(job, decision)
            if isinstance(decision, dc.Queued | dc.Admitted):
                job.queue = job.queue or decision.cluster_queue
            if isinstance(decision, dc.Admitted):
                self._running.setdefault(number, _Running(now_ms))
            elif isinstance(decision, dc.Evicted):
                self._running[number].evicted_ms = now_ms
            elif isinstance(decision, dc.Released):
                running = self._running.pop(number)
                if decision.reason in FAILURES:
                    job.courses += (running.course(now_ms - running.admitted_ms, "lost"),)
                else:
                    released[number] = running
                had_grace = self.pool.eviction_grace_s or now_ms != running.evicted_ms
                if decision.reason == "preempted" and running.evicted_ms is not None and had_grace:
                    job.stop_ms = now_ms - running.evicted_ms
                    self._stops_ms.append(job.stop_ms)
            elif isinstance(decision, dc.Ended):
                if last := released.get(number):
                    job.courses += (last.course(now_ms - last.admitted_ms, decision.outcome),)
                if self._live.get(job.name) == number:
                    del self._live[job.name]

    def _follow_checks(self, job: PastJob, decision: dc.WorkloadDecision) -> None:
        now_ms = self.pool.time_ms
        if isinstance(decision, dc.QuotaReserved):
            self._reserved_ms[decision.uid], job.answer = now_ms, job.answer or Answer(None)
        elif isinstance(decision, dc.Admitted | dc.QuotaReleased) and decision.uid in self._reserved_ms:
            after_ms = now_ms - self._reserved_ms.pop(decision.uid)
            if isinstance(decision, dc.Admitted):
                job.answer = Answer(after_ms)
            elif decision.reason == "rejected":
                job.answer = Answer(after_ms, "rejected")


def _note(running: _Running, event: ev.WorkloadEvent, now_ms: int) -> None:
    if isinstance(event, ev.WorkloadStarted) and running.start_ms is None:
        running.start_ms = now_ms - running.admitted_ms
    elif isinstance(event, ev.WorkloadResized):
        running.resizes += ((now_ms - running.admitted_ms, event.pod_sets),)
    elif isinstance(event, ev.WorkloadLost):
        running.avoid_nodes = event.avoid_nodes


def time_of_line(line: bytes) -> int:
    try:
        return parse_time(decode_entry(line).time)
    except ValueError:
        return 0  # applying it names the fault
