"""Three brokers, two Redis servers with a Sentinel, and the services, all of them children of this process."""

import asyncio
import json
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import redis
from confluent_kafka import KafkaException

from fairlog.archive.statements import make_keys
from fairlog.errors import UnavailableError
from fairlog.log.connection import connect
from fairlog.log.status import read_status
from fairlog.settings import Settings
from tests.chaos.network import RelayedCluster
from tests.simulation.promises import require
from tests.support.commands import Spawner
from tests.support.sentinel import RedisGroup
from tests.support.waiting import eventually

STALL_S = 300  # only this long with no progress at all is a failure, so a slow machine passes too
PARTITIONS = 8
SESSION_TIMEOUT_S = 6
_SCHEDULERS, _PROJECTORS, _ARCHIVERS = 3, 2, 2
_BROKER_PROPERTIES = {
    "broker.session.timeout.ms": "6000",
    "broker.heartbeat.interval.ms": "1000",
    "quota.window.num": "4",  # so that a quota of a few seconds bites
    "initial.broker.registration.timeout.ms": "600000",  # a busy machine can need more than the usual minute
}


def patiently(action):
    """Until it gives something true. Other faults may make it fail for a while."""

    def attempt():
        try:
            return action()
        except (UnavailableError, KafkaException, redis.RedisError, TimeoutError) as error:
            raise AssertionError(f"it still fails after {STALL_S} s") from error

    return eventually(attempt, STALL_S, interval_s=0.5)


class System:
    def __init__(self, folder):
        self.cluster = RelayedCluster(folder / "kafka", _BROKER_PROPERTIES)
        self.redis_group = RedisGroup(folder / "redis")
        self._folder = folder
        self._clock_files = {}
        variables = {
            "FAIRLOG_KAFKA": self.cluster.bootstrap_servers,
            "FAIRLOG_REDIS": self.redis_group.url,
            "FAIRLOG_PARTITIONS": str(PARTITIONS),
            "FAIRLOG_ARCHIVE": str(folder / "archive"),
            "FAIRLOG_REPLICATION": "3",
            "FAIRLOG_MIN_ISR": "2",
            "FAIRLOG_SESSION_TIMEOUT_MS": str(SESSION_TIMEOUT_S * 1000),
        }
        self.settings = Settings.from_environment(variables)
        self.spawn = Spawner(variables, folder / "logs")
        self.schedulers, self.projectors, self.archivers = [], [], []
        self.public_key = folder / "key.pub"

    @property
    def children(self):
        return [*self.schedulers, *self.projectors, *self.archivers, *self.cluster.brokers, *self.redis_group.servers]

    @contextmanager
    def running(self):
        with self.redis_group, self.cluster.relays, self.cluster:
            try:
                self.schedulers += (self._start("scheduler") for _ in range(_SCHEDULERS))
                self.projectors += (self._start("projector", "--keep-ended", 30) for _ in range(_PROJECTORS))
                make_keys(key := self._folder / "key.pem", self.public_key)
                options = ("--key", key, "--seal-after", "20s", "--sign-every", "10s")
                self.archivers += (self._start("archiver", *options) for _ in range(_ARCHIVERS))
                yield self
            finally:
                for child in self.spawn.children:
                    child.kill()

    def _start(self, *arguments):
        clock_file = self._folder / f"clock-{len(self._clock_files)}"
        clock_file.write_bytes(bytes(8))
        child = self.spawn(*arguments, program=[sys.executable, Path(__file__).with_name("skewed.py"), clock_file])
        self._clock_files[child] = clock_file
        return child

    def skew(self, service, error_s):
        with self._clock_files[service].open("r+b") as file:
            file.write(error_s.to_bytes(8, sys.byteorder, signed=True))

    def redis(self):
        """A client of the present primary."""
        return redis.from_url(self.redis_group.primary.url, socket_timeout=120)

    def is_redis_whole(self):
        """There is one primary, and the other server has its data."""
        return self.redis().info("replication").get("slave0", {}).get("state") == "online"

    def is_given_up(self, broker):
        """Whether the other brokers have dropped it from the cluster."""
        node = self.cluster.brokers.index(broker)

        async def known_nodes():
            other = self.cluster.bootstrap_servers.split(",")[node - 1]
            async with connect(Settings(kafka_servers=other)) as kafka:
                return [each.nodeId for each in kafka.client.cluster.brokers()]

        return node not in asyncio.run(known_nodes())

    def status(self):
        """None while Kafka cannot say."""
        with suppress(UnavailableError):
            return asyncio.run(read_status(self.settings))
        return None

    def check_logs(self):
        for child in self.schedulers + self.projectors + self.archivers:
            for line in child.log_path.read_text().splitlines():
                is_sound = line.startswith("{") and json.loads(line)["level"] in ("info", "warning")
                require(is_sound, f"{child.log_path} has an error: {line}")

    def count_in_logs(self, text):
        return sum(child.log_path.read_text().count(text) for child in self.schedulers + self.projectors)
