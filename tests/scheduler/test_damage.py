"""What administrators and other producers do to live topics, and the documented repair."""

import asyncio
import json
from collections import Counter

import pytest

from fairlog.log.dead import read_dead
from fairlog.log.names import Names
from fairlog.log.status import read_status
from fairlog.settings import Settings
from tests.log.administration import configure, delete_head, delete_topic
from tests.log.helpers import producer, send
from tests.scheduler.helpers import assert_equals_a_replay, finished, setup, submitted
from tests.scheduler.live import POOLS, await_log, await_no_lag, collect, get, ledger, put, start, verdicts
from tests.support.waiting import eventually


def problems(settings):
    return "\n".join(asyncio.run(read_status(settings)).problems)


def ids(lines):
    return Counter(event["id"] for line in lines if "id" in (event := json.loads(line)["event"]))


def send_astray(settings, partition, *events):
    values = [event if isinstance(event, bytes) else json.dumps(event) for event in events]
    send(producer(settings), Names(settings).events, *values, partition=partition)


@pytest.mark.parametrize("case", ["stopped", "running", "with the dead topic"])
def test_nothing_is_doubled_when_the_positions_are_deleted(settings, spawn, case):
    is_running, has_dead = case == "running", case != "with the dead topic"
    scheduler, (home, other) = start(spawn), POOLS[:2]
    verdicts(settings, setup(home) + setup(other))
    send_astray(settings, 3, submitted(home, "a", id="1"), b"junk", submitted(other, "b", id="2"))
    send_astray(settings, 3, finished(home, "a", id="3"), b"more junk")
    eventually(lambda: len(ids(ledger(settings))) == 3 and len(collect(read_dead(settings))) == 2)
    if not is_running:
        scheduler.stop()
    delete_topic(settings, Names(settings).positions)
    if not has_dead:
        delete_topic(settings, Names(settings).dead)
    if not is_running:
        send_astray(settings, 3, submitted(home, "c", id="4"))
        scheduler = start(spawn)
    await_log(scheduler, "the stored position was lost")
    if is_running:
        await_no_lag(settings)
        send_astray(settings, 3, submitted(home, "c", id="4"))
    eventually(lambda: "4" in ids(ledger(settings)))
    await_no_lag(settings)
    assert ids(ledger(settings)) == Counter("1234")
    assert len(collect(read_dead(settings))) == 1 + has_dead  # only that after the last copy is listed anew


def test_harm_to_live_topics_shows_within_a_minute_and_the_repair_loses_nothing(
    elsewhere, settings, spawn, fairlog, tmp_path
):
    names, (idle, beheaded, busy, sound) = Names(settings), POOLS
    scheduler, projector = start(spawn), start(spawn, "projector")
    verdicts(settings, [each for pool in POOLS for each in [*setup(pool), submitted(pool, "a", id=f"{pool} a")]])
    (backup := tmp_path / "backup.jsonl").write_text(fairlog("ledger", check=True).stdout)
    verdicts(settings, [submitted(pool, "b", id=f"{pool} b") for pool in POOLS])
    decided = ledger(settings)
    eventually(lambda: asyncio.run(read_status(settings)).projectors.members)
    assert problems(settings) == ""

    configure(settings, names.events, {"message.timestamp.type": "CreateTime"})
    configure(settings, names.ledger, {"retention.ms": "86400000"})
    configure(settings, names.meta, {"cleanup.policy": "compact,delete"})
    delete_head(settings, names.ledger, 1, before=3)
    for partition in (0, 2):
        send(producer(settings), names.ledger, b"no entry", key="foreign", partition=partition)
    put(settings, [submitted(busy, "c", id=f"{busy} c")])
    harms = ["type=CreateTime", "retention.ms=86400000", "policy=compact,delete", "has lost all before offset 3"]

    def all_is_shown():
        status, ready, metrics = problems(settings), get(scheduler, "/readyz"), get(scheduler, "/metrics").text
        assert [harm for harm in harms if harm not in status or harm not in ready.text] == []
        for partition in (0, 2):
            assert f"a scheduler has stopped partition {partition}: the ledger is damaged at offset" in status
            assert f"a projector has stopped partition {partition}: " in status
            assert f"partition {partition}: stopped" in ready.text
            assert f'fairlog_scheduler_stopped{{partition="{partition}"}} 1.0' in metrics
            assert f'fairlog_projector_stopped{{partition="{partition}"}} 1.0' in get(projector, "/metrics").text
        return ready.status_code == 503 and "fairlog_topic_problems 4.0" in metrics

    eventually(all_is_shown, 60, interval_s=1)
    status = fairlog("status")
    assert (status.returncode, status.stdout.count("Problem: a scheduler has stopped")) == (1, 2)
    assert verdicts(settings, [submitted(sound, "c", id=f"{sound} c")])[0].refusal is None
    put(settings, [submitted(idle, "c", id=f"{idle} c")])
    send_astray(settings, 0, submitted(beheaded, "c", id=f"{beheaded} c"))

    export = fairlog("ledger")
    exported = export.stdout.encode().splitlines()
    assert (export.returncode, export.stderr.count("\n"), export.stderr.count("is damaged at")) == (1, 1, 3)
    assert {json.loads(line)["pool"] for line in set(decided) - set(exported)} == {beheaded}
    assert f"{sound} c" in ids(exported)

    assert "stop them all" in fairlog("salvage", tmp_path / "saved").stderr
    scheduler.stop()
    fairlog("salvage", tmp_path / "saved", "--backup", backup, check=True)
    fairlog("restore", tmp_path / "saved/ledger.jsonl", env=elsewhere, check=True)
    fairlog("publish", tmp_path / "saved/events.jsonl", env=elsewhere, check=True)
    new, scheduler = Settings.from_environment(spawn.settings | elsewhere), start(spawn, env=elsewhere)
    await_no_lag(new)
    scheduler.stop()
    repaired = ledger(new)
    assert ids(repaired) == Counter(f"{pool} {name}" for pool in POOLS for name in "abc")
    assert set(decided + exported) <= set(repaired)
    assert_equals_a_replay(repaired)


def test_without_a_ledger_topic_or_a_backup_every_event_is_salvaged_once(settings, spawn, fairlog, tmp_path):
    scheduler, pool = start(spawn), POOLS[0]
    events = [*setup(pool), submitted(pool, "a")]
    send_astray(settings, 1, *events, b"junk")
    eventually(lambda: len(ledger(settings)) == len(events))
    scheduler.stop()
    delete_topic(settings, Names(settings).ledger)
    assert "saved 0 entries, and 5 events" in fairlog("salvage", tmp_path / "saved", check=True).stderr
    assert list(map(json.loads, (tmp_path / "saved/events.jsonl").read_text().splitlines())) == events
    assert "name a new folder" in fairlog("salvage", tmp_path / "saved").stderr
    delete_head(settings, Names(settings).events, 0, before=2)
    assert "has lost all before offset 2; send again" in fairlog("salvage", tmp_path / "later").stderr
