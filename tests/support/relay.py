"""A TCP relay on loopback, which can hold traffic back as a broken network would."""

import socket
import threading
import time
from contextlib import suppress

from fairlog.stack.ports import LOOPBACK, free_port


class Relay:
    """`is_cut(source_port)` says whether a connection's bytes must wait, and `rewrite` may change the answers."""

    def __init__(self, target_port, is_cut=lambda _: False, rewrite=bytes):
        self.port = free_port()
        self._target_port = target_port
        self._is_cut = is_cut
        self._rewrite = rewrite
        self._listener = socket.create_server((LOOPBACK, self.port))
        _in_background(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, (_, source_port) = self._listener.accept()
                _in_background(self._serve, near, source_port)

    def _serve(self, near, source_port):
        with near, suppress(OSError), socket.create_connection((LOOPBACK, self._target_port)) as far:
            answers = _in_background(self._pump, far, near, source_port, self._rewrite)
            self._pump(near, far, source_port, bytes)
            answers.join()

    def _pump(self, source, sink, source_port, change):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 20):
                while self._is_cut(source_port):
                    time.sleep(0.2)
                sink.sendall(change(data))
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


def _in_background(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
