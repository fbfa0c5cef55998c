"""The scheduler's decisions about one partition, on a clock that the test turns."""

import json
from operator import length_hint

import pytest
from structlog.testing import capture_logs

from fairlog.engine.pool import Effort, Pool
from fairlog.log.arrivals import may_be_schedulers_time
from fairlog.log.batches import PlainRecord
from fairlog.scheduler.partition import SLICE_MS, Partition, Place, read_ahead
from fairlog.scheduler.pools import StuckPoolError
from fairlog_schemas.decisions import Admitted, PassFailed, Rejected
from fairlog_schemas.times import parse_time
from tests.log.helpers import pool_on
from tests.scheduler.helpers import assert_equals_a_replay, churn, finished, kinds, setup, submitted

HOUR_MS = 3_600_000
YEAR_MS = 8760 * HOUR_MS
POOL, STRAY = pool_on(0, 2), pool_on(1, 2)


@pytest.fixture(autouse=True)
def logs():
    with capture_logs() as captured:
        yield captured


class Bench:
    """Stands where a session would: it keeps the two logs as lists, and polls every 100 ms."""

    def __init__(self, clock_error_ms=0):
        self.broker_ms = 1_800_000_000_000
        self.clock_error_ms = clock_error_ms
        self.events, self.lines, self.transactions, self.stored_position = [], [], [], 0
        self.restart()

    @property
    def now_ms(self):
        return self.broker_ms + self.clock_error_ms

    @property
    def entries(self):
        return [json.loads(line) for line in self.lines]

    @property
    def ticks(self):
        return [record for record in self.events if b"clock.ticked" in (record.value or b"")]

    def restart(self, snapshot=None, from_line=0, **options):
        self.partition = Partition(Place("log", 0, 2), snapshot, smallest_tail_bytes=4000)
        for line in self.lines[from_line:]:
            self.partition.take([(json.loads(line)["pool"], line, 0)])
        if self.partition.pools.wants_snapshot:
            self.partition.snapshot()
        self.partition.start(self.stored_position, self.now_ms, **options)

    def send(self, *events):
        for event in events:
            value = json.dumps(event).encode() if isinstance(event, dict) else event
            self.events.append(PlainRecord(len(self.events), self.broker_ms, None, value))

    def run(self, duration_ms=100):
        for _ in range(duration_ms // 100):
            records = self.events[self.partition.position :]
            assert not self.partition.decide(read_ahead(records), lambda: self.now_ms)
            self.partition.ticks.fetched(self.now_ms, self.now_ms, True, records[-1].timestamp if records else None)
            if transaction := self.partition.drain(self.now_ms):
                self.transactions.append(transaction)
                self.lines += [line for _, line in transaction.entries]
                self.stored_position = transaction.position or self.stored_position
                self.send(*(tick for _, tick in transaction.ticks))
            self.broker_ms += 100

    def send_stamped(self, error_ms, *events):
        self.broker_ms += error_ms
        self.send(*events)
        self.broker_ms -= error_ms

    def assert_times_verify(self):
        before_ms = 0
        for entry in self.entries:
            time_ms, stamp_ms = parse_time(entry["time"]), self.events[entry["source"]["offset"]].timestamp
            assert time_ms == max(before_ms, stamp_ms) or may_be_schedulers_time(time_ms, before_ms, stamp_ms)
            before_ms = time_ms

    def evictions(self):
        return [d["workload"] for entry in self.entries for d in entry["decisions"] if d["type"] == "evicted"]


def test_an_idle_pool_writes_nothing():
    bench = Bench()
    bench.send(*setup(POOL), submitted(POOL, "a"))
    bench.run(HOUR_MS // 10)
    assert len(bench.transactions) == 1


def test_timers_that_fall_together_share_one_tick_at_their_time():
    bench = Bench()
    due_ms = bench.broker_ms + 10_000
    bench.send(*setup(POOL), *(submitted(POOL, name, max_runtime_s=10) for name in "abc"))
    bench.run(20_000)
    assert [0 <= tick.timestamp - due_ms <= 100 for tick in bench.ticks] == [True]
    assert len(bench.evictions()) == 3


@pytest.mark.parametrize("clock_error_ms", [-HOUR_MS, -2000, 2000, HOUR_MS])
def test_a_wrong_clock_neither_floods_the_log_nor_delays_a_timer_nor_makes_events_late(clock_error_ms, logs):
    bench = Bench(clock_error_ms)
    bench.run()
    bench.send(*setup(POOL), submitted(POOL, "a", max_runtime_s=10))
    bench.run(9_900)
    assert not bench.evictions()
    bench.run(500)
    assert bench.evictions() == ["default/a"]
    assert len(bench.ticks) <= 2
    assert not any(entry.get("late") for entry in bench.entries)
    assert sum("far ahead" in log["event"] for log in logs) == (clock_error_ms == -HOUR_MS)


@pytest.mark.parametrize("error_ms", [121_000, YEAR_MS, 2**62])
def test_a_stamp_far_ahead_moves_no_time_and_no_timer(error_ms):
    bench = Bench()
    bench.send(*setup(POOL), submitted(POOL, "a", max_runtime_s=10))
    bench.run()
    bench.send_stamped(error_ms, submitted(POOL, "b"), b"junk")
    bench.run(9_800)
    assert (bench.ticks, parse_time(bench.entries[-1]["time"]) < bench.now_ms) == ([], True)
    bench.run(400)
    assert bench.evictions() == ["default/a"]
    bench.assert_times_verify()


def test_a_broker_that_was_a_year_behind_for_one_tick_delays_its_timer_by_a_minute():
    bench = Bench()
    bench.send(*setup(POOL), submitted(POOL, "a", max_runtime_s=1))
    while not bench.ticks:
        bench.run()
    bench.events[-1] = bench.ticks[0]._replace(timestamp=bench.broker_ms - YEAR_MS)
    bench.run(61_000)
    assert (len(bench.ticks), bench.evictions()) == (2, ["default/a"])


def test_a_pool_that_is_ahead_keeps_time_from_there_through_a_restart():
    bench = Bench(YEAR_MS)
    bench.send_stamped(YEAR_MS, *setup(POOL), submitted(POOL, "a", max_runtime_s=600))
    bench.run()
    bench.clock_error_ms = 0
    for _ in range(2):
        bench.restart()
        bench.run(290_000)
    assert not bench.evictions()
    bench.run(80_000)  # the restart forgot the time since the last tick
    assert bench.evictions() == ["default/a"]
    assert len(bench.ticks) <= 12
    assert_equals_a_replay(bench.lines)
    bench.assert_times_verify()


def test_a_schedulers_clock_that_jumps_back_and_forth_takes_no_pool_with_it():
    bench = Bench()
    bench.send(*setup(POOL, eviction_grace_s=1), submitted(POOL, "a", max_runtime_s=600))
    for number, bench.clock_error_ms in enumerate([0, -YEAR_MS, -HOUR_MS, YEAR_MS, -YEAR_MS, 0]):
        bench.send(submitted(POOL, f"brief-{number}", max_runtime_s=1))
        bench.run(10_000)
        assert bench.evictions()[number:] == [f"default/brief-{number}"]
        assert bench.broker_ms - 15_000 < parse_time(bench.entries[-1]["time"]) <= bench.broker_ms
    bench.assert_times_verify()


@pytest.mark.parametrize("how", ["restarted", "paused", "restarted twice"])
def test_an_hour_without_a_scheduler_times_out_no_healthy_work(how):
    bench = Bench()
    bench.send(*setup(POOL, eviction_grace_s=20), submitted(POOL, "done", max_runtime_s=60))
    bench.run()
    bench.send(finished(POOL, "done"), submitted(POOL, "new", max_runtime_s=60))
    bench.broker_ms += HOUR_MS
    if how != "paused":
        bench.restart()
    if how == "restarted twice":
        bench.run()
        bench.restart()
    bench.run(20_000)
    assert not bench.ticks
    bench.run(59_000)
    assert [json.loads(tick.value).get("late_from") for tick in bench.ticks] == [6]
    assert not bench.evictions()
    bench.run(2_000)
    assert bench.evictions() == ["default/new"]
    assert [entry["seq"] for entry in bench.entries if entry.get("late")] == [6, 7]
    assert_equals_a_replay(bench.lines)


@pytest.mark.parametrize(("runtime_s", "options"), [(60, {}), (3601, {"after_stop": True})])
def test_after_kafka_was_down_executors_get_the_grace_to_report(runtime_s, options):
    bench = Bench()
    bench.send(*setup(POOL), submitted(POOL, "a", max_runtime_s=runtime_s))
    bench.run()
    bench.broker_ms += HOUR_MS
    bench.restart(**options)
    bench.run(29_000)
    bench.send(finished(POOL, "a"))
    bench.run(60_000)
    assert not bench.ticks


@pytest.mark.parametrize(("decided_before", "gap_ms"), [(False, 15_000), (True, 3_000)], ids=["cold", "rebalance"])
def test_a_cold_start_or_a_quick_rebalance_delays_no_tick(decided_before, gap_ms):
    bench = Bench()
    bench.send(*setup(POOL))
    if decided_before:
        bench.run()
    bench.send(submitted(POOL, "a", max_runtime_s=1))
    bench.broker_ms += gap_ms
    bench.restart()
    bench.run(200)
    assert bench.evictions() == ["default/a"]
    assert not any(entry.get("late") for entry in bench.entries)


def test_a_restart_repeats_no_forwarded_or_dead_record():
    bench = Bench()
    bench.send(b"junk", *setup(POOL), submitted(STRAY, "a"), None, b"\xff" * 500, b" " * 5_000_000)
    bench.run()
    bench.restart()
    bench.run()
    (transaction,) = bench.transactions
    assert [(forward.home, forward.pool) for forward in transaction.forwards] == [(1, STRAY)]
    assert [dead.source.offset for dead in transaction.dead] == [0, 6, 7, 8]


def test_offsets_from_before_a_restore_are_history_only():
    bench = Bench()
    bench.send(*setup(POOL))
    bench.run()
    restored = Partition(Place("another log", 0, 2))
    for line in bench.lines:
        restored.take([(POOL, line, 0)])
    assert (restored.position, restored.pools[POOL].seq) == (0, 4)


def test_a_snapshot_can_be_put_off_only_so_long(monkeypatch):
    monkeypatch.setattr("fairlog.scheduler.pools._EXTRA_TAIL_BYTES", 30_000)
    bench = Bench()
    pools = bench.partition.pools
    bench.send(*setup(POOL), *churn(POOL, 0, 20))
    bench.run()
    assert (pools.wants_snapshot, pools.needs_snapshot) == (True, False)
    bench.send(*churn(POOL, 20, 20))
    bench.run()
    assert pools.needs_snapshot


def test_a_slow_event_ends_its_slice_with_all_before_it_ready_to_commit():
    bench = Bench()
    bench.send(*setup(POOL))
    arrivals, clock = read_ahead(bench.events), iter([bench.now_ms, bench.now_ms, bench.now_ms + SLICE_MS])
    assert bench.partition.decide(arrivals, clock.__next__)
    assert (bench.partition.position, len(bench.partition.drain(None).entries)) == (2, 2)
    assert not bench.partition.decide(arrivals, lambda: bench.now_ms)
    assert (bench.partition.position, len(bench.partition.drain(None).entries)) == (4, 2)


def test_reading_ahead_keeps_the_order_and_stops_at_a_large_record():
    values = [json.dumps(event).encode() for event in churn(POOL, 0, 500)]
    values[1:3] = None, b" " * 100_000 + values[2]
    stored = [PlainRecord(offset, 0, None, value) for offset, value in enumerate(values)]
    reading = read_ahead(unread := iter(stored))
    first = next(reading)
    assert length_hint(unread) == len(stored) - 3
    read = [first, *reading]
    assert [one for one, _ in read] == stored
    assert [record.event.name for _, record in read[2:]] == [f"w{number // 2}" for number in range(2, 1000)]


def test_a_snapshot_and_the_ledger_after_it_go_on_like_the_whole_ledger():
    bench = Bench()
    bench.send(*setup(POOL), *churn(POOL, 0, 20), *(submitted(POOL, name) for name in "abcdef"))
    bench.run()
    assert bench.partition.pools.wants_snapshot
    snapshot, taken_at = bench.partition.snapshot(), len(bench.lines)
    assert not bench.partition.pools.wants_snapshot
    bench.send(finished(POOL, "a"))
    bench.run()
    bench.restart(snapshot, taken_at)
    bench.send(finished(POOL, "b"))
    bench.run()
    assert len(bench.lines) == len(bench.events)
    assert kinds(bench.entries[-1])[-1] == "admitted"
    assert_equals_a_replay(bench.lines)


def plant_bug(monkeypatch, marker, efforts):
    """The engine raises after it has changed its state, as a real bug may."""
    decide = Pool.decide

    def faulty(self, record, time_ms, *, effort, **options):
        result = decide(self, record, time_ms, effort=effort, **options)
        if marker in record.json and effort in efforts:
            raise RuntimeError("planted")
        return result

    monkeypatch.setattr(Pool, "decide", faulty)


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("applies", [True, False])
def test_an_engine_bug_costs_one_pass_or_one_event(monkeypatch, applies, restarted):
    plant_bug(monkeypatch, b"poison", [Effort.SCHEDULE] if applies else [Effort.SCHEDULE, Effort.APPLY_ONLY])
    bench = Bench()
    bench.send(*setup(POOL, cpu=1), *churn(POOL, 0, 20), submitted(POOL, "a"))
    bench.run()
    if restarted:
        bench.restart()
    bench.send(finished(POOL, "a", id="poison"), submitted(POOL, "b"))
    bench.run()
    failed, after = bench.entries[-2:]
    if applies:
        assert (kinds(failed)[-1], kinds(after)[-1]) == ("pass_failed", "admitted")
    else:
        assert (failed["decisions"][0]["reason"], kinds(after)) == ("internal_error", ["queued"])
    counted = [(POOL, PassFailed, ""), (POOL, Admitted, "")] if applies else [(POOL, Rejected, "internal_error")]
    assert list(bench.transactions[-1].counts.elements()) == counted
    bench.restart()
    assert bench.partition.pools[POOL].seq == len(bench.events)


def test_ticks_back_off_while_the_engine_fails_on_them(monkeypatch):
    plant_bug(monkeypatch, b"clock.ticked", [Effort.SCHEDULE, Effort.APPLY_ONLY])
    bench = Bench()
    bench.send(*setup(POOL), submitted(POOL, "a", max_runtime_s=1))
    bench.run(60_000)
    assert 4 <= len(bench.ticks) <= 9


def test_an_engine_that_cannot_even_refuse_stops_its_partition_at_that_event(monkeypatch):
    plant_bug(monkeypatch, b"poison", list(Effort))
    bench = Bench()
    bench.send(*setup(POOL), submitted(POOL, "poison"))
    with pytest.raises(StuckPoolError, match="offset 4"):
        bench.run()
    assert (bench.partition.position, len(bench.partition.drain(None).entries)) == (4, 4)
