"""Real scheduler processes on a real broker."""

import asyncio
import json
import os
import time
from collections import Counter

from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c

from fairlog.log.connection import connect
from fairlog.log.dead import read_dead
from fairlog.log.entries import entry_messages
from fairlog.log.names import Names
from fairlog.log.status import read_status
from fairlog.log.writer import PART_BYTES
from fairlog_schemas.decisions import Duplicate
from fairlog_schemas.ledger import entry_hash
from tests.log.helpers import producer, send
from tests.scheduler.helpers import assert_equals_a_replay, churn, finished, kinds, setup, submitted
from tests.scheduler.live import (
    POOLS,
    await_log,
    await_no_lag,
    await_shares,
    collect,
    get,
    ledger,
    logs,
    put,
    start,
    verdicts,
)
from tests.support.waiting import eventually


def test_events_get_their_verdicts_timers_fire_and_an_idle_scheduler_writes_nothing(settings, spawn, fairlog):
    scheduler, pool = start(spawn), POOLS[1]
    job = submitted(pool, "a", id="e1", max_runtime_s=1)
    *_, admitted, repeat, refused = verdicts(
        settings, [*setup(pool, eviction_grace_s=1), job, job, finished(pool, "nobody")]
    )
    assert (admitted.refusal, repeat.refusal, refused.seq) == (None, Duplicate(of=admitted.seq), 7)
    assert refused.refusal.message

    follower = spawn("ledger", "--pool", pool, "--follow")
    await_log(follower, '"ended"')
    printed = fairlog("ledger", check=True).stdout
    assert printed == follower.output()
    ticks = [entry for entry in map(json.loads, printed.splitlines()) if entry["event"]["type"] == "clock.ticked"]
    assert [kinds(tick) for tick in ticks] == [["evicted"], ["released", "ended"]]
    assert_equals_a_replay(printed.encode().splitlines())

    before = asyncio.run(read_status(settings)).partitions
    time.sleep(1.5)
    assert asyncio.run(read_status(settings)).partitions == before
    assert not any(partition.lag for partition in before)
    metrics = get(scheduler, "/metrics").text
    for sample in (
        f'fairlog_events_total{{pool="{pool}"}} 9.0',
        f'fairlog_admissions_total{{pool="{pool}"}} 1.0',
        f'fairlog_evictions_total{{pool="{pool}",reason="time_limit"}} 1.0',
        'fairlog_scheduler_lag{partition="1"} 0.0',
    ):
        assert sample in metrics
    assert get(scheduler, "/healthz").status_code == 200
    assert scheduler.stop() == 0
    assert {line["level"] for line in logs(scheduler)} == {"info"}
    assert not asyncio.run(read_status(settings)).schedulers.members


async def send_malformed(settings, partition, value, header=b"NAME", number=0):
    """No client library writes a header name that is not UTF-8, or misnumbers a record, but the broker takes both."""
    builder = DefaultRecordBatchBuilder(2, 0, 0, -1, -1, -1, 2**20)
    builder.append(number, None, None, value, [("NAME", b"x")])
    batch = builder.build().replace(b"NAME", header)
    batch[23:27] = bytes(4)  # the last record's number, which the broker does check
    batch[17:21] = calc_crc32c(bytes(batch[21:])).to_bytes(4)
    async with connect(settings) as kafka:
        (leader,) = await kafka.by_leader(kafka.names.events, [partition])
        request = ProduceRequest(None, -1, 10_000, [(kafka.names.events, [(partition, bytes(batch))])])
        assert (await kafka.ask(request, leader)).topics[0][1][0][1] == 0


def test_no_record_stops_a_pool_and_each_is_dealt_with_once_across_a_restart(settings, spawn, fairlog):
    scheduler, topic, pool = start(spawn), Names(settings).events, POOLS[0]
    sent = []

    def event(label, to=pool, **fields):
        sent.append(label)
        return json.dumps(submitted(to, "a", id=label, **fields)).encode()

    plain = producer(settings, sticky_partitioning_linger_ms=0)
    for name in POOLS:
        send(plain, topic, *(event(f"keyed {name} {n}", name) for n in range(5)), key=name)
    send(plain, topic, *(event(f"keyless {n}") for n in range(40)))
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        send(producer(settings, compression_type=codec), topic, event(codec, payload="x" * 5000), partition=1)
    asyncio.run(send_malformed(settings, 0, event("bad header"), header=b"\xff\xfe\xfd\xfc"))
    asyncio.run(send_malformed(settings, 0, event("misnumbered"), number=10**6))
    packing = producer(settings, compression_type="zstd", message_max_bytes=10**8)
    send(packing, topic, event("too large", payload="x" * 3_000_000), partition=2)
    deep = event("too deep")[:-1] + b', "payload": ' + b"[" * 490_000 + b"]" * 490_000 + b"}"
    send(plain, topic, deep, partition=2)
    send(plain, topic, event("split", payload=os.urandom(480_000).hex()), partition=3)
    junk = [os.urandom(1000), b"", None, b"[1]", b'{"pool": "no good"}', b'{"pool": "\\ud800"}', b"[" * 900_000]
    send(plain, topic, *junk, partition=0)
    send(packing, topic, bytes(70_000_000), partition=0)

    eventually(lambda: len(ledger(settings)) >= len(sent))
    await_no_lag(settings)
    assert scheduler.stop() == 0
    start(spawn)
    verdicts(settings, [{"type": "pool.set", "pool": name, "id": "after"} for name in POOLS])
    await_no_lag(settings)

    lines = ledger(settings)
    entries = [json.loads(line) for line in lines]
    assert Counter(entry["event"]["id"] for entry in entries) == Counter(sent + ["after"] * 4)
    reasons = {entry["event"]["id"]: entry["decisions"][0].get("reason") for entry in entries if entry["decisions"]}
    assert (reasons["too large"], reasons["too deep"]) == ("record_too_large", "too_deep")
    assert max(map(len, lines)) > PART_BYTES
    assert_equals_a_replay(lines)
    dead = collect(read_dead(settings))
    assert [one.bytes for one in dead] == [len(value or b"") for value in junk] + [0]
    assert "no good" in dead[4].cause
    shown = fairlog("get", "dead", check=True).stdout
    assert [one.cause[:30] in shown for one in dead] == [True] * len(dead)


def test_partitions_move_as_schedulers_join_pause_and_die_and_nothing_is_lost_or_doubled(settings, spawn):
    sent = {pool: [] for pool in POOLS}

    def load(count, wait=True):
        events = {pool: churn(pool, len(sent[pool]), count) if sent[pool] else setup(pool) for pool in POOLS}
        for pool in POOLS:
            sent[pool] += events[pool]
        (verdicts if wait else put)(settings, [event for pool in POOLS for event in events[pool]])

    first = start(spawn)
    load(0)
    load(3000)  # enough for a snapshot of each partition
    second = start(spawn)
    await_shares(settings, 2, 2)
    load(10)
    assert not [line for line in logs(first) if line["event"] == "restored"]  # it kept the engines that it still has
    restores = [line for line in logs(second) if line["event"] == "restored"]
    assert [line["from_snapshot"] and line["entries"] < 3000 for line in restores] == [True, True]

    load(500, wait=False)
    first.pause()
    load(10)
    await_shares(settings, 4)
    first.resume()
    await_shares(settings, 2, 2)

    load(500, wait=False)
    second.kill()
    load(10)

    lines = ledger(settings)
    events = [entry["event"] for entry in map(json.loads, lines) if entry["event"]["type"] != "clock.ticked"]
    assert {pool: [event for event in events if event["pool"] == pool] for pool in POOLS} == sent
    assert_equals_a_replay(lines)
    assert not [line for line in logs(first) if line["level"] == "error"]


def test_a_quiet_pool_is_answered_while_a_busy_one_still_has_its_backlog(settings, spawn):
    busy, quiet = POOLS[:2]
    put(settings, setup(busy) + churn(busy, 0, 30_000))
    start(spawn)
    assert verdicts(settings, setup(quiet))[-1].seq == 4
    assert asyncio.run(read_status(settings)).partitions[0].lag > 0


def test_damage_stops_one_partition_and_newer_rules_stop_the_scheduler(settings, spawn, fairlog):
    scheduler, topic = start(spawn), Names(settings).ledger
    verdicts(settings, [event for pool in POOLS for event in setup(pool)])
    scheduler.stop()
    send(producer(settings), topic, b"no entry", key=POOLS[0], partition=0)
    scheduler = spawn("scheduler")
    assert await_log(scheduler, "this partition is stopped")["partition"] == 0
    assert verdicts(settings, [submitted(POOLS[1], "a")])[0].seq == 5
    assert "the ledger is damaged at offset" in fairlog("ledger").stderr
    scheduler.stop()

    last = ledger(settings, pool=POOLS[2])[-1]
    newer = json.loads(last) | {"seq": 5, "prev": entry_hash(last), "rules": 10**6}
    ((key, value, _),) = entry_messages(POOLS[2], json.dumps(newer).encode())
    send(producer(settings), topic, value, key=key, partition=2)
    scheduler = spawn("scheduler")
    assert scheduler.process.wait(90) == 1
    assert "rules" in logs(scheduler)[-1]["event"]
