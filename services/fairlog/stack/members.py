"""What `fairlog up` runs, and on which ports."""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import httpx

from fairlog.archive.statements import make_keys
from fairlog.errors import InputError
from fairlog.settings import ArchiveSettings, home_folder
from fairlog.stack.child import Child
from fairlog.stack.home import Addresses, Home
from fairlog.stack.kafka import BrokerPorts, KafkaCluster
from fairlog.stack.ports import LOOPBACK, free_port, is_free
from fairlog.stack.redis import RedisServer

FAIRLOG = (sys.executable, "-P", "-m", "fairlog")  # -P: a file in the user's folder must not pass for a module


@dataclass(frozen=True)
class ServiceCommand:
    """How to run a fairlog command so that it answers /readyz on a port, and the page there to show people."""

    arguments: tuple[str, ...] = ("--http", "{host}:{port}")
    page: str = "/metrics"


SERVICES = {
    "scheduler": ServiceCommand(),
    "projector": ServiceCommand(),
    "archiver": ServiceCommand(("--http", "{host}:{port}", "--seal-after", "10m", "--sign-every", "1m")),
    "api": ServiceCommand(("--host", "{host}", "--port", "{port}"), page="/"),
}

_USUAL_PORTS = {"kafka": 9092, "api": 8470}
_SETTINGS_OF_OTHER_SERVERS = ("FAIRLOG_KAFKA", "FAIRLOG_REDIS", "FAIRLOG_REPLICATION", "FAIRLOG_MIN_ISR")


class Service(Child):
    def __init__(self, name: str, port: int, home: Home, env: Mapping[str, str]) -> None:
        arguments = [argument.format(host=LOOPBACK, port=port) for argument in SERVICES[name].arguments]
        super().__init__(name, [*FAIRLOG, name, *arguments], home.logs / f"{name}.log", env)
        self._port = port

    def is_ready(self) -> bool:
        return why_not_ready(self._port) is None


def why_not_ready(port: int) -> str | None:
    try:
        # It is plain HTTP, and loading the certificates would cost more than the request.
        response = httpx.get(f"http://{LOOPBACK}:{port}/readyz", trust_env=False, verify=False)
    except httpx.TransportError:
        return "it does not answer"
    return None if response.is_success else "; ".join(response.text.splitlines())


@dataclass(frozen=True)
class Members:
    servers: list[Child]
    services: list[Child]
    addresses: Addresses


def assemble(home: Home, ports: Mapping[str, int]) -> Members:
    cluster = KafkaCluster(
        home.folder / "kafka",
        ports=[BrokerPorts(ports["kafka"], ports["controller"])],
        properties={"auto.create.topics.enable": "false"},
    )
    redis = RedisServer(home.folder / "redis", port=ports["redis"], persistent=True)
    servers = [*cluster.brokers, redis]
    for server in servers:
        server.log_path = home.logs / f"{server.name}.log"
    env = {name: value for name, value in os.environ.items() if not name.startswith(_SETTINGS_OF_OTHER_SERVERS)}
    env |= {"FAIRLOG_KAFKA": cluster.bootstrap_servers, "FAIRLOG_REDIS": redis.url}
    archive = ArchiveSettings.at(env.get("FAIRLOG_ARCHIVE", "").strip() or str(home.folder / "archive")).location
    env |= {
        "FAIRLOG_ARCHIVE": archive,
        "FAIRLOG_ARCHIVE_KEY_FILE": env.get("FAIRLOG_ARCHIVE_KEY_FILE") or _own_key(home),
    }
    services: list[Child] = [Service(name, ports[name], home, env) for name in SERVICES]
    return Members(servers, services, Addresses(cluster.bootstrap_servers, redis.url, archive))


def _own_key(home: Home) -> str:
    if not (private := home.folder / "archive-key.pem").exists():
        make_keys(private, home.folder / "archive-key.pub")
    return str(private)


def choose_ports(home: Home, demanded: Mapping[str, int], say: Callable[[str], None]) -> dict[str, int]:
    """The ports that were demanded; else those of the last run; else free ones."""
    if len(set(demanded.values())) < len(demanded):
        raise InputError("--kafka-port and --redis-port are the same; give each its own")
    for name, port in demanded.items():
        if not is_free(port):
            raise InputError(f"port {port} is taken; stop what listens there, or give --{name}-port another")
    usual = _USUAL_PORTS if home.folder == home_folder({}) else {}
    preferred, ports = usual | home.ports(), dict(demanded)
    for name in ("kafka", "controller", "redis", *SERVICES):
        if name in ports:
            continue
        port = preferred.get(name) or free_port()
        while port in ports.values() or not is_free(port):
            port = free_port()
        if name in preferred and port != preferred[name]:
            say(f"Port {preferred[name]} is taken, so {name} uses {port}.")
        ports[name] = port
    return ports
