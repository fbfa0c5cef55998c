"""Stamps from the future, on a real broker."""

import json
import time

from fairlog.engine.pool import Pool
from fairlog.log.names import Names
from fairlog_schemas.times import parse_time
from tests.log.administration import configure
from tests.log.helpers import producer, record, send
from tests.scheduler.helpers import setup, submitted
from tests.scheduler.live import get, ledger, start, verdicts
from tests.support.waiting import eventually

YEAR_MS = 365 * 24 * 3_600_000


def entries_until_an_eviction(settings):
    eventually(lambda: any(b'"evicted"' in line for line in ledger(settings)))
    entries = [json.loads(line) for line in ledger(settings)]
    evicted = [each["workload"] for entry in entries for each in entry["decisions"] if each["type"] == "evicted"]
    assert evicted == ["default/brief"]
    return entries


def test_a_record_stamped_a_year_ahead_evicts_nothing_and_timers_go_on(settings, spawn, fairlog):
    scheduler, topic = start(spawn), Names(settings).events
    verdicts(settings, [*setup("default"), submitted("default", "healthy", max_runtime_s=3600)])
    configure(settings, topic, {"message.timestamp.type": "CreateTime", "message.timestamp.after.max.ms": str(2**62)})

    def is_stamped_ahead():
        ahead_ms = int(time.time() * 1000) + YEAR_MS
        send(producer(settings), topic, '{"type": "clock.ticked"}', key="default", timestamp=ahead_ms)
        return "fairlog_retimed_events_total 0.0" not in get(scheduler, "/metrics").text

    eventually(is_stamped_ahead, interval_s=0.5)
    verdicts(settings, [submitted("default", "brief", max_runtime_s=1)])
    assert parse_time(entries_until_an_eviction(settings)[-1]["time"]) <= time.time() * 1000
    assert "are a scheduler's and not the broker's" in fairlog("verify", check=True).stdout


def test_a_restored_pool_that_is_a_year_ahead_fires_its_timers_again(settings, spawn, fairlog, tmp_path):
    pool, ahead_ms = Pool("default"), int(time.time() * 1000) + YEAR_MS
    events = [*setup("default"), submitted("default", "healthy", max_runtime_s=3600)]
    (export := tmp_path / "ledger.jsonl").write_bytes(b"\n".join(pool.decide(record(**e), ahead_ms)[1] for e in events))
    fairlog("restore", export, check=True)
    start(spawn)
    verdicts(settings, [submitted("default", "brief", max_runtime_s=1)])
    assert 1000 <= parse_time(entries_until_an_eviction(settings)[-1]["time"]) - ahead_ms < 600_000
    fairlog("verify", check=True)
