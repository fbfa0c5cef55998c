"""A pool with a virtual clock. It plays the scheduler, which ticks when a timer is due, and the executor."""

from collections.abc import Callable

from fairlog.engine.pool import Pool
from fairlog.simulate.executor import Course, Executor
from fairlog.simulate.live import Live
from fairlog.simulate.recorder import Recorder
from fairlog_schemas import decisions as dc
from fairlog_schemas import events as ev
from fairlog_schemas.codec import encode
from fairlog_schemas.ledger import Entry
from fairlog_schemas.records import Record

Watch = Callable[[Entry, bytes], object]
_TICK = ev.ClockTicked()


def name_of_job(job: int) -> str:
    """Names in a trace need not be valid, and one that history used twice may be live twice in a rerun."""
    return f"job-{job}"


def job_named(name: str) -> int:
    return int(name.rpartition("-")[2])


def events_in(event: ev.AnyEvent) -> tuple[ev.SingleEvent, ...]:
    return event.events if type(event) is ev.Batch else (event,)


class VirtualPool:
    """`watch` is shown each entry and its line."""

    def __init__(self, pool: Pool, course_of: Callable[[Live], Course | None], watch: Watch | None = None) -> None:
        self.pool = pool
        self.recorder = Recorder(pool, lambda event, _: job_named(event.name))
        self.executor = Executor(self.recorder.live, course_of)
        self._watch = watch

    def send(self, event: ev.AnyEvent, time_ms: int, *, late: bool = False) -> Entry:
        self.recorder.before(time_ms)
        written = b"{}" if self._watch is None else encode(event)  # only the entry's line holds it
        entry, line = self.pool.decide(Record(self.pool.name, written, event), time_ms, late=late)
        if entry.refusal is None:
            self.recorder.after(events_in(event), entry.decisions)
        for decision in entry.decisions:
            if type(decision) is dc.Admitted:
                self.executor.admitted(decision.uid, self.pool.time_ms)
            elif type(decision) is dc.Evicted:
                self.executor.evicted(decision.uid, self.pool.time_ms)
            elif type(decision) is dc.QuotaReserved:
                self.executor.reserved(decision.uid, self.pool.time_ms)
        if self._watch is not None:
            self._watch(entry, line)
        return entry

    def step(self, before_ms: int, *, ticks_before_ms: int | None = None) -> Entry | None:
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
