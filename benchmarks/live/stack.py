"""A broker, a Redis and the services on loopback, and the CPU time that each of them takes."""

import asyncio
import json
import os
import secrets
import signal
import sys
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import httpx
import psutil
from aiokafka.admin import AIOKafkaAdminClient
from prometheus_client.parser import text_string_to_metric_families

from fairlog.log.connection import connect
from fairlog.log.group import describe_group
from fairlog.log.topics import open_log
from fairlog.readmodel.reader import ViewNotReadyError
from fairlog.readmodel.redis_reader import RedisReader
from fairlog.readmodel.views import PoolView
from fairlog.settings import Settings
from fairlog.stack.child import Child
from fairlog.stack.kafka import KafkaCluster
from fairlog.stack.ports import LOOPBACK, free_port
from fairlog.stack.redis import RedisServer

T = TypeVar("T")
PATIENCE_S = 240  # for any one measurement
POLL_S = 0.05
_HTTP = httpx.Client(trust_env=False, timeout=30)


class Service(Child):
    """A scheduler, a projector or an archiver."""

    def __init__(self, role: str, folder: Path, environment: dict[str, str], *options: str) -> None:
        self._address = f"{LOOPBACK}:{free_port()}"
        command = [sys.executable, "-m", "fairlog", role, "--http", self._address, *options]
        super().__init__(role, command, folder / f"{role}-{secrets.token_hex(4)}.log", environment)

    def is_ready(self) -> bool:
        try:
            return _HTTP.get(f"http://{self._address}/readyz").is_success
        except httpx.TransportError:
            return False

    def logged(self, event: str) -> list[dict[str, Any]]:
        whole_lines = self.output().split("\n")[:-1]
        return [json.loads(line) for line in whole_lines if f'"event": "{event}"' in line]

    def events_decided(self) -> int:
        """By a scheduler, since it was started. None may have been rejected."""
        if not self.running:
            raise RuntimeError(self.describe_exit())
        families = text_string_to_metric_families(_HTTP.get(f"http://{self._address}/metrics").text)
        totals = {family.name: sum(sample.value for sample in family.samples) for family in families}
        if totals.get("fairlog_rejections") or totals.get("fairlog_engine_failures"):
            raise RuntimeError("the scheduler rejected, or failed at, one of the benchmark's events")
        return int(totals.get("fairlog_events", 0))


@dataclass
class System:
    """One log with its view. `pids` names the processes that work on it."""

    folder: Path
    environment: dict[str, str]
    pids: dict[int, str]
    closing: ExitStack
    settings: Settings = field(init=False)

    def __post_init__(self) -> None:
        self.settings = Settings.from_environment(self.environment)

    async def start(self, *roles: str) -> list[Service]:
        services = [Service(role, self.folder, self.environment) for role in roles]
        for service in services:
            self.launch(service)
        await self.settle(*services)
        return services

    def launch(self, child: Child) -> None:
        child.launch()
        self.closing.callback(child.kill)
        self.pids[child.process.pid] = child.name

    async def settle(self, *services: Service) -> None:
        """Wait until these are all of their groups, and each works on its share of the partitions."""
        for service in services:
            service.wait_until(service.is_ready)
        async with connect(self.settings) as kafka, asyncio.timeout(PATIENCE_S):
            for service in services:
                size = sum(other.name == service.name for other in services)
                while True:
                    group = await describe_group(kafka, service.name)
                    if group.stable and sum(bool(member.partitions) for member in group.members) == size:
                        break
                    await asyncio.sleep(POLL_S)
        for service in services:
            service.wait_until(service.is_ready)

    async def shown(self, seq: int) -> PoolView:
        """The only pool, once Redis shows that entry of it."""
        async with RedisReader.open(self.settings) as reader, asyncio.timeout(PATIENCE_S):
            while True:
                with suppress(ViewNotReadyError):
                    await reader.wait_for_seq("default", seq, timeout_s=0)
                    return (await reader.pools()).items[0]
                await asyncio.sleep(POLL_S)  # seldom, as looking takes the same cores


class Meter:
    """The time that passes, and the CPU seconds of each kind of process, from its making until `stop`."""

    def __init__(self, system: System) -> None:
        self.seconds = 0.0
        self.cpu_s: dict[str, float] = {}
        self._processes = [(name, psutil.Process(pid)) for pid, name in system.pids.items()]
        self._add(-1)

    def stop(self) -> None:
        self._add(1)

    def __str__(self) -> str:
        shares = ", ".join(f"{name} {seconds:.1f}" for name, seconds in self.cpu_s.items())
        return f"{shares}, of {self.seconds * cores():.1f} on {cores()} cores"

    def _add(self, sign: int) -> None:
        self.seconds += sign * time.monotonic()
        for name, process in self._processes:
            used = process.cpu_times()
            self.cpu_s[name] = self.cpu_s.get(name, 0) + sign * (used.user + used.system)


@dataclass(frozen=True)
class Servers:
    folder: Path
    kafka: str
    redis: str
    pids: dict[int, str]

    @asynccontextmanager
    async def system(self) -> AsyncIterator[System]:
        """New topics, with no service running yet."""
        prefix = f"bench-{secrets.token_hex(4)}"
        environment = {name: value for name, value in os.environ.items() if not name.startswith("FAIRLOG_")}
        environment |= {"FAIRLOG_KAFKA": self.kafka, "FAIRLOG_REDIS": self.redis, "FAIRLOG_TOPIC_PREFIX": prefix}
        try:
            with ExitStack() as closing:
                system = System(self.folder, environment, {**self.pids, os.getpid(): "client"}, closing)
                async with connect(system.settings) as kafka:
                    await open_log(kafka)
                yield system
        finally:
            if "kafka" not in self.pids.values():  # the broker outlives the benchmark
                await _delete_topics(self.kafka, prefix)


def on_servers(measure: Callable[[Servers], Coroutine[Any, Any, T]]) -> T:
    """FAIRLOG_TEST_KAFKA names a broker to use instead of a new one. Its CPU time is then unknown."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    with _servers() as servers:
        return asyncio.run(measure(servers))


async def wait_for_decisions(schedulers: list[Service], count: int) -> None:
    async with asyncio.timeout(PATIENCE_S):
        while sum(scheduler.events_decided() for scheduler in schedulers) < count:  # noqa: ASYNC110 - another process
            await asyncio.sleep(2 * POLL_S)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@contextmanager
def _servers() -> Iterator[Servers]:
    with ExitStack() as closing:
        folder = Path(closing.enter_context(TemporaryDirectory(prefix="fairlog-bench-")))
        redis = closing.enter_context(RedisServer(folder / "redis"))
        pids = {redis.process.pid: "redis"}
        if not (kafka := os.environ.get("FAIRLOG_TEST_KAFKA")):
            cluster = closing.enter_context(KafkaCluster(folder))
            kafka, pids[cluster.brokers[0].process.pid] = cluster.bootstrap_servers, "kafka"
        yield Servers(folder, kafka, redis.url, pids)


async def _delete_topics(servers: str, prefix: str) -> None:
    admin = AIOKafkaAdminClient(bootstrap_servers=servers)
    await admin.start()
    try:
        await admin.delete_topics([topic for topic in await admin.list_topics() if topic.startswith(prefix)])
    finally:
        await admin.close()
