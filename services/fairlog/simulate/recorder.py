"""Watches a pool's entries, real or simulated, and keeps what a report needs: a few numbers per job."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from math import nan

from msgspec import Struct

from fairlog.engine.pool import Pool
from fairlog.engine.shapes import Amounts
from fairlog.formats.traces.jobs import Omissions
from fairlog.simulate.capacity import capacity_of
from fairlog.simulate.curves import Curve
from fairlog_schemas import decisions as dc
from fairlog_schemas import events as ev

SHORTEST_RUN_MS = 10_000  # the bound of bounded slowdown
_OWN_DOING = ("finished", "cancelled", "time_limit")


class Outcomes:
    """One run. Jobs are numbered in order of arrival, and NaN marks a job that has no such figure."""

    def __init__(self) -> None:
        self.wait_ms = array("d")
        self.slowdown = array("d")
        self.evictions_of: Counter[int] = Counter()
        self.evictions: Counter[str] = Counter()
        self.lost_ms: defaultdict[str, float] = defaultdict(float)  # per resource, times its thousandths
        self.still_waiting = 0
        self.used: defaultdict[str, Curve] = defaultdict(Curve)
        self.capacity: defaultdict[str, Curve] = defaultdict(Curve)
        self.waiting = Curve()
        self.start_ms: int | None = None
        self.end_ms = 0
        self.left_out = Omissions()
        self.notes: list[str] = []

    def make_room(self, jobs: int) -> None:
        missing = array("d", [nan]) * (jobs - len(self.wait_ms))
        self.wait_ms += missing
        self.slowdown += missing

    def note_job(self, job: int, wait_ms: int, slowdown: float = nan) -> None:
        if job >= len(self.wait_ms):
            self.make_room(job + 1)
        self.wait_ms[job], self.slowdown[job] = wait_ms, slowdown


class _Live(Struct, gc=False):
    job: int
    submitted_ms: int
    since_ms: int  # in its present state
    waited_ms: int = 0
    last_run_ms: int | None = None
    held: Amounts | None = None


class Recorder:
    """`job_of` gives the number of an arrival from its event and its uid."""

    def __init__(self, pool: Pool, job_of: Callable[[ev.WorkloadArrival, int], int]) -> None:
        self.outcomes = Outcomes()
        self._pool = pool
        self._job_of = job_of
        self._live: dict[int, _Live] = {}
        self._last_uid = self._waiting = 0
        self._used: defaultdict[str, int] = defaultdict(int)
        self._configured_ms: int | None = None

    def before(self, time_ms: int) -> None:
        """Call it before each entry. Capacity is added up once per moment, as a fleet arrives a node at a time."""
        if self._configured_ms is not None and time_ms > self._configured_ms:
            capacity = capacity_of(self._pool.state.catalog)
            for name in {*capacity, *self.outcomes.capacity}:
                self.outcomes.capacity[name].set(self._configured_ms, capacity.get(name, 0))
            self._configured_ms = None

    def after(self, events: Sequence[ev.SingleEvent], decisions: Sequence[dc.AnyDecision]) -> None:
        """For an entry that was not refused."""
        now_ms = self._pool.time_ms
        for event in events:
            if isinstance(event, ev.WorkloadArrival):
                self._arrive(event, now_ms)
            elif not isinstance(event, ev.WorkloadReport | ev.ClockTicked):
                self._configured_ms = now_ms
        for decision in decisions:
            if isinstance(decision, dc.Admitted):
                self._admit(self._live[decision.uid], decision.uid, now_ms)
            elif isinstance(decision, dc.Released):
                self._release(self._live[decision.uid], decision, now_ms)
            elif isinstance(decision, dc.Ended):
                self._end(self._live.pop(decision.uid), now_ms)
        for event in events:
            if isinstance(event, ev.WorkloadResized):
                self._resize(f"{event.namespace}/{event.name}", now_ms)
        self.outcomes.waiting.set(now_ms, self._waiting)

    def close(self, jobs: int, *, cut_at_ms: int | None = None) -> Outcomes:
        """If the run is cut short, what has not ended has its wait so far. Else it has none, since it never would."""
        outcomes = self.outcomes
        self.before(self._pool.time_ms + 1)
        outcomes.make_room(jobs)
        if cut_at_ms is not None:
            outcomes.end_ms, outcomes.still_waiting = cut_at_ms, self._waiting
            for live in self._live.values():
                outcomes.note_job(live.job, live.waited_ms + (cut_at_ms - live.since_ms) * (live.held is None))
        return outcomes

    def _arrive(self, event: ev.WorkloadArrival, now_ms: int) -> None:
        self._last_uid += 1
        self._waiting += 1
        self._live[self._last_uid] = _Live(self._job_of(event, self._last_uid), now_ms, now_ms)
        if self.outcomes.start_ms is None:
            self.outcomes.start_ms = now_ms
        self.outcomes.end_ms = now_ms

    def _admit(self, live: _Live, uid: int, now_ms: int) -> None:
        self._waiting -= 1
        live.waited_ms += now_ms - live.since_ms
        live.since_ms = now_ms
        workload = self._pool.state.by_uid.get(uid)  # gone if the same entry ended it
        self._hold(live, {} if workload is None else workload.shape.total, now_ms)

    def _release(self, live: _Live, release: dc.Released, now_ms: int) -> None:
        self._waiting += 1
        live.last_run_ms, live.since_ms = now_ms - live.since_ms, now_ms
        if release.reason not in _OWN_DOING:
            self.outcomes.evictions[release.reason] += 1
            self.outcomes.evictions_of[live.job] += 1
        if release.reason not in _OWN_DOING and release.uid in self._pool.state.by_uid:  # else it ended in its grace
            for name, amount in (live.held or {}).items():
                self.outcomes.lost_ms[name] += amount * live.last_run_ms
        self._hold(live, None, now_ms)

    def _end(self, live: _Live, now_ms: int) -> None:
        self._waiting -= 1
        slowdown = nan
        if live.last_run_ms is not None and live.since_ms == now_ms:
            slowdown = max(1, (now_ms - live.submitted_ms) / max(SHORTEST_RUN_MS, live.last_run_ms))
        self.outcomes.note_job(live.job, live.waited_ms + now_ms - live.since_ms, slowdown)
        self.outcomes.end_ms = now_ms

    def _resize(self, key: str, now_ms: int) -> None:
        workload = self._pool.state.workloads.get(key)
        if workload is not None and workload.attempt is not None:
            self._hold(self._live[workload.uid], workload.shape.total, now_ms)

    def _hold(self, live: _Live, amounts: Amounts | None, now_ms: int) -> None:
        for sign, changed in ((-1, live.held), (1, amounts)):
            for name, amount in changed.items() if changed else ():
                self._used[name] += sign * amount
                self.outcomes.used[name].set(now_ms, self._used[name])
        live.held = amounts
