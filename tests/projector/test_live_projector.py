"""Real projector processes on a real broker. The tests write the ledger themselves, as a scheduler would."""

import asyncio
import json
import time
from urllib.request import urlopen

import pytest
import redis

from fairlog.audit.source import Origin, pool_at
from fairlog.engine.pool import Pool
from fairlog.log.connection import connect
from fairlog.log.entries import entry_messages
from fairlog.log.names import home_partition
from fairlog.log.topics import open_log
from fairlog.log.writer import open_writer
from fairlog.readmodel.memory import MemoryReader
from fairlog.readmodel.present import wait_for_ledger_end
from fairlog.readmodel.reader import WorkloadQuery
from fairlog.readmodel.redis_reader import RedisReader
from fairlog.settings import Settings
from fairlog.stack.kafka import KafkaCluster
from fairlog.stack.ports import free_port
from fairlog.stack.redis import RedisServer
from tests.readmodel.example import EVENTS, submitted
from tests.readmodel.histories import History
from tests.readmodel.projecting import decided, dump
from tests.support.commands import Spawner
from tests.support.servers import delete_topics
from tests.support.waiting import eventually

FOR_EVER = ("--keep-ended", 10**9)


class System:
    def __init__(self, env):
        self.settings = Settings.from_environment(env)

    def append(self, pool, lines):
        async def write():
            async with connect(self.settings) as kafka:
                partition = home_partition(pool, (await open_log(kafka)).partitions)
                async with open_writer(self.settings, kafka.names.transactional_id(partition)) as writer:
                    messages = [message for line in lines for message in entry_messages(pool, line)]
                    await writer.commit({(kafka.names.ledger, partition): messages})

        asyncio.run(write())

    def read(self, ask):
        async def run():
            async with RedisReader.open(self.settings) as reader:
                await wait_for_ledger_end(self.settings, reader, None, timeout_s=90)
                return await ask(reader)

        return asyncio.run(run())

    def seqs(self):
        return {pool.name: pool.seq for pool in self.read(lambda reader: reader.pools()).items}

    def dump(self):
        self.seqs()
        return dump(self.settings.redis, self.settings.topic_prefix)


@pytest.fixture
def system(stack_env):
    return System(stack_env)


def logged(child, words):
    lines = [json.loads(line) for line in child.output().splitlines()]
    return [line for line in lines if words in line["event"]]


def test_the_view_survives_a_flush_an_old_copy_a_paused_owner_and_new_topics(system, spawn, fairlog, stack_env):
    histories = [History(seed, f"pool-{seed}") for seed in range(5)]

    def go_on():
        for history in histories:
            system.append(history.pool.name, list(history.lines(40)))
        assert system.seqs() == {history.pool.name: history.pool.seq for history in histories}

    short_session = {"FAIRLOG_SESSION_TIMEOUT_MS": 6000}
    first = spawn("projector", *FOR_EVER, env=short_session)
    go_on()
    with redis.Redis.from_url(stack_env["FAIRLOG_REDIS"]) as client:
        copy = {key: client.dump(key) for key in client.scan_iter()}
        go_on()
        expected = system.dump()
        client.flushall()
        assert system.dump() == expected

        step = client.pipeline().flushall()
        for key, value in copy.items():
            step.restore(key, 0, value)
        step.execute()
        assert system.dump() == expected

        second = spawn("projector", *FOR_EVER, env=short_session)
        eventually(lambda: logged(second, "resumed the view"))
        first.pause()
        go_on()
        first.resume()
        go_on()
        expected = system.dump()
        client.flushall()
        assert system.dump() == expected

    status = json.loads(fairlog("status", "-o", "json").stdout)
    assert status["view"] == "current"
    assert status["problems"] == ["no scheduler is running; run `fairlog scheduler`"]

    delete_topics(stack_env["FAIRLOG_KAFKA"], stack_env["FAIRLOG_TOPIC_PREFIX"])
    system.append("default", decided(EVENTS))
    assert system.seqs() == {"default": len(EVENTS)}
    assert not any("pool-" in key for key in system.dump())
    assert (first.stop(), second.stop()) == (0, 0)


def test_a_restart_and_the_current_pool_read_only_the_tail(system, spawn):
    history = History(1)
    lines = list(history.lines(50))
    lines += decided([{"type": "flavor.set", "name": "filler"}] * 10_000, history.pool)
    system.append("default", lines)
    first = spawn("projector", *FOR_EVER)
    system.seqs()
    system.append("default", list(history.lines(7)))
    expected = system.dump()
    assert first.stop() == 0

    second = spawn("projector", *FOR_EVER)
    (resumed,) = eventually(lambda: logged(second, "resumed the view"))
    assert resumed["entries_read"] <= 7
    assert system.dump() == expected

    pool = asyncio.run(pool_at(Origin(settings=system.settings), "default"))
    assert pool.head == history.pool.head
    asked = [asyncio.run(MemoryReader([each]).queues("default")) for each in (pool, history.pool)]
    assert asked[0] == asked[1]


def test_metrics_follow_the_queues_and_ended_work_leaves_an_idle_pool(system, spawn):
    port, pool = free_port(), Pool("default")
    projector = spawn("projector", "--http", f"127.0.0.1:{port}", "--keep-ended", 10)
    system.append("default", decided(EVENTS[:1], pool, 1000))
    system.seqs()
    system.append("default", decided(EVENTS[1:], pool, 1000))
    system.seqs()

    def metrics():
        with urlopen(f"http://127.0.0.1:{port}/metrics") as response:
            return response.read().decode()

    text, labels = metrics(), 'cluster_queue="research",pool="default"'
    assert f'fairlog_pending_workloads{{{labels},status="inadmissible"}} 2.0' in text
    assert f'fairlog_pending_workloads{{{labels},status="active"}} 0.0' in text
    assert f"fairlog_admission_wait_seconds_count{{{labels}}} 4.0" in text
    assert 'fairlog_quota_lent{cluster_queue="teaching",flavor="std",pool="default",resource="cpu"} 3.0' in text
    assert "fairlog_projector_lag{" in text

    def ended():
        page = system.read(lambda reader: reader.workloads("default", WorkloadQuery(states=("succeeded",))))
        return [workload.name for workload in page.items]

    last = [{"type": "cluster_queue.deleted", "name": "teaching"}, {"type": "workload.finished", "name": "tune"}]
    system.append("default", decided(last, pool, int(time.time() * 1000)))
    assert ended() == ["tune"]
    assert "teaching" not in metrics()
    eventually(lambda: not ended(), interval_s=0.5)
    assert projector.stop() == 0


def test_a_damaged_ledger_stops_its_partition_alone(system, spawn):
    broken, sound = History(0, "default"), History(0, "pool-1")
    assert home_partition("default", 4) != home_partition("pool-1", 4)
    first, _, *rest = broken.lines(1)
    system.append("default", [first, *rest])
    system.append("pool-1", list(sound.lines(1)))
    projector = spawn("projector")
    (stopped,) = eventually(lambda: logged(projector, "has stopped"))
    assert "damaged at offset 1 of partition" in stopped["cause"]
    assert "seq 3 of pool default stands where seq 2" in stopped["cause"]

    async def wait():
        async with RedisReader.open(system.settings) as reader:
            await reader.wait_for_seq("pool-1", sound.pool.seq, timeout_s=60)
            return await reader.pools()

    assert asyncio.run(wait()).view.rebuilding
    assert projector.running


def test_a_restart_of_the_broker_or_of_redis_costs_one_log_line(local_programs, tmp_path):
    with KafkaCluster(tmp_path / "kafka") as cluster, RedisServer(tmp_path / "redis") as server:
        env = {"FAIRLOG_KAFKA": cluster.bootstrap_servers, "FAIRLOG_REDIS": server.url, "FAIRLOG_PARTITIONS": "4"}
        system, spawner = System(env), Spawner(env, tmp_path / "logs")
        lines = decided([submitted(f"w{number}", 1) for number in range(3)])
        try:
            projector = spawner("projector")
            system.append("default", lines[:1])
            assert system.seqs() == {"default": 1}
            for seq, (name, child) in enumerate([("Redis", server), ("Kafka", cluster.brokers[0])], 2):
                child.kill()
                eventually(lambda name=name: logged(projector, f"{name} is unavailable"))
                child.start()
                system.append("default", lines[seq - 1 : seq])
                assert system.seqs() == {"default": seq}
                # A starting broker may answer before it leads its partitions, which is a second, short outage.
                assert len(logged(projector, f"{name} is unavailable")) <= {"Redis": 1, "Kafka": 2}[name]
                assert logged(projector, f"{name} is back")
        finally:
            spawner.stop_all()
