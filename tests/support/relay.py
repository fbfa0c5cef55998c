"""A TCP relay on loopback, which can hold traffic back as a broken network would."""

import asyncio
import threading
from contextlib import closing, suppress

from fairlog.stack.ports import LOOPBACK, free_port


class Relay:
    """`is_cut(first_request)` says whether a connection's bytes must wait, and `rewrite` may change the answers."""

    def __init__(self, target_port, is_cut=lambda _: False, rewrite=bytes):
        self.port = free_port()
        self._target_port = target_port
        self._is_cut = is_cut
        self._rewrite = rewrite
        self._listening, self._leaving = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._listen()), daemon=True)

    def __enter__(self):
        self._thread.start()
        assert self._listening.wait(60)
        return self

    def __exit__(self, *_):
        self._leaving.set()
        self._thread.join()

    async def _listen(self):
        with closing(await asyncio.start_server(self._serve, LOOPBACK, self.port)):
            self._listening.set()
            while not self._leaving.is_set():  # noqa: ASYNC110 - another thread sets it
                await asyncio.sleep(0.2)

    async def _serve(self, from_near, to_near):
        with closing(to_near), suppress(OSError, asyncio.CancelledError):
            from_far, to_far = await asyncio.open_connection(LOOPBACK, self._target_port)
            with closing(to_far):
                first = await from_near.read(1 << 16)
                answers = self._pump(first, from_far, to_near, self._rewrite)
                await asyncio.gather(answers, self._pump(first, from_near, to_far, bytes, first))

    async def _pump(self, first_request, source, sink, change, data=b""):
        with closing(sink), suppress(OSError):
            while data := data or await source.read(1 << 20):
                while self._is_cut(first_request):  # noqa: ASYNC110 - another thread decides it
                    await asyncio.sleep(0.2)
                sink.write(change(data))
                data = b""
                await sink.drain()
