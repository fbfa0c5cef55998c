"""Loopback ports for servers."""

import random
import socket

LOOPBACK = "127.0.0.1"

# Below the range that systems give to outgoing connections, one of which could take a port during a restart.
_SERVER_PORTS = range(20_000, 32_000)
_handed_out: set[int] = set()


def is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except (OSError, OverflowError):
        return False
    return True


def free_port() -> int:
    """A port that nothing listens on, and that this process has not been given before."""
    while True:
        port = random.SystemRandom().choice(_SERVER_PORTS)
        if port not in _handed_out and is_free(port):
            _handed_out.add(port)
            return port
