"""What fairlog writes, as other clients read it."""

import asyncio
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from confluent_kafka import Consumer, TopicPartition

from fairlog.log.connection import connect
from fairlog.log.names import Names
from fairlog.log.topics import open_log
from fairlog.log.writer import open_writer
from fairlog.settings import CODECS, Settings
from fairlog.stack import programs
from tests.support.servers import require

KAFKAJS = "kafkajs@2.2.4"


def find_kafkajs():
    """The environment in which `node` runs and finds it."""
    npm = Path(shutil.which("npm") or programs.from_conda_forge("nodejs", "bin/npm", "`apt install npm`"))
    path = {"PATH": f"{npm.parent}{os.pathsep}{os.environ['PATH']}"}

    def fetch(folder):
        command = [npm, "install", "--ignore-scripts", "--no-audit", "--prefix", folder, KAFKAJS]
        programs._run_fetch(folder, command, f"npm could not fetch {KAFKAJS}.", **path)

    return os.environ | path | {"NODE_PATH": str(programs._cached(KAFKAJS, fetch) / "node_modules")}


@pytest.fixture
def settings(stack_env):
    return Settings.from_environment(stack_env)


def commit(settings, partition, values):
    async def write():
        async with connect(settings) as kafka, open_writer(settings, kafka.names.transactional_id(0)) as writer:
            await open_log(kafka)
            await writer.commit({(kafka.names.ledger, partition): [(b"pool", value, ()) for value in values]})

    asyncio.run(write())
    return values


def test_kafkajs_reads_the_default_codec_as_it_comes_and_not_the_one_that_is_asked_for(settings):
    (env,) = require(find_kafkajs)

    def read(count):
        arguments = [settings.kafka.split(",")[0], Names(settings).ledger, str(count)]
        command = ["node", Path(__file__).with_name("kafkajs_consumer.js"), *arguments]
        return subprocess.run(command, env=env, capture_output=True, timeout=120)

    values = commit(settings, 0, [b"entry " * number for number in range(1, 50)])
    assert read(len(values)).stdout.splitlines() == values
    commit(replace(settings, kafka_compression="lz4"), 0, values)
    assert b"LZ4 compression not implemented" in read(2 * len(values)).stderr


def test_librdkafka_reads_every_codec(settings):
    written = []
    for codec in CODECS:
        chosen = replace(settings, kafka_compression=codec)
        written += commit(chosen, 1, [codec.encode() * 50_000, os.urandom(600_000), b"small"])
    consumer = Consumer({"bootstrap.servers": settings.kafka, "group.id": settings.topic_prefix, "check.crcs": True})
    consumer.assign([TopicPartition(Names(settings).ledger, 1, 0)])
    read = [message.value() for message in consumer.consume(len(written), 60)]
    consumer.close()
    assert read == written
