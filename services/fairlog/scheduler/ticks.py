"""When to append `clock.ticked`, and which events are late.

A pool gets a tick when a timer is due, one at a time. After a stop it gets none until the partition has been caught
up for the pool's `eviction_grace_s`, so that executors can first say what happened meanwhile.

`now_ms` is this machine's clock. Timers and append times are on the broker's.
"""

import msgspec
import structlog

from fairlog.engine.pool import Pool
from fairlog.scheduler.pools import Pools
from fairlog_schemas.codec import encode
from fairlog_schemas.events import ClockTicked

ACTOR = "fairlog-scheduler"
STOP_MS = 5_000  # a longer absence is a stop; a rebalance is shorter
OVERLOAD_MS = 30_000  # an event that waits longer is late even if no scheduler stopped
_CURRENT_MS = 1_000
_GAP_MS = 200  # timers that are closer together share a tick
_LONGEST_BACKOFF_MS = 300_000
_FAR_AHEAD_MS = 60_000
logger = structlog.get_logger()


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
        self._warned: set[str] = set()
        self._broker_lead_ms = 0  # never more than the true lead once a tick has come back, so no tick is early
        self._seen_ms = self._returned_ms = now_ms
        self._caught_up_ms = 0
        self.is_caught_up = False  # at some moment since the start or the last stop

    def is_late(self, appended_ms: int, now_ms: int) -> bool:
        self._notice_a_stop(now_ms)
        # No event has waited since before we were last caught up, however wrong our clock is.
        waited_ms = min(now_ms + self._broker_lead_ms - appended_ms, now_ms - self._caught_up_ms)
        return waited_ms > (OVERLOAD_MS if self.is_caught_up or self._is_first_start else STOP_MS)

    def decided(self, name: str, late: bool) -> None:
        self._changed.add(name)
        if late:
            self._recovering.add(name)

    def came_back(self, name: str, appended_ms: int, now_ms: int, failed: bool) -> None:
        """A scheduler's tick has been decided."""
        pace, pool = self._pace(name), self._pools[name]
        if pace.in_flight:
            self._broker_lead_ms = appended_ms - now_ms
        pace.in_flight = False
        timer_ms = _timer_ms(pool)
        pace.failures = pace.failures + 1 if failed or (timer_ms is not None and timer_ms <= pool.time_ms) else 0
        wait_ms = min(_GAP_MS << min(pace.failures, 20), _LONGEST_BACKOFF_MS)
        pace.not_before_ms = max(pace.not_before_ms, now_ms + wait_ms)

    def fetched(self, asked_ms: int, now_ms: int, at_end: bool, last_appended_ms: int | None) -> None:
        """All that a fetch brought has been decided."""
        self._notice_a_stop(now_ms)
        if last_appended_ms is not None:
            self._broker_lead_ms = max(self._broker_lead_ms, last_appended_ms - now_ms)
            at_end = at_end or now_ms + self._broker_lead_ms - last_appended_ms < _CURRENT_MS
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
        self._refresh(now_ms)
        due_times = []
        for name, timer_ms in self._timers.items() if self.is_caught_up else ():
            pace = self._pace(name)
            if not pace.in_flight and name not in self._recovering:
                is_past = timer_ms <= self._pools[name].time_ms
                due_times.append((name, max(pace.not_before_ms, 0 if is_past else timer_ms - self._broker_lead_ms)))
        return due_times

    def _catch_up(self, asked_ms: int, now_ms: int) -> None:
        if not self.is_caught_up:
            self._refresh(now_ms)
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
        self._returned_ms = min(self._returned_ms, now_ms)  # the clock may be set back
        self._seen_ms = now_ms

    def _refresh(self, now_ms: int) -> None:
        for name in self._changed:
            pool = self._pools[name]
            if (timer_ms := _timer_ms(pool)) is None:
                self._timers.pop(name, None)
            else:
                self._timers[name] = timer_ms
            if pool.time_ms - now_ms > _FAR_AHEAD_MS and name not in self._warned:
                self._warned.add(name)
                logger.warning(
                    "the log's time is far ahead of this machine's clock, so timers may fire late; check both clocks",
                    pool=name,
                    ahead_s=(pool.time_ms - now_ms) // 1000,
                )
        self._changed.clear()

    def _pace(self, name: str) -> _Pace:
        return self._paces.get(name) or self._paces.setdefault(name, _Pace())


def _timer_ms(pool: Pool) -> int | None:
    """Late work counts from the tick that covers it, so that tick is due even if no timer is."""
    return pool.time_ms if pool.late_from is not None else pool.next_timer_ms()
