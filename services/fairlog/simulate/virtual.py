"""A pool with a virtual clock. It plays the scheduler, which ticks when a timer is due, and the executor."""

from collections.abc import Callable

from fairlog.engine.pool import Pool
from fairlog.simulate.executor import Course, Executor
from fairlog.simulate.live import Live
from fairlog.simulate.recorder import Recorder
from fairlog_schemas import decisions as dc
from fairlog_schemas import events as ev
from fairlog_schemas.codec import encode
from fairlog_schemas.ledger import Entry, refusal_among
from fairlog_schemas.records import Record

Decisions = tuple[dc.AnyDecision, ...]
Watch = Callable[[Entry, bytes], object]
_TICK = ev.ClockTicked()


def name_of_job(job: int) -> str:
    """Names in a trace need not be valid, and one that history used twice may be live twice in a rerun."""
    return f"job-{job}"


def job_named(name: str) -> int:
    return int(name.rpartition("-")[2])


class VirtualPool:
    """`watch` is shown each entry and its line."""

    def __init__(self, pool: Pool, course_of: Callable[[Live], Course | None], watch: Watch | None = None) -> None:
        self.pool = pool
        self.recorder = Recorder(pool, lambda event, _: job_named(event.name))
        self.executor = Executor(self.recorder.live, course_of)
        self._watch = watch

    def send(self, event: ev.AnyEvent, time_ms: int, *, late: bool = False) -> Decisions:
        self.recorder.before(time_ms)
        if self._watch is None:
            decisions = self.pool.suppose(event, time_ms, late=late)
        else:
            entry, line = self.pool.decide(Record(self.pool.name, encode(event), event), time_ms, late=late)
            self._watch(entry, line)
            decisions = entry.decisions
        if refusal_among(decisions) is None:
            self.recorder.after(ev.events_in(event), decisions)
        for decision in decisions:
            if type(decision) is dc.Admitted:
                self.executor.admitted(decision.uid, self.pool.time_ms)
            elif type(decision) is dc.Evicted:
                self.executor.evicted(decision.uid, self.pool.time_ms)
            elif type(decision) is dc.QuotaReserved:
                self.executor.reserved(decision.uid, self.pool.time_ms)
        return decisions

    def step(self, before_ms: int, *, ticks_before_ms: int | None = None) -> Decisions | None:
        """Send the next report or tick, if one is due before that time. At one moment, reports go first."""
        while True:
            report_ms, tick_ms = self.executor.next_ms(), self.pool.next_timer_ms()
            if tick_ms is not None and (tick_ms := max(tick_ms, self.pool.time_ms)) < before_ms:
                is_allowed = ticks_before_ms is None or tick_ms < ticks_before_ms
                if is_allowed and (report_ms is None or tick_ms < report_ms):
                    return self.send(_TICK, tick_ms)
            if report_ms is None or report_ms >= before_ms:
                return None
            if (report := self.executor.take()) is not None:
                return self.send(report, report_ms)
