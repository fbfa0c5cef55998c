"""Quotas, elections and new addresses, on brokers that no other test shares."""

import asyncio
import os
import struct
import uuid

import pytest

from fairlog.log import reader
from fairlog.log.connection import connect
from fairlog.log.internals import FetchRequest
from fairlog.log.names import Names
from fairlog.log.reader import Reader, read_range
from fairlog.log.topics import open_log
from fairlog.settings import Settings
from fairlog.stack.kafka import BrokerPorts, KafkaCluster
from fairlog.stack.ports import LOOPBACK
from tests.log.administration import move_leaders, placement, set_quotas
from tests.log.helpers import producer, send
from tests.scheduler.helpers import assert_equals_a_replay, churn, setup, submitted
from tests.scheduler.live import await_no_lag, await_shares, get, ledger, logs, put, start, verdicts
from tests.support.commands import Spawner
from tests.support.relay import Relay
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("kafka")


@pytest.fixture(scope="module")
def cluster(local_programs, folder):
    short_memory = {"quota.window.num": "3"}  # so a throttle is over in seconds
    with KafkaCluster(folder, 2, properties=short_memory) as running:
        yield running


@pytest.fixture
def stack_env(cluster, redis_url):
    names = {"FAIRLOG_TOPIC_PREFIX": uuid.uuid4().hex, "FAIRLOG_PARTITIONS": "1"}
    return {"FAIRLOG_KAFKA": cluster.bootstrap_servers, "FAIRLOG_REDIS": redis_url, **names}


@pytest.fixture
def settings(stack_env):
    settings = Settings.from_environment(stack_env)

    async def make_topics():
        async with connect(settings) as kafka:
            await open_log(kafka)

    asyncio.run(make_topics())
    yield settings
    set_quotas(settings, consumer_byte_rate=None, producer_byte_rate=None)


def test_a_throttled_reader_gets_every_record_however_short_its_patience(settings, monkeypatch):
    topic, values, throttles = Names(settings).events, [os.urandom(20_000) for _ in range(15)], []
    send(producer(settings, batch_num_messages=1), topic, *values)
    set_quotas(settings, consumer_byte_rate=100_000)
    answer = reader._Answer
    monkeypatch.setattr(
        reader, "_Answer", lambda results, wait_ms: throttles.append(wait_ms) or answer(results, wait_ms)
    )

    async def read_twice():
        async with connect(settings) as kafka:
            assert [one.value for one in await read_range(kafka, topic, 0, 0, len(values))] == values
            fetches = Reader(kafka, topic, {0: 0}).read_to({0: len(values)}, patience_s=0.001)
            assert [one.value async for fetched in fetches for one in fetched.records] == values

    while not any(throttles):  # the quota reaches the brokers a moment later
        asyncio.run(read_twice())


def test_under_quotas_the_services_are_slower_and_no_more(settings, spawn, fairlog):
    heavy = [submitted("default", f"w{number}", payload=os.urandom(4000).hex()) for number in range(100)]
    for first in range(0, len(heavy), 5):
        put(settings, [*setup("default"), *heavy[first : first + 5]])
    set_quotas(settings, consumer_byte_rate=150_000, producer_byte_rate=100_000)
    services = [spawn("scheduler"), spawn("projector")]
    await_no_lag(settings)
    eventually(lambda: "w99" in fairlog("get", "workloads", "w99").stdout)
    assert sum(b'"workload.submitted"' in line for line in ledger(settings)) == len(heavy)
    assert [line for service in services for line in logs(service) if line["level"] != "info"] == []


def test_readers_follow_a_preferred_leader_election(settings):
    topic, asked = Names(settings).events, []

    async def read_across_an_election():
        async with connect(settings) as kafka:
            client_send, following = kafka.client.send, Reader(kafka, topic, {0: 0})

            def noting(node, request, **options):
                if isinstance(request, FetchRequest):
                    asked.append(node)
                return client_send(node, request, **options)

            kafka.client.send = noting
            await following.read(0)
            await asyncio.to_thread(eventually, lambda: move_leaders(settings, [topic]))
            await asyncio.to_thread(eventually, lambda: placement(settings, topic)[0].leader != asked[0])
            await asyncio.to_thread(send, producer(settings), topic, b"after")
            assert [one.value async for some in following.read_to({0: 1}) for one in some.records] == [b"after"]

    asyncio.run(read_across_an_election())
    assert asked[-1] == placement(settings, topic)[0].leader != asked[0]


def test_a_batch_that_rots_on_disk_costs_the_export_only_the_pool_that_it_held(settings, spawn, fairlog, folder):
    scheduler = start(spawn)
    for events in ([{"type": "pool.set"}], [submitted("default", "a")], [{"type": "pool.set", "pool": "other"}]):
        verdicts(settings, events)
    scheduler.stop()
    for segment in folder.glob(f"*/data/{Names(settings).ledger}-0/*.log"):
        with segment.open("r+b") as file:
            for _ in ("an entry", "its marker", "the next entry"):
                file.seek(struct.unpack(">8xI", file.read(12))[0], os.SEEK_CUR)
            file.seek(-10, os.SEEK_CUR)
            file.write(b"rot")
    export = fairlog("ledger")
    assert (export.returncode, [line[:15] for line in export.stdout.splitlines()]) == (
        1,
        ['{"pool":"defaul', '{"pool":"other"'],
    )
    assert "is corrupt on its leader's disk at offset 2" in export.stderr


def test_a_server_without_metadata_v10_is_refused_in_one_line(cluster, offline):
    def as_if_older(answer):
        for newest in range(10, 30):
            answer = answer.replace(struct.pack(">hhh", 3, 0, newest), struct.pack(">hhh", 3, 0, 9))
        return answer

    with Relay(cluster.ports[0].plain, rewrite=as_if_older) as relay:
        result = offline("ledger", env={"FAIRLOG_KAFKA": f"{LOOPBACK}:{relay.port}"})
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "does not know Kafka's Metadata v10; fairlog needs the protocol of Kafka 2.8" in result.stderr


def test_clients_bootstrap_again_when_every_broker_has_a_new_address(local_programs, tmp_path):
    before, after = (KafkaCluster(tmp_path / "kafka", ports=[BrokerPorts()]) for _ in range(2))
    env = {"FAIRLOG_KAFKA": f"{before.bootstrap_servers},{after.bootstrap_servers}", "FAIRLOG_PARTITIONS": "1"}
    settings, spawn = Settings.from_environment(env), Spawner(env, tmp_path / "logs")
    try:
        with before:
            scheduler = start(spawn)
            verdicts(settings, setup("default"))
            follower = spawn("ledger", "--follow")
            follower.wait_until(lambda: '"seq":4' in follower.output())
        with after:
            assert verdicts(settings, churn("default", 0, 1))[-1].seq == 6
            follower.wait_until(lambda: '"seq":6' in follower.output())
            second = start(spawn)
            await_shares(settings, 0, 1)  # the first must join anew, which it can do only at the new address
            assert get(scheduler, "/readyz").status_code == get(second, "/readyz").status_code == 200
            assert_equals_a_replay(ledger(settings))
    finally:
        spawn.stop_all()
