"""Where tests get a real Kafka and a real Redis: containers if a Docker engine runs, else local processes."""

import os
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import pytest

from fairlog.stack import programs
from fairlog.stack.kafka import KafkaCluster, small_cluster_properties
from fairlog.stack.ports import LOOPBACK, free_port
from fairlog.stack.redis import RedisServer

KAFKA_IMAGE = f"apache/kafka:{programs.KAFKA_VERSION}"
REDIS_IMAGE = "redis:8"


def require(*finders):
    """Call each of `finders`. If a program cannot be had, skip with the cure, or fail when CI is set."""
    try:
        return [find() for find in finders]
    except programs.MissingProgramError as error:
        cure = str(error)
    if os.environ.get("CI", "").lower() in ("", "0", "false"):
        pytest.skip(f"NOT TESTED: {cure}")
    pytest.fail(cure, pytrace=False)


@cache
def has_docker_engine():
    if not os.environ.get("DOCKER_HOST") and not Path("/var/run/docker.sock").exists():
        return False
    import docker

    try:
        with closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except (docker.errors.DockerException, OSError):
        return False


@contextmanager
def running_kafka(folder):
    """Yields the bootstrap servers."""
    if reused := os.environ.get("FAIRLOG_TEST_KAFKA"):
        yield reused
    elif has_docker_engine():
        port = free_port()
        with _container(KAFKA_IMAGE, 9092, port, "Kafka Server started", kafka_container_env(port)):
            yield f"{LOOPBACK}:{port}"
    else:
        require(programs.java, programs.kafka_jars)
        with KafkaCluster(folder) as cluster:
            yield cluster.bootstrap_servers


@contextmanager
def running_redis(folder):
    """Yields the URL."""
    if has_docker_engine():
        port = free_port()
        with _container(REDIS_IMAGE, 6379, port, "Ready to accept connections", {}):
            yield f"redis://{LOOPBACK}:{port}"
    else:
        require(programs.redis_server)
        with RedisServer(folder) as server:
            yield server.url


def kafka_container_env(host_port):
    properties = small_cluster_properties(1) | {
        "process.roles": "broker,controller",
        "node.id": "1",
        "controller.quorum.voters": "1@localhost:9093",
        "controller.listener.names": "CONTROLLER",
        "inter.broker.listener.name": "INSIDE",
        "listeners": "HOST://:9092,CONTROLLER://:9093,INSIDE://:9094",
        "advertised.listeners": f"HOST://{LOOPBACK}:{host_port},INSIDE://localhost:9094",
        "listener.security.protocol.map": "HOST:PLAINTEXT,CONTROLLER:PLAINTEXT,INSIDE:PLAINTEXT",
    }
    return {f"KAFKA_{name.upper().replace('.', '_')}": value for name, value in properties.items()}


def _container(image, port, host_port, ready_line, env):
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import LogMessageWaitStrategy

    container = DockerContainer(image).with_envs(**env)
    container.ports[str(port)] = (LOOPBACK, host_port)  # with_bind_ports would listen on every interface
    return container.waiting_for(LogMessageWaitStrategy(ready_line).with_startup_timeout(180))


def delete_topics(bootstrap_servers, prefix):
    """A broker that keeps every test's partitions slows down."""
    from confluent_kafka.admin import AdminClient

    admin = AdminClient({"bootstrap.servers": bootstrap_servers, "log_level": 0})
    topics = [name for name in admin.list_topics(timeout=30).topics if name.startswith(prefix)]
    if topics:
        for deletion in admin.delete_topics(topics, request_timeout=30).values():
            deletion.exception()  # waits; a topic that is already gone is no fault
