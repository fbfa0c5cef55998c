"""Loopback ports for servers."""

import random
import socket
from collections import deque

LOOPBACK = "127.0.0.1"

# Below the range that systems give to outgoing connections, one of which could take a port during a restart.
_SERVER_PORTS = range(20_000, 32_000)
_MOST_CLAIMS = 100  # each is an open file
_handed_out: set[int] = set()
_claims: deque[socket.socket] = deque()


def is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except (OSError, OverflowError):
        return False
    return True


def free_port() -> int:
    """A port that nothing listens on, that this process has not been given before, and that no other has claimed."""
    while True:
        port = random.SystemRandom().choice(_SERVER_PORTS)
        if port not in _handed_out and is_free(port) and claim(port):
            _handed_out.add(port)
            return port


def claim(port: int) -> bool:
    """Hold the UDP port of that number, so that no other fairlog picks it while its server starts or restarts."""
    token = socket.socket(type=socket.SOCK_DGRAM)
    try:
        token.bind((LOOPBACK, port))
    except OSError:
        token.close()
        return False
    _claims.append(token)
    if len(_claims) > _MOST_CLAIMS:
        _claims.popleft().close()
    return True
