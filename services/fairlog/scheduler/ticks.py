"""When to append `clock.ticked`, and which events are late.

A pool gets a tick when a timer is due, one at a time. After a stop it gets none until the partition has been caught
up for the pool's `eviction_grace_s`, so that executors can first say what happened meanwhile.

`now_ms` is this machine's clock. Append times are on the broker's, and so are timers unless `clocks` says otherwise.
"""

import msgspec

from fairlog.engine.pool import Pool
from fairlog.log.arrivals import MOST_LEAD_MS
from fairlog.scheduler.clocks import Clocks
from fairlog.scheduler.pools import Pools
from fairlog_schemas.codec import encode
from fairlog_schemas.events import ClockTicked

ACTOR = "fairlog-scheduler"
STOP_MS = 5_000  # a longer absence is a stop; a rebalance is shorter
OVERLOAD_MS = 30_000  # an event that waits longer is late even if no scheduler stopped
_CURRENT_MS = 1_000
_GAP_MS = 200  # timers that are closer together share a tick
_LONGEST_BACKOFF_MS = 300_000
_SOUNDING_MS = 60_000  # between the ticks that are sent only because a clock is far off


class _Pace(msgspec.Struct):
    not_before_ms: int = 0
    failures: int = 0
    in_flight: bool = False


class Ticks:
    def __init__(self, pools: Pools, now_ms: int, *, after_stop: bool = False) -> None:
        """`after_stop` says that this process knows of a stop. Others show as old events and overdue timers."""
        self._pools = pools
        self._is_first_start = not pools.names and not after_stop
        self._timers: dict[str, int] = {}
        self._paces: dict[str, _Pace] = {}
        self._changed = set(pools.names)
        self._recovering = {name for name in pools.names if after_stop or pools[name].late_from is not None}
        self.clocks = Clocks(pools)
        self._measure_leads(now_ms)
        self._broker_lead_ms = 0  # never more than the true lead once a tick has come back, so no tick is early
        self._seen_ms = self._returned_ms = now_ms
        self._caught_up_ms = self._sounded_ms = 0
        self.is_caught_up = False  # at some moment since the start or the last stop

    def is_late(self, appended_ms: int, now_ms: int) -> bool:
        self._notice_a_stop(now_ms)
        # No event has waited since before we were last caught up, however wrong our clock is.
        waited_ms = min(now_ms + self._broker_lead_ms - appended_ms, now_ms - self._caught_up_ms)
        return waited_ms > (OVERLOAD_MS if self.is_caught_up or self._is_first_start else STOP_MS)

    def decided(self, name: str, late: bool, now_ms: int) -> None:
        self._changed.add(name)
        self.clocks.measure(name, now_ms)
        if late:
            self._recovering.add(name)

    def came_back(self, name: str, appended_ms: int, now_ms: int, failed: bool) -> None:
        """A scheduler's tick has been decided."""
        pace, pool = self._pace(name), self._pools[name]
        if pace.in_flight:
            self._broker_lead_ms, self._sounded_ms = _believed(appended_ms - now_ms), now_ms
        pace.in_flight = False
        timer_ms = _timer_ms(pool)
        pace.failures = pace.failures + 1 if failed or (timer_ms is not None and timer_ms <= pool.time_ms) else 0
        wait_ms = min(_GAP_MS << min(pace.failures, 20), _LONGEST_BACKOFF_MS)
        pace.not_before_ms = max(pace.not_before_ms, now_ms + wait_ms)

    def fetched(self, asked_ms: int, now_ms: int, at_end: bool, last_appended_ms: int | None) -> None:
        """All that a fetch brought has been decided."""
        self._notice_a_stop(now_ms)
        if last_appended_ms is not None:
            self._broker_lead_ms = max(self._broker_lead_ms, _believed(last_appended_ms - now_ms))
            at_end = at_end or 0 <= now_ms + self._broker_lead_ms - last_appended_ms < _CURRENT_MS
        if at_end and asked_ms >= self._returned_ms:  # an answer from before a pause says nothing of now
            self._catch_up(asked_ms, now_ms)

    def wait_ms(self, now_ms: int) -> int | None:
        """How long until `take` has something, unless an event comes first."""
        return min((max(due_ms - now_ms, 0) for _, due_ms in self._due_times(now_ms)), default=None)

    def take(self, now_ms: int) -> list[tuple[str, bytes]]:
        """The ticks to append now, each with its pool."""
        due = sorted(name for name, due_ms in self._due_times(now_ms) if due_ms <= now_ms)
        for name in due:
            self._pace(name).in_flight = True
        return [(n, encode(ClockTicked(pool=n, actor=ACTOR, late_from=self._pools[n].late_from))) for n in due]

    def _due_times(self, now_ms: int) -> list[tuple[str, int]]:
        self._notice_a_stop(now_ms)
        self._refresh()
        due_times = []
        for name, timer_ms in self._timers.items() if self.is_caught_up else ():
            pace = self._pace(name)
            if not pace.in_flight and name not in self._recovering:
                due_times.append((name, max(pace.not_before_ms, self._on_our_clock(name, timer_ms))))
        return due_times

    def _on_our_clock(self, name: str, timer_ms: int) -> int:
        if timer_ms <= self._pools[name].time_ms:
            return 0
        if lead_ms := self.clocks.leads_ms.get(name):
            return timer_ms - lead_ms
        if self._broker_lead_ms < -STOP_MS:  # it may have been set right since, which only a tick would tell
            return min(timer_ms - self._broker_lead_ms, max(timer_ms, self._sounded_ms + _SOUNDING_MS))
        return timer_ms - self._broker_lead_ms

    def _catch_up(self, asked_ms: int, now_ms: int) -> None:
        if not self.is_caught_up:
            self._refresh()
            overdue_ms = now_ms + self._broker_lead_ms - (OVERLOAD_MS if self._is_first_start else STOP_MS)
            self._recovering.update(name for name, timer_ms in self._timers.items() if timer_ms < overdue_ms)
        for name in self._recovering:
            self._pace(name).not_before_ms = now_ms + 1000 * self._pools[name].eviction_grace_s
        self._recovering.clear()
        self.is_caught_up, self._is_first_start, self._caught_up_ms = True, False, asked_ms

    def _notice_a_stop(self, now_ms: int) -> None:
        """A running scheduler comes by here twice a second. After a longer gap it was paused, or cut off."""
        if now_ms - self._seen_ms > STOP_MS:
            self.is_caught_up = self._is_first_start = False
            self._returned_ms = now_ms
            self._recovering.update(self._pools.names)
        if abs(now_ms - self._seen_ms) > STOP_MS:
            self._measure_leads(now_ms)
        if now_ms < self._seen_ms:  # the clock was set back
            self._set_back(self._seen_ms - now_ms)
        self._seen_ms = now_ms

    def _measure_leads(self, now_ms: int) -> None:
        self._changed.update(self._pools.names)
        for name in self._pools.names:
            self.clocks.measure(name, now_ms)

    def _set_back(self, step_ms: int) -> None:
        self._returned_ms -= step_ms
        self._sounded_ms -= step_ms
        self._caught_up_ms -= step_ms
        self._broker_lead_ms = _believed(self._broker_lead_ms + step_ms)
        for pace in self._paces.values():
            pace.not_before_ms -= step_ms

    def _refresh(self) -> None:
        for name in self._changed:
            pool = self._pools[name]
            timers = [_timer_ms(pool)]
            if name in self.clocks.leads_ms:  # its next owner knows only of the time that is in the ledger
                timers.append(pool.time_ms + _SOUNDING_MS)
            if (timer_ms := min((each for each in timers if each is not None), default=None)) is None:
                self._timers.pop(name, None)
            else:
                self._timers[name] = timer_ms
        self._changed.clear()

    def _pace(self, name: str) -> _Pace:
        return self._paces.get(name) or self._paces.setdefault(name, _Pace())


def _believed(lead_ms: int) -> int:
    return lead_ms if lead_ms <= MOST_LEAD_MS else 0


def _timer_ms(pool: Pool) -> int | None:
    """Late work counts from the tick that covers it, so that tick is due even if no timer is."""
    return pool.time_ms if pool.late_from is not None else pool.next_timer_ms()
