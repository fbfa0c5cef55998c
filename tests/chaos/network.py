"""Three brokers whose traffic with each other passes through relays, so that one can be cut off from the rest."""

import re
from contextlib import ExitStack, contextmanager
from functools import partial

from fairlog.stack.kafka import BrokerPorts, KafkaCluster
from fairlog.stack.ports import LOOPBACK, free_port
from tests.support.relay import Relay

_SIZE = 3
_CLIENT_ID_START = 14  # in a request. The first digit in a broker's, such as raft-client-2, is its node


class RelayedCluster(KafkaCluster):
    """Clients reach every broker directly, so one that is cut off goes on answering them as if it still led."""

    def __init__(self, folder, properties):
        self.relays = ExitStack()
        self._cut_node = None
        ports, inner = [BrokerPorts() for _ in range(_SIZE)], [free_port() for _ in range(_SIZE)]
        to_inner = [self._relay(node, port) for node, port in enumerate(inner)]
        to_controller = [self._relay(node, own.controller) for node, own in enumerate(ports)]
        listeners = f"PLAINTEXT://{LOOPBACK}:{{}},INNER://{LOOPBACK}:{{}},CONTROLLER://{LOOPBACK}:{{}}"
        node_properties = [
            {
                "listeners": listeners.format(own.plain, inner[node], own.controller),
                "advertised.listeners": listeners.format(own.plain, to_inner[node], to_controller[node]),
                "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,INNER:PLAINTEXT,CONTROLLER:PLAINTEXT",
                "inter.broker.listener.name": "INNER",
                "controller.quorum.voters": ",".join(f"{n}@{LOOPBACK}:{port}" for n, port in enumerate(to_controller)),
            }
            for node, own in enumerate(ports)
        ]
        super().__init__(folder, _SIZE, properties=properties, node_properties=node_properties, ports=ports)

    @contextmanager
    def cut_off(self, broker):
        self._cut_node = self.brokers.index(broker)
        try:
            yield
        finally:
            self._cut_node = None

    def _relay(self, node, port):
        return self.relays.enter_context(Relay(port, partial(self._is_cut, node))).port

    def _is_cut(self, node, first_request):
        if (cut_node := self._cut_node) is None:
            return False
        source = int(re.search(rb"[0-9]", first_request[_CLIENT_ID_START:])[0])
        return (node == cut_node) != (source == cut_node)  # it still reaches its own controller
