"""Three brokers, a Redis and the services, all of them children of this process."""

import asyncio
import json
from contextlib import contextmanager, suppress

import redis

from fairlog.errors import UnavailableError
from fairlog.log.status import read_status
from fairlog.settings import Settings
from fairlog.stack.kafka import KafkaCluster
from fairlog.stack.redis import RedisServer
from tests.simulation.promises import require
from tests.support.commands import Spawner

PARTITIONS = 8
SESSION_TIMEOUT_S = 6
_SCHEDULERS, _PROJECTORS = 3, 2
_BROKER_PROPERTIES = {
    "broker.session.timeout.ms": "6000",
    "broker.heartbeat.interval.ms": "1000",
    "initial.broker.registration.timeout.ms": "600000",  # a busy machine can need more than the usual minute
}


class System:
    def __init__(self, folder):
        self.cluster = KafkaCluster(folder / "kafka", 3, properties=_BROKER_PROPERTIES)
        self.redis_server = RedisServer(folder / "redis")
        self.redis = redis.from_url(self.redis_server.url, socket_timeout=120)
        variables = {
            "FAIRLOG_KAFKA": self.cluster.bootstrap_servers,
            "FAIRLOG_REDIS": self.redis_server.url,
            "FAIRLOG_PARTITIONS": str(PARTITIONS),
            "FAIRLOG_REPLICATION": "3",
            "FAIRLOG_MIN_ISR": "2",
            "FAIRLOG_SESSION_TIMEOUT_MS": str(SESSION_TIMEOUT_S * 1000),
        }
        self.settings = Settings.from_environment(variables)
        self.spawn = Spawner(variables, folder / "logs")
        self.schedulers, self.projectors = [], []

    @contextmanager
    def running(self):
        try:
            self.redis_server.start()
            self.cluster.start()
            self.schedulers += (self.spawn("scheduler") for _ in range(_SCHEDULERS))
            self.projectors += (self.spawn("projector", "--keep-ended", 30) for _ in range(_PROJECTORS))
            yield self
        finally:
            self.redis.close()
            for child in (*self.spawn.children, *self.cluster.brokers, self.redis_server):
                child.kill()

    def status(self):
        """None while Kafka cannot say."""
        with suppress(UnavailableError):
            return asyncio.run(read_status(self.settings))
        return None

    def check_logs(self):
        for child in self.schedulers + self.projectors:
            for line in child.log_path.read_text().splitlines():
                is_sound = line.startswith("{") and json.loads(line)["level"] in ("info", "warning")
                require(is_sound, f"{child.log_path} has an error: {line}")

    def count_in_logs(self, text):
        return sum(child.log_path.read_text().count(text) for child in self.schedulers + self.projectors)
