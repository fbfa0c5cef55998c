"""Real Kafka brokers on loopback, each of them also a controller."""

import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from fairlog.errors import UnavailableError
from fairlog.stack import programs
from fairlog.stack.child import Child
from fairlog.stack.ports import LOOPBACK, free_port
from fairlog.stack.security import Security

# Kafka asks for 16 bytes in base64. It never changes, so that a folder can be reopened by any later version.
_CLUSTER_ID = "ZmFpcmxvZy1sb2NhbC0wMQ"
_JVM_OPTIONS = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:+ExitOnOutOfMemoryError")
_SCRAM_MECHANISMS = ("SCRAM-SHA-256", "SCRAM-SHA-512")
_LOGIN_MODULES = "org.apache.kafka.common.security"


@dataclass(frozen=True)
class BrokerPorts:
    plain: int = field(default_factory=free_port)
    controller: int = field(default_factory=free_port)
    secure: int = field(default_factory=free_port)


def small_cluster_properties(size: int) -> dict[str, str]:
    """Kafka's own topics, sized so that `size` brokers can hold them and start quickly."""
    replicas, in_sync = str(min(size, 3)), str(2 if size >= 3 else 1)
    return {
        "default.replication.factor": replicas,
        "min.insync.replicas": in_sync,
        "offsets.topic.replication.factor": replicas,
        "offsets.topic.num.partitions": "4",
        "transaction.state.log.replication.factor": replicas,
        "transaction.state.log.min.isr": in_sync,
        "transaction.state.log.num.partitions": "4",
        "share.coordinator.state.topic.replication.factor": replicas,
        "share.coordinator.state.topic.min.isr": in_sync,
        "group.initial.rebalance.delay.ms": "0",
    }


class KafkaBroker(Child):
    """One node of a KafkaCluster. It comes back with the same data and ports."""

    def __init__(self, name: str, folder: Path, properties: Mapping[str, str], security: Security | None) -> None:
        self._folder = folder
        self._properties = {**properties, "log.dirs": str(folder / "data")}
        self._security = security
        self._config = folder / "server.properties"
        logging = f"-Dlog4j2.configurationFile={Path(__file__).with_name('log4j2.properties').as_uri()}"
        self._java = [str(programs.java()), *_JVM_OPTIONS, logging, "-cp", str(programs.kafka_jars() / "*")]
        super().__init__(name, [*self._java, "kafka.Kafka", str(self._config)], folder / "kafka.log")

    def is_ready(self) -> bool:
        return "Kafka Server started" in self.output()

    def launch(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._config.write_text("".join(f"{key}={_escaped(value)}\n" for key, value in self._properties.items()))
        if not (self._folder / "data" / "meta.properties").exists():
            self._format_storage()
        super().launch()

    def _format_storage(self) -> None:
        command = [*self._java, "kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", str(self._config)]
        if self._security:
            user = f"[name={self._security.username},password={self._security.password}]"
            command += [f"--add-scram={mechanism}={user}" for mechanism in _SCRAM_MECHANISMS]
        # In a session of its own, so that Ctrl-C cannot leave the folder half made.
        result = subprocess.run(command, capture_output=True, text=True, start_new_session=True)
        if result.returncode != 0:
            raise UnavailableError(f"Kafka could not prepare {self._folder}: {result.stdout}{result.stderr}".strip())


class KafkaCluster:
    """`size` brokers with their data in `folder`. With `security`, each also listens for SASL_SSL."""

    def __init__(
        self,
        folder: Path,
        size: int = 1,
        *,
        security: Security | None = None,
        properties: Mapping[str, str] | None = None,
        node_properties: Sequence[Mapping[str, str]] = (),
        ports: Sequence[BrokerPorts] = (),
    ) -> None:
        self.ports = list(ports) or [BrokerPorts() for _ in range(size)]
        self._security = security
        shared = {**small_cluster_properties(size), **_sasl_properties(security), **(properties or {})}
        self.brokers = [
            KafkaBroker(
                "kafka" if size == 1 else f"kafka-{node}",
                folder / f"broker-{node}",
                {**shared, **self._node_properties(node), **(node_properties[node] if node_properties else {})},
                security,
            )
            for node in range(size)
        ]

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def bootstrap_servers(self) -> str:
        return ",".join(f"{LOOPBACK}:{ports.plain}" for ports in self.ports)

    @property
    def secure_bootstrap_servers(self) -> str:
        return ",".join(f"{LOOPBACK}:{ports.secure}" for ports in self.ports)

    def start(self) -> None:
        """Start the brokers that are not running, all at once, since none is ready without a quorum."""
        stopped = [broker for broker in self.brokers if not broker.running]
        try:
            for broker in stopped:
                broker.launch()
            for broker in stopped:
                broker.wait_until(broker.is_ready)
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        for broker in self.brokers:
            broker.kill()

    def _node_properties(self, node: int) -> dict[str, str]:
        own = self.ports[node]
        for_clients = f"PLAINTEXT://{LOOPBACK}:{own.plain}"
        if self._security:
            for_clients += f",SASL_SSL://{LOOPBACK}:{own.secure}"
        voters = (f"{voter}@{LOOPBACK}:{ports.controller}" for voter, ports in enumerate(self.ports))
        return {
            "process.roles": "broker,controller",
            "node.id": str(node),
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{for_clients},CONTROLLER://{LOOPBACK}:{own.controller}",
            "advertised.listeners": for_clients,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
        }


def _sasl_properties(security: Security | None) -> dict[str, str]:
    if security is None:
        return {}
    plain = f'{_LOGIN_MODULES}.plain.PlainLoginModule required user_{security.username}="{security.password}";'
    logins = {"PLAIN": plain} | dict.fromkeys(_SCRAM_MECHANISMS, f"{_LOGIN_MODULES}.scram.ScramLoginModule required;")
    return {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(security.server_pem_file),
        "sasl.enabled.mechanisms": ",".join(logins),
        **{f"listener.name.sasl_ssl.{name.lower()}.sasl.jaas.config": login for name, login in logins.items()},
    }


def _escaped(value: str) -> str:
    """Java reads a properties file as Latin-1 with UTF-16 escapes."""
    return "".join(
        char
        if " " <= char <= "~" and char != "\\"
        else "\\u" + char.encode("utf-16-be").hex("u", 2).replace("u", "\\u")
        for char in value
    )
