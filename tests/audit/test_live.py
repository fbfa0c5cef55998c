"""On a real broker and a real Redis."""

import asyncio
import json

import pytest
import redis

from fairlog.audit.moments import Moment
from fairlog.audit.replica import Replica
from fairlog.audit.source import Origin, pool_at
from fairlog.audit.verify import verify
from fairlog.engine.pool import Pool
from fairlog.log.connection import connect
from fairlog.log.entries import DamagedLedgerError, entry_messages
from fairlog.log.names import home_partition
from fairlog.log.positions import position_message
from fairlog.log.reader import read_range
from fairlog.log.snapshots import Snapshot, SnapshotStore
from fairlog.log.topics import open_log
from fairlog.log.writer import open_writer
from fairlog.projector.projection import Projection
from fairlog.readmodel.keys import Keys
from fairlog.readmodel.snapshot import SNAPSHOT_VERSION
from fairlog.service.patience import Patience
from fairlog.settings import Settings
from fairlog_schemas.ledger import Source, entry_hash
from fairlog_schemas.records import read_record
from tests.audit.ledgers import EVERYTHING, decided, job, queue, run
from tests.engine.scenarios import Scenario
from tests.support.waiting import eventually

HOME = home_partition("default", 4)
AWAY = (HOME + 1) % 4


@pytest.fixture
def settings(stack_env):
    return Settings.from_environment(stack_env)


async def write(settings, topic, partition, messages):
    async with connect(settings) as kafka, open_writer(settings) as writer:
        await open_log(kafka)
        await writer.write({(getattr(kafka.names, topic), partition): messages})


def as_records(*events):
    return [(None, event if isinstance(event, bytes) else json.dumps(event).encode(), ()) for event in events]


def without_alarm(settings):
    found = asyncio.run(verify(Origin(settings=settings)))
    if found.difference:
        pytest.fail(str(found.difference))  # which `eventually` does not retry
    return found


def test_it_raises_no_false_alarm_while_services_write(settings, spawn):
    asyncio.run(write(settings, "events", HOME, as_records({"type": "clock.ticked"})))
    spawn("scheduler")
    spawn("projector")
    eventually(lambda: any(each.redis_seq for each in without_alarm(settings).pools), timeout_s=150)
    events = [event | {"pool": f"p{seed}"} for seed in range(4) for event, *_ in Scenario(seed).play(100)]
    for start in range(0, len(events), 50):
        asyncio.run(write(settings, "events", start // 100, as_records(*events[start : start + 50])))
        without_alarm(settings)
    eventually(lambda: sum((each.redis_seq or 0) >= 100 for each in without_alarm(settings).pools) == 4)


def test_a_restored_and_running_system_verifies_until_redis_is_changed(stack_env, settings, spawn):
    assert run("restore", EVERYTHING, env=stack_env).exit_code == 0
    services = [spawn("scheduler"), spawn("projector")]
    too_large = job("large", 1, payload="x" * 1_000_000)
    asyncio.run(write(settings, "events", HOME, as_records(b"not json", *queue(), {"type": "nonsense"})))
    asyncio.run(write(settings, "events", HOME, as_records(too_large)))
    asyncio.run(write(settings, "events", AWAY, as_records(job("a", 1), job("b", 9), b"[]")))

    def settled():
        found = without_alarm(settings)
        assert (found.sources.forwarded, found.sources.dead, found.sources.undecided) == (2, 2, 0)
        assert [each.redis_seq for each in found.pools] == [each.seq for each in found.pools]
        return found

    found = eventually(settled, timeout_s=150, interval_s=1)
    assert (found.sources.restored, found.sources.matched >= 7, found.unchecked) == (39, True, [])
    assert "Redis agrees on 1 of 1 pool" in run("verify", "--pool", "default", env=stack_env).stdout
    assert "workload.submitted default/b" in run("history", "user", "u1", env=stack_env).stdout
    (running,) = json.loads(run("usage", "--resource", "gpu", "-u", "u1", "-o", "json", env=stack_env).stdout)["items"]
    assert float(running["running_hours"]) > 14

    for service in services:
        service.stop(grace_s=10)
    keys = Keys(settings.topic_prefix)
    with redis.Redis.from_url(settings.redis) as client:
        for key, field, old, new, words in [
            (keys.table("default", "workloads"), "default/b", b'"user":"u1"', b'"user":"u2"', "workloads b at user"),
            (keys.table("default", "nodes"), "n1", b'"gpu":4', b'"gpu":5', "nodes n1 at"),
            (keys.pools, "lab", b'"seq":7', b'"seq":8', "does not show it|which the ledger lacks"),
            (keys.pools, "lab", b'"seq":7', b'"seq":6', "does not show it|summary"),
        ]:
            right = client.hget(key, field)
            client.hset(key, field, right.replace(old, new))
            difference = asyncio.run(verify(Origin(settings=settings))).difference
            assert difference.check == "redis"
            assert any(each in difference.message for each in words.split("|"))
            client.hset(key, field, right)


async def decide_wrongly(settings, fault):
    """Write the ledger as a faulty scheduler would. It agrees with itself, and only the events topic tells."""
    await write(settings, "events", HOME, as_records(*queue()))
    async with connect(settings) as kafka:
        log = await open_log(kafka)
        stored = await read_range(kafka, kafka.names.events, HOME, 0, 3)
    pool, lines = Pool("default"), []
    for record in stored:
        is_faulty = record.offset == 1
        if is_faulty and fault == "skipped":
            continue
        value = record.value.replace(b'"q"', b'"x"') if is_faulty and fault == "altered" else record.value
        time_ms = record.timestamp + 1000 * (is_faulty and fault == "postdated")
        source = None if is_faulty and fault == "invented" else Source(log.id, HOME, record.offset)
        lines.append(pool.decide(read_record(value), time_ms, source=source)[1])
    await write(settings, "ledger", HOME, [message for line in lines for message in entry_messages("default", line)])
    if fault == "not forwarded":
        await write(settings, "events", AWAY, as_records(job("a", 1)))
        await write(settings, "positions", AWAY, [position_message(log.id, 1)])


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("skipped", "the event at offset 1 of partition"),
        ("altered", "its event is not the one at offset 1"),
        ("postdated", "the broker's stamp"),
        ("invented", "names no event of this log"),
        ("not forwarded", "never reached its pool's partition"),
    ],
)
async def test_a_ledger_that_departs_from_the_events_is_caught(settings, fault, words):
    await decide_wrongly(settings, fault)
    difference = (await verify(Origin(settings=settings))).difference
    assert difference.check == "source"
    assert words in difference.message


async def test_a_snapshot_is_used_unless_it_is_later_than_the_moment(settings):
    lines = decided([*queue(), job("a", 1), job("b", 1)])
    await write(settings, "ledger", HOME, [message for line in lines for message in entry_messages("default", line)])
    projection = Projection(Keys(settings.topic_prefix))
    for offset, line in enumerate(lines[:3], 1):
        projection.take([("default", line, offset)])
    async with connect(settings) as kafka:
        store = SnapshotStore(kafka, "projector", HOME, (await open_log(kafka)).id, SNAPSHOT_VERSION)
        await store.save(Snapshot(3, projection.snapshot()))
    for seq, entries_read in [(2, 2), (3, 0), (5, 2)]:
        read = []
        pool = await pool_at(Origin(settings=settings, advance=read.append), "default", Moment(seq=seq))
        assert (pool.head, sum(read)) == (entry_hash(lines[seq - 1]), entries_read)


async def test_a_replica_goes_on_from_where_it_stopped_and_names_the_offset_of_damage(settings):
    lines = decided([{"type": "flavor.set", "name": f"f{number}"} for number in range(705)])
    messages = [message for line in lines for message in entry_messages("default", line)]
    await write(settings, "ledger", HOME, messages[:700])
    replica, observed = Replica("default"), []
    async with connect(settings) as kafka:
        for seq in (1, 201, 201, 450):
            await replica.advance(kafka, Moment(seq=seq))
            assert (replica.pool.head, replica.offset, replica.is_cut) == (entry_hash(lines[seq - 1]), seq, True)
        moves = replica.follow(kafka, Patience(10), lambda entry: observed.append(entry.seq))
        await anext(moves)
        await write(settings, "ledger", HOME, messages[700:702] + messages[703:])
        with pytest.raises(DamagedLedgerError, match=f"offset 702 of partition {HOME}"):
            await anext(moves)
    assert observed == [701, 702]
