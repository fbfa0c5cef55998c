"""Archivers, trims and erasure on a real broker, a real Redis and a real S3 server."""

import asyncio
import json
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import redis
from msgspec.structs import replace

from fairlog.archive import checkpoints
from fairlog.archive.catalog import Mark
from fairlog.archive.files import archive_of, path_of
from fairlog.archive.payloads import stand_in
from fairlog.archive.statements import make_keys
from fairlog.archiver.partition import PartitionArchiver
from fairlog.archiver.pool import OtherHistoryError, OvertakenError, Policy
from fairlog.archiver.trimming import trim
from fairlog.audit.replica import Replica
from fairlog.audit.source import Origin
from fairlog.audit.verify import verify
from fairlog.engine.pool import Pool
from fairlog.heartbeats.outputs import Outputs
from fairlog.log.connection import connect
from fairlog.log.deleting import delete_before
from fairlog.log.ledger import read_ledger
from fairlog.log.names import Names, home_partition
from fairlog.log.reader import LostOffsetError, read_records, read_remaining
from fairlog.log.salvage import salvage
from fairlog.log.status import read_status
from fairlog.log.topics import open_log
from fairlog.log.writer import FencedError
from fairlog.readmodel.connection import connect as connect_redis
from fairlog.scheduler.kafka_log import KafkaPartitionLog
from fairlog.scheduler.partition import Place
from fairlog.settings import Settings
from fairlog.stack.ports import LOOPBACK, free_port
from fairlog_schemas.ledger import decode_entry
from fairlog_schemas.times import parse_time
from tests.archive.histories import History, answer, archived, questions
from tests.audit.ledgers import decided, job, queue, run, saved
from tests.audit.test_live import as_records, write
from tests.dispatch.test_stores import write as write_output
from tests.log.helpers import pool_on, record
from tests.scheduler.helpers import churn, finished, setup, submitted
from tests.scheduler.live import ledger, verdicts
from tests.support.servers import delete_topics
from tests.support.waiting import eventually

HOME = home_partition("default", 2)
SECRET = "hunter2-is-secret"


@pytest.fixture
def env(stack_env, tmp_path):
    stack_env |= {"FAIRLOG_PARTITIONS": "2", "FAIRLOG_ARCHIVE": str(tmp_path / "archive")}
    stack_env["FAIRLOG_SESSION_TIMEOUT_MS"] = "6000"
    return stack_env


def done(*words, env):
    result = run(*words, env=env)
    assert result.exit_code == 0, result.output
    return result.stdout


def await_joining(*services):
    for service in services:
        service.wait_until(lambda: "partitions assigned" in service.output())  # noqa: B023


async def archive_all(settings, segment_entries):
    """An archiver's work on the pool's partition, until it has nothing left to do."""

    class IdleError(Exception):
        pass

    async def stop_when_idle():
        catalog = archive.catalog("default")
        if archive.marks(log.id, HOME).archived.seqs.get("default") == catalog.end.last > 0 and not catalog.pending:
            raise IdleError

    archive, policy = archive_of(settings), Policy(segment_entries=segment_entries, seal_after_s=1, sign_every_s=1)
    async with connect(settings) as kafka:
        log = await open_log(kafka)
        with suppress(IdleError):
            while True:
                with suppress(OvertakenError):
                    await PartitionArchiver(kafka, archive, policy, log.id, HOME, lambda *_: None).run(stop_when_idle)


async def held_in(settings, topic):
    async with connect(settings) as kafka:
        return b"".join([one.value for part in range(2) async for one in read_records(kafka, topic, part)])


def keep_since(line):
    return int(time.time() - parse_time(decode_entry(line).time) / 1000)


async def test_every_answer_stays_that_of_a_full_replay_while_kafka_is_trimmed(env, tmp_path):
    past, settings = History(3, 150), Settings.from_environment(env)
    assert past.written != past.erased
    await asyncio.to_thread(done, "restore", saved(tmp_path, past.written), env=env)
    await asyncio.gather(archive_all(settings, 20), archive_all(settings, 33))  # two at once, which cut differently
    whole, live = Origin((str(saved(tmp_path, past.erased)),)), Origin(settings=settings)
    for last_gone in (past.written[70], past.written[-1]):
        assert sum(each.entries for each in await trim(settings, keep_since(last_gone) - 2)) > 0
        assert [one.line async for lines in read_ledger(settings) for one in lines] == past.erased
        for asked, question in questions(past, 8):
            assert await answer(question, live) == await answer(question, whole), asked
        assert (await verify(live)).difference is None
    assert await held_in(settings, Names(settings).ledger) == b""
    assert (await read_status(settings)).problems == ()
    assert (
        "set FAIRLOG_ARCHIVE"
        in (await read_status(Settings.from_environment(env | {"FAIRLOG_ARCHIVE": ""}))).problems[0]
    )


@pytest.mark.parametrize(("user", "words"), [(b"u1", "no later ledger.redacted"), (b"u2", "not the archive's")])
async def test_a_trim_keeps_what_the_archive_holds_only_as_a_forged_stand_in(user, words, env, tmp_path):
    lines, settings = decided([*queue(), job("a", 1, payload=SECRET)]), Settings.from_environment(env)
    await asyncio.to_thread(done, "restore", saved(tmp_path, lines), env=env)
    forged = stand_in(lines[-1], {"default/a"}).replace(b"u1", user)
    archived(settings.archive, [*lines[:-1], forged], lambda: 20)
    await archive_all(settings, 20)
    assert words in (await trim(settings, 1))[HOME].problem
    assert SECRET.encode() in await held_in(settings, Names(settings).ledger)


async def test_a_reader_that_a_trim_overtakes_goes_on_in_the_archive(env, tmp_path):
    lines = History(1, 60, redacts=False).written
    settings = Settings.from_environment(env)
    await asyncio.to_thread(done, "restore", saved(tmp_path, lines[:20]), env=env)
    reading, replica, seen = read_ledger(settings, follow=True), Replica("default"), []
    async with connect(settings) as kafka:
        await replica.advance(kafka)
        while len(seen) < 20:
            seen += await anext(reading)
        await write(settings, "ledger", HOME, [(b"default", line, ()) for line in lines[20:]])
        await archive_all(settings, 25)
        await delete_before(kafka, kafka.names.ledger, HOME, archive_of(settings).catalog("default").rest.offset)
        await replica.advance(kafka)
    while len(seen) < 60:
        seen += await anext(reading)
    await reading.aclose()
    assert ([each.line for each in seen], replica.pool.seq) == (lines, 60)


async def test_a_scheduler_that_a_trim_has_overtaken_counts_as_fenced(env):
    settings = Settings.from_environment(env)
    await write(settings, "events", HOME, as_records(*setup("default")))
    async with connect(settings) as kafka:
        log = await open_log(kafka)
        paused = KafkaPartitionLog(Place(log.id, HOME, log.partitions), kafka, None)
        await delete_before(kafka, kafka.names.events, HOME, 3)
        with pytest.raises(LostOffsetError):
            await paused.fetch(1)
        archive_of(settings).change_marks(log.id, HOME, lambda marks: replace(marks, trimmed=Mark(position=3)))
        with pytest.raises(FencedError):
            await paused.fetch(1)
        assert len(await read_remaining(kafka, kafka.names.events, HOME, 0, 4)) == 1


async def test_a_trim_deletes_nothing_that_the_archive_has_lost_and_another_history_is_refused(env, kafka, tmp_path):
    settings = Settings.from_environment(env)
    await asyncio.to_thread(done, "restore", saved(tmp_path, History(1, 40, redacts=False).written), env=env)
    await archive_all(settings, 15)
    (tmp_path / "archive" / path_of("default", "ledger", 16)).write_bytes(b"")
    assert "000016.jsonl.gz" in (await trim(settings, 1))[HOME].problem
    assert (await held_in(settings, Names(settings).ledger)).count(b'"prev"') == 40

    other = env | {"FAIRLOG_TOPIC_PREFIX": env["FAIRLOG_TOPIC_PREFIX"] + "-forged"}
    forged = saved(tmp_path, History(2, 50, redacts=False).written)
    await asyncio.to_thread(done, "restore", forged, env=other | {"FAIRLOG_ARCHIVE": ""})
    with pytest.raises(OtherHistoryError, match="differ by seq 40"):
        await archive_all(Settings.from_environment(other), 15)


async def test_a_trim_verifies_and_keeps_as_ever_after_a_deletion_that_the_archive_has_no_note_of(env, tmp_path):
    settings, lines = Settings.from_environment(env), History(1, 40, redacts=False).written
    archive, topic = archive_of(settings), Names(settings).ledger
    await asyncio.to_thread(done, "restore", saved(tmp_path, lines), env=env)
    await archive_all(settings, 15)
    async with connect(settings) as kafka:
        log, records = await open_log(kafka), [one async for one in read_records(kafka, topic, HOME)]
        await delete_before(kafka, topic, HOME, records[20].offset)
    assert (await trim(settings, keep_since(lines[0]) + 10**6))[HOME].stopped_by == "age"
    right = (file := tmp_path / "archive" / path_of("default", "ledger", 1)).read_bytes()
    file.write_bytes(b"")
    assert "000001.jsonl.gz" in (await trim(settings, 1))[HOME].problem
    assert (await held_in(settings, topic)).count(b'"prev"') == 20
    file.write_bytes(right)
    assert (await trim(settings, 1))[HOME].entries == 20
    assert (await held_in(settings, topic), archive.marks(log.id, HOME).trimmed.seqs) == (b"", {"default": 40})


def test_the_api_exports_what_is_sound_when_a_partition_is_damaged(stack_env, spawn, tmp_path):
    settings, pools = Settings.from_environment(stack_env), [pool_on(0), pool_on(1)]
    lines = [Pool(name).decide(record(type="pool.set", pool=name), 0)[1] for name in pools]
    done("restore", saved(tmp_path, lines), env=stack_env)
    asyncio.run(write(settings, "ledger", 0, as_records(b"foreign")))
    api = spawn("api", "--port", port := free_port())
    remote = {"FAIRLOG_URL": f"http://{LOOPBACK}:{port}", "NO_PROXY": LOOPBACK}
    api.wait_until(lambda: '"ready"' in api.output())
    direct, through = run("ledger", env=stack_env), run("ledger", env=remote)
    assert (through.exit_code, through.stdout, through.stderr) == (1, direct.stdout, direct.stderr)
    assert through.stdout_bytes.splitlines() == lines
    assert run("ledger", "--after", saved(tmp_path, lines[:1]), env=remote).stdout_bytes.splitlines() == lines[1:]


@pytest.fixture
def outsider():
    """An address that keeps what is posted to it."""
    kept = []

    class Keeper(BaseHTTPRequestHandler):
        def do_POST(self):
            kept.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer((LOOPBACK, 0), Keeper) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{LOOPBACK}:{server.server_port}/heads", kept
        server.shutdown()


def test_a_secret_is_erased_everywhere_and_the_system_goes_on_from_the_bucket(
    env, bucket_env, spawn, outsider, tmp_path
):
    env |= bucket_env
    settings, (address, posted) = Settings.from_environment(env), outsider
    archive, names = archive_of(settings), Names(settings)
    make_keys(private := tmp_path / "key.pem", public := tmp_path / "key.pub")
    services = [spawn("scheduler"), spawn("projector")]
    options = ("--seal-after", "1s", "--sign-every", "1s", "--segment-entries", 10, "--key", private, "--post", address)
    await_joining(*services, spawn("archiver", *options, env={"NO_PROXY": LOOPBACK}))
    secrets = [submitted("default", name, payload={"token": SECRET}) for name in ("ended", "running")]
    verdicts(settings, [*setup("default"), *secrets, *churn("default", 0, 8), finished("default", "ended")])
    asyncio.run(write(settings, "events", 1 - HOME, as_records(b"junk", submitted("default", "kept", payload=1))))
    eventually(lambda: any(b'"seq":24,' in head for head in posted) and archive.catalog("default").end.last == 24, 200)
    (kept := tmp_path / "kept.txt").write_bytes(b"".join(posted))
    (backup := tmp_path / "backup.jsonl").write_text(done("ledger", env=env))

    async def with_output(*printing):
        async with connect_redis(settings, 60) as connection:
            outputs = Outputs(connection, settings, "default")
            for name, uid in printing:
                await write_output(outputs, 0, SECRET.encode(), name, uid=uid)
            return [name for name in ("ended", "running", "kept") if await outputs.of_workload(f"default/{name}")]

    asyncio.run(with_output(("ended", 1), ("running", 2), ("kept", 1)))
    assert json.loads(done("redact", "ended", "running", "-y", "-o", "json", env=env))["spared"] == ["default/running"]
    assert asyncio.run(with_output()) == ["running", "kept"]
    assert "Kafka keeps them until" in done("redact", "running", "--live", "-y", env=env)
    assert asyncio.run(with_output()) == ["kept"]
    catalog = archive.catalog("default")
    stored = [line for segment in catalog.segments for line in archive.lines(catalog, segment)]
    stored += [
        part
        for one in catalog.segments
        for part in checkpoints.read_parts(archive, catalog, one, *checkpoints.PARTS).values()
    ]
    stored += [asyncio.run(held_in(settings, names.snapshots(role))) for role in ("scheduler", "projector")]
    with redis.Redis.from_url(settings.redis) as client:
        stored += client.hvals(next(client.scan_iter("*:workloads", _type="hash")))
    assert not any(SECRET.encode() in each for each in stored)
    assert [json.loads(line)["seq"] for line in done("ledger", "--after", backup, env=env).splitlines()] == [25, 26]

    eventually(
        lambda: done("trim", "--keep", "1s", env=env) and not asyncio.run(held_in(settings, names.ledger)), 200, 1
    )
    assert asyncio.run(held_in(settings, names.events)) == b""
    assert "taken them from Kafka already" in done("redact", "ended", env=env)
    for service in services:
        service.stop()
    assert asyncio.run(salvage(settings, [], [].append, [].append)).damage == []
    for topic in (names.snapshots("scheduler"), names.snapshots("projector"), names.positions):
        delete_topics(env["FAIRLOG_KAFKA"], topic)
    with redis.Redis.from_url(settings.redis) as client:
        client.flushall()
    for service in services:
        service.start()
    await_joining(*services)
    assert verdicts(settings, [finished("default", "running")])[0].seq == 27

    def settled():
        found = json.loads(
            done("verify", "--key", public, "--checkpoint", kept, "--processes", 1, "-o", "json", env=env)
        )
        assert (found["pools"][0]["redis_seq"], found["pools"][0]["stand_ins"], found["sources"]["trimmed"]) == (
            27,
            2,
            26,
        )
        return done("status", env=env)

    eventually(settled, 200, 1)
    assert b'"payload":1' in b"".join(ledger(settings))
