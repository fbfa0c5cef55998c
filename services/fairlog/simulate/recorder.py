"""Follows a pool's entries, real or simulated: who is live, and what a report needs."""

from collections.abc import Callable, Sequence
from math import nan

from fairlog.engine.pool import Pool
from fairlog.engine.queries import grace_s
from fairlog.simulate.live import FAILURES, Holding, Live
from fairlog.simulate.outcomes import Outcomes
from fairlog.simulate.setup import Setup, configuration_of, counts_pods
from fairlog.simulate.stranded import stranded_among
from fairlog_schemas import decisions as dc
from fairlog_schemas import events as ev

SHORTEST_RUN_MS = 10_000  # the bound of bounded slowdown
_OWN_DOING = ("finished", "cancelled", "time_limit")


class Recorder:
    """`job_of` gives the number of an arrival from its event and its uid. `live` is by uid.

    Events and decisions are told apart by `type()`, since `isinstance()` is slow to say no of a struct.
    """

    def __init__(self, pool: Pool, job_of: Callable[[ev.WorkloadArrival, int], int]) -> None:
        self.outcomes = Outcomes()
        self.live: dict[int, Live] = {}
        self.named: dict[tuple[str, str], Live] = {}
        self._pool = pool
        self._job_of = job_of
        self.last_uid = self._waiting = 0
        self._configured_ms: int | None = None

    def before(self, time_ms: int) -> None:
        """Call it before each entry. Capacity is added up once per moment, as a fleet arrives a node at a time."""
        if self._configured_ms is not None and time_ms > self._configured_ms:
            capacity = Setup(configuration_of(self._pool)).capacity()
            for name in {*capacity, *self.outcomes.capacity}:
                self.outcomes.capacity[name].set(self._configured_ms, capacity.get(name, 0))
            self._configured_ms = None

    def after(self, events: Sequence[ev.SingleEvent], decisions: Sequence[dc.AnyDecision]) -> None:
        """For an entry that was not refused."""
        now_ms, waiting = self._pool.time_ms, self._waiting
        for event in events:
            if type(event) is ev.WorkloadSubmitted or type(event) is ev.WorkloadAdopted:
                self._arrive(event, now_ms)
            elif type(event) is ev.WorkloadFinished or type(event) is ev.ClockTicked:
                continue
            elif isinstance(event, ev.WorkloadReport):
                self._hear(event, self.named[event.namespace, event.name], now_ms)
            else:
                self._configured_ms = now_ms
        for decision in decisions:
            if type(decision) is dc.Admitted:
                self._admit(self.live[decision.uid], decision, now_ms)
            elif type(decision) is dc.Released:
                self._release(self.live[decision.uid], decision, decisions, now_ms)
            elif type(decision) is dc.Ended:
                self._end(self.live.pop(decision.uid), now_ms)
            elif type(decision) is dc.Evicted:
                live, settings = self.live[decision.uid], self._pool.state.catalog.settings
                live.grace_end_ms = now_ms + grace_s(settings, live.arrival.eviction_grace_s) * 1000
            elif type(decision) is dc.Moved:
                self.live[decision.uid].assignments = decision.pod_sets
            elif type(decision) is dc.QuotaReserved:
                live = self.live[decision.uid]
                live.checks, live.reservations, live.reserved_ms = decision.checks, live.reservations + 1, now_ms
            elif type(decision) is dc.QuotaReleased:
                self.live[decision.uid].checks = ()
        if self._waiting != waiting:
            self.outcomes.waiting.set(now_ms, self._waiting)

    def close(self, jobs: int, *, cut_at_ms: int | None = None) -> Outcomes:
        """If the run is cut short, what may yet run has its wait so far. What never will has none, and did not wait.

        Afterwards `live` has lost those that are stranded.
        """
        outcomes, end_ms = self.outcomes, self._pool.time_ms if cut_at_ms is None else cut_at_ms
        self.before(self._pool.time_ms + 1)
        outcomes.make_room(jobs)
        waiting = [live for live in self.live.values() if live.holding is None]
        outcomes.stranded = stranded_among(waiting, configuration_of(self._pool), self._pool.rules)
        stranded = {job for job, _ in outcomes.stranded.jobs}
        hopeless = [live for live in waiting if cut_at_ms is None or live.job in stranded]
        outcomes.waiting = outcomes.waiting.less_one_from([live.since_ms for live in hopeless])
        self.live = {uid: live for uid, live in self.live.items() if live.job not in stranded}
        if cut_at_ms is not None:
            outcomes.end_ms, outcomes.still_waiting = end_ms, len(waiting) - len(hopeless)
            for live in self.live.values():
                outcomes.note_job(live.job, live.waited_ms + (end_ms - live.since_ms) * (live.holding is None))
                if live.holding is not None:
                    outcomes.note_spell(live.job, live.holding, live.held_since_ms, end_ms)
        return outcomes

    def _arrive(self, event: ev.WorkloadSubmitted | ev.WorkloadAdopted, now_ms: int) -> None:
        uid = self.last_uid = self.last_uid + 1
        self._waiting += 1
        self.live[uid] = self.named[event.namespace, event.name] = Live(
            self._job_of(event, uid), uid, event, now_ms, now_ms
        )
        if self.outcomes.start_ms is None:
            self.outcomes.start_ms = now_ms
        self.outcomes.end_ms = now_ms

    def _hear(self, event: ev.WorkloadReport, live: Live, now_ms: int) -> None:
        if type(event) is ev.WorkloadStarted:
            live.has_started = True
        elif type(event) is ev.WorkloadUpdated:
            live.update(event)
        elif type(event) is ev.WorkloadResized:
            live.resize(event.pod_sets)
            self._hold(live, live.holding and self._holding(live, live.holding.queue), now_ms)

    def _admit(self, live: Live, admission: dc.Admitted, now_ms: int) -> None:
        self._waiting -= 1
        live.waited_ms += now_ms - live.since_ms
        live.since_ms, live.attempt, live.assignments = now_ms, admission.attempt, admission.pod_sets
        live.has_started, live.grace_end_ms, live.checks = admission.adopted, None, ()
        live.holding, live.held_since_ms = self._holding(live, admission.cluster_queue), now_ms

    def _holding(self, live: Live, queue: str) -> Holding:
        return live.holding_in(queue, counts_pods=counts_pods(self._pool))

    def _release(self, live: Live, release: dc.Released, decisions: Sequence[dc.AnyDecision], now_ms: int) -> None:
        self._waiting += 1
        live.last_run_ms, live.since_ms = now_ms - live.since_ms, now_ms
        if release.reason not in _OWN_DOING:
            live.failures += release.reason in FAILURES
            has_ended = any(type(each) is dc.Ended and each.uid == live.uid for each in decisions)  # in its grace
            self.outcomes.note_eviction(live.job, release.reason, None if has_ended else live.holding, live.last_run_ms)
        self._hold(live, None, now_ms)

    def _end(self, live: Live, now_ms: int) -> None:
        self._waiting -= 1
        slowdown = nan
        if live.last_run_ms is not None and live.since_ms == now_ms:
            slowdown = max(1, (now_ms - live.submitted_ms) / max(SHORTEST_RUN_MS, live.last_run_ms))
        self.outcomes.note_job(live.job, live.waited_ms + now_ms - live.since_ms, slowdown)
        self.outcomes.end_ms = now_ms
        if self.named.get(key := (live.arrival.namespace, live.arrival.name)) is live:  # else a batch used it again
            del self.named[key]

    def _hold(self, live: Live, holding: Holding | None, now_ms: int) -> None:
        if live.holding is not None:
            self.outcomes.note_spell(live.job, live.holding, live.held_since_ms, now_ms)
        live.holding, live.held_since_ms = holding, now_ms
