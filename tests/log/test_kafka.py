"""The log's parts on a real broker, with no scheduler."""

import asyncio
import os
import socket
from dataclasses import replace

import pytest
from aiokafka.errors import NotLeaderForPartitionError
from aiokafka.protocol.offset import OffsetRequest
from confluent_kafka.admin import NewPartitions, NewTopic

from fairlog.errors import UnavailableError
from fairlog.log import connection, topics
from fairlog.log.connection import RefusedError, connect
from fairlog.log.names import Names, home_partition
from fairlog.log.publisher import NoVerdictError, publish, publish_and_wait
from fairlog.log.reader import read_range
from fairlog.log.snapshots import Snapshot, SnapshotStore
from fairlog.log.status import read_status
from fairlog.log.topics import UnsafeTopicError, open_log
from fairlog.log.writer import PART_BYTES, FencedError, open_writer
from fairlog.settings import Settings
from tests.log.administration import configure
from tests.log.helpers import admin, finish, producer, record, send
from tests.support.waiting import eventually


@pytest.fixture
def settings(stack_env):
    return Settings.from_environment(stack_env)


async def opened(settings):
    async with connect(settings) as kafka:
        return await open_log(kafka)


async def test_opening_the_log_waits_for_a_broker_that_is_slow_to_lead_new_topics(settings, monkeypatch):
    ask, refusals = connection.Kafka.ask, [NotLeaderForPartitionError() for _ in range(8)]

    async def slow_to_lead(kafka, request, node=None):
        if refusals and isinstance(request, OffsetRequest):
            raise refusals.pop()
        monkeypatch.setattr(connection, "_RETRY_S", 0 if refusals else 4)
        return await ask(kafka, request, node)

    monkeypatch.setattr(connection.Kafka, "ask", slow_to_lead)
    assert (await opened(settings)).partitions == 4
    assert not refusals


async def test_events_land_in_order_where_a_murmur2_client_puts_their_pool(settings):
    pools = [f"pool-{n}" for n in range(12)]
    records = [record(type="pool.set", pool=pools[n % 12], id=f"{n:0200}") for n in range(6000)]
    receipts = await publish(settings, records)
    for pool in pools:
        send(producer(settings, partitioner="murmur2"), Names(settings).events, b"mark", key=pool)
    async with connect(settings) as kafka:
        found = {p: await read_range(kafka, kafka.names.events, p, 0, 10**6) for p in range(4)}
    assert [found[partition][offset].value for partition, offset in receipts] == [one.json for one in records]
    assert all(home_partition(one.key.decode(), 4) == partition for partition in found for one in found[partition])
    assert sum(map(len, found.values())) == 6012


async def test_waiting_for_a_verdict_without_a_scheduler_says_so_and_loses_nothing(settings):
    with pytest.raises(NoVerdictError, match="no scheduler is running; the events are stored"):
        await publish_and_wait(settings, [record(type="pool.set")])
    assert sum(partition.lag for partition in (await read_status(settings)).partitions) == 1


async def test_an_open_transaction_shows_in_status_and_an_aborted_one_is_never_read(settings):
    await opened(settings)
    topic, outsider = Names(settings).events, producer(settings, transactional_id=f"{settings.topic_prefix}-outsider")
    outsider.init_transactions(60)
    outsider.begin_transaction()
    send(outsider, topic, b"aborted", partition=2)
    send(producer(settings), topic, b"plain", partition=2)
    assert [(p.lag, p.held_back) for p in (await read_status(settings)).partitions] == [(0, 0), (0, 0), (0, 2), (0, 0)]
    outsider.abort_transaction(60)
    outsider.begin_transaction()
    send(outsider, topic, b"committed", partition=2)
    outsider.commit_transaction(60)
    async with connect(settings) as kafka:
        while (await kafka.end_offsets(topic, [2], committed=True))[2] < 5:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        assert [one.value for one in await read_range(kafka, topic, 2, 0, 5)] == [b"plain", b"committed"]


async def test_a_writer_is_fenced_by_the_next_one(settings):
    await opened(settings)
    names = Names(settings)
    async with open_writer(settings, names.transactional_id(0)) as old:
        await old.commit({(names.ledger, 0): [(None, b"1", ())]})
        async with open_writer(settings, names.transactional_id(0)):
            with pytest.raises(FencedError):
                await old.commit({(names.ledger, 0): [(None, b"2", ())]})
    async with connect(settings) as kafka:
        assert [one.value for one in await read_range(kafka, names.ledger, 0, 0, 100)] == [b"1"]


async def test_a_snapshot_comes_back_whole_or_not_at_all(settings):
    log = await opened(settings)
    older, newer = Snapshot(0, os.urandom(3 * PART_BYTES + 1)), Snapshot(0, b"newer")
    async with connect(settings) as kafka:
        topic = kafka.names.snapshots("scheduler")

        def store(role="scheduler", partition=1, log_id=log.id, version="1"):
            return SnapshotStore(kafka, role, partition, log_id, version)

        assert await store().load() is None
        await store().save(older)
        send(producer(settings), topic, b"a chunk whose writer died", key="1/0", partition=1)
        assert await store().load() == older
        for other in (store("projector"), store(partition=2), store(log_id="x"), store(version="2")):
            assert await other.load() is None

        await store().save(newer)
        assert await store().load() == newer
        end = (await kafka.end_offsets(topic, [1]))[1]
        (manifest,) = await read_range(kafka, topic, 1, end - 1, end)
        torn = manifest.value.replace(b'"sha256":"', b'"sha256":"0')
        send(producer(settings), topic, torn, key=manifest.key, partition=1)
        assert await store().load() == newer  # the one before the torn one

        await store().save(Snapshot(7, b"ahead of the ledger"))
        assert await store().load() is None


def refusal(settings):
    def refused():
        with pytest.raises(UnsafeTopicError) as raised:
            asyncio.run(opened(settings))
        return str(raised.value)

    def once_it_shows():
        try:
            return refused()
        except pytest.fail.Exception:
            return None

    return eventually(once_it_shows, 20)


def test_a_topic_with_kafkas_defaults_is_refused_with_a_cure_that_works(settings):
    client, topic = admin(settings), Names(settings).events
    finish(client.create_topics([NewTopic(topic, 2, config={"cleanup.policy": "compact"})]))
    message = refusal(settings)
    cure = dict(pair.split("=") for pair in message.split("--add-config ")[1].rstrip("`").split(","))
    assert cure == {"cleanup.policy": "delete", "retention.ms": "-1", "message.timestamp.type": "LogAppendTime"}
    configure(settings, topic, cure)

    def accepted():
        try:
            return asyncio.run(opened(settings))
        except UnsafeTopicError:
            return None

    assert eventually(accepted, 20).partitions == 2


def test_replication_and_minimum_isr_are_kept_or_refused_with_the_cure(settings):
    with pytest.raises(UnavailableError, match="lower FAIRLOG_REPLICATION"):
        asyncio.run(opened(replace(settings, replication=3)))
    asyncio.run(opened(settings))
    assert "--add-config min.insync.replicas=2" in refusal(replace(settings, min_isr=2))


async def test_a_setting_that_the_cluster_refuses_is_left_out_if_it_can_be(settings, monkeypatch):
    monkeypatch.setitem(topics._COMPACTED, "segment.bytes", "1")
    assert (await opened(settings)).partitions == 4


async def test_a_policy_violation_is_told_at_once_in_the_clusters_words(settings):
    with pytest.raises(RefusedError, match=r"refuses to make .*events \(.*partitions.*\); set FAIRLOG_PARTITIONS"):
        await opened(replace(settings, partitions=20_000))


async def test_no_writer_makes_the_broker_create_a_topic_with_its_defaults(settings, monkeypatch):
    monkeypatch.setattr("fairlog.log.writer.TIMEOUT_S", 2)
    topic = Names(settings).positions
    async with connect(settings) as kafka:
        with pytest.raises(UnavailableError):
            async with open_writer(settings) as writer:
                await writer.write({(topic, 0): [(b"key", b"value", ())]})
        assert await kafka.describe([topic]) == {}


def test_more_partitions_are_refused_even_if_every_topic_and_the_setting_agree(settings):
    asyncio.run(opened(settings))
    client, names = admin(settings), Names(settings)
    finish(client.create_partitions([NewPartitions(name, 8) for name in (names.events, names.ledger, names.positions)]))
    assert "has 8 partitions, but the log began with 4" in refusal(replace(settings, partitions=8))


def test_a_deleted_ledger_is_refused_and_topics_made_anew_are_another_log(settings):
    client, names, first = admin(settings), Names(settings), asyncio.run(opened(settings))
    finish(client.delete_topics([names.ledger]))
    assert "every event would be decided a second time" in refusal(settings)
    finish(client.delete_topics([names.ledger, names.events]))
    eventually(lambda: not {names.ledger, names.events} & set(client.list_topics(timeout=30).topics))
    assert asyncio.run(opened(settings)).id != first.id


@pytest.mark.parametrize("is_listening", [False, True], ids=["refusing", "silent"])
@pytest.mark.parametrize("command", [("publish", "-"), ("ledger",)], ids=["publish", "ledger"])
def test_a_broker_that_is_down_is_one_line(offline, command, is_listening):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if is_listening:
            ours.listen()
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        result = offline(*command, input='{"type": "pool.set"}\n', env={"FAIRLOG_KAFKA": address}, timeout=30)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith(f"fairlog: cannot reach Kafka at {address} (")
    assert result.stderr.count("\n") == 1


def test_publish_sends_nothing_if_any_file_cannot_be_read(fairlog, settings, tmp_path):
    (tmp_path / "good.jsonl").write_text('{"type": "pool.set"}\n')
    (tmp_path / "bad.jsonl").write_text('{"type": "pool.set"}\n[1]\n')
    assert fairlog("publish", tmp_path / "good.jsonl", check=True).stderr == "published 1 event\n"
    result = fairlog("publish", tmp_path / "good.jsonl", tmp_path / "bad.jsonl")
    assert result.returncode == 2
    assert "bad.jsonl" in result.stderr
    assert sum(partition.lag for partition in asyncio.run(read_status(settings)).partitions) == 1
