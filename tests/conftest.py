"""Fixtures for a real broker, a real Redis and the CLI. Tests that use a server get the `live` mark."""

import signal
import uuid
from pathlib import Path

import pytest
import redis

from fairlog.stack import programs
from tests.kubernetes.control_plane import PROGRAMS, ControlPlane
from tests.support.commands import Cli, Spawner
from tests.support.minio import Minio
from tests.support.servers import delete_topics, require, running_kafka, running_redis

LIVE_FIXTURES = {"kafka", "redis_url", "local_programs", "control_plane", "minio"}


def pytest_configure():
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a cancelled run still stops its servers
    # A shell starts background jobs with SIGINT ignored, and the commands that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if LIVE_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.live)
        item.add_marker(pytest.mark.xdist_group(_group_of(item)))


def _group_of(item):
    """Tests of one group run in one process, in order, and so share their costly fixtures."""
    folder = item.path.relative_to(Path(__file__).parent).parts[0]
    return "kubernetes" if folder == "deploy" else folder


def pytest_terminal_summary(terminalreporter):
    skipped = [report for report in terminalreporter.stats.get("skipped", []) if "NOT TESTED" in str(report.longrepr)]
    if skipped:
        title = f"{len(skipped)} tests did not run, because a program is missing"
        terminalreporter.write_sep("!", title, red=True, bold=True)


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """The bootstrap servers of a broker that all tests share. FAIRLOG_TEST_KAFKA names one that already runs."""
    with running_kafka(tmp_path_factory.mktemp("kafka")) as bootstrap_servers:
        yield bootstrap_servers


@pytest.fixture(scope="session")
def session_redis_url(tmp_path_factory):
    with running_redis(tmp_path_factory.mktemp("redis")) as url:
        yield url


@pytest.fixture
def redis_url(session_redis_url):
    """An empty Redis that no other pytest process uses."""
    with redis.Redis.from_url(session_redis_url) as client:
        client.flushall()
    return session_redis_url


@pytest.fixture(scope="session")
def local_programs():
    """For tests that start a KafkaCluster or a RedisServer of their own."""
    require(programs.java, programs.kafka_jars, programs.redis_server)


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    """etcd, kube-apiserver and kube-controller-manager, which all tests share."""
    require(*PROGRAMS)
    with ControlPlane(tmp_path_factory.mktemp("kubernetes")) as running:
        yield running


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        server.make_bucket()
        yield server


@pytest.fixture
def bucket_env(minio):
    """The FAIRLOG_* variables of an empty archive in a real S3 server."""
    return minio.new_archive()


@pytest.fixture
def stack_env(kafka, redis_url, tmp_path):
    """The FAIRLOG_* variables of a system with its own topics. A test may change them before it runs a command."""
    prefix = f"test-{uuid.uuid4().hex[:12]}"
    yield {
        "FAIRLOG_KAFKA": kafka,
        "FAIRLOG_REDIS": redis_url,
        "FAIRLOG_TOPIC_PREFIX": prefix,
        "FAIRLOG_PARTITIONS": "4",
        "FAIRLOG_HOME": str(tmp_path / "home"),
    }
    delete_topics(kafka, prefix)


@pytest.fixture
def fairlog(stack_env):
    """`fairlog("get", "pools", input=..., env={...}, check=True)` returns the CompletedProcess."""
    return Cli(stack_env)


@pytest.fixture
def spawn(stack_env, tmp_path):
    """`spawn("scheduler", env={...})` returns a Child, which is stopped when the test ends."""
    spawner = Spawner(stack_env, tmp_path / "logs")
    yield spawner
    spawner.stop_all()


@pytest.fixture
def offline(tmp_path):
    """Like `fairlog`, with no server and an empty home."""
    return Cli({"FAIRLOG_HOME": str(tmp_path / "home")})
