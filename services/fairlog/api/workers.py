"""Costly questions go to processes of their own, which can be stopped at any point, and which callers take in turn."""

import asyncio
import os
import socket
import sys
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, Self
from weakref import WeakValueDictionary

from msgspec import Raw

from fairlog.api.engines import Engines
from fairlog.api.problems import TookTooLongError
from fairlog.api.worker import Channel, Job, Reply
from fairlog.errors import UnavailableError
from fairlog.readmodel.reader import Page, V
from fairlog.settings import Settings
from fairlog_schemas.codec import decoder

P = ParamSpec("P")
Question = Callable[Concatenate[Engines, P], Awaitable[object]]
_COMMAND = (sys.executable, "-P", "-c", "from fairlog.api.worker import main; main()")
_GRACE_S = 1  # a job that stops by itself leaves its worker's engines for the next
_IDLE_S = 600


class Workers:
    """Up to `size` processes, started when they are needed. One caller has at most `share` of them.

    A caller's further questions wait outside the common queue, so another caller never waits behind more than `share`.
    """

    def __init__(self, settings: Settings, timeout_s: int, *, size: int, share: int) -> None:
        self._settings = settings
        self._timeout_s = timeout_s
        self._share = share
        self._queue = asyncio.Semaphore(size)
        self._shares: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()
        self._idle: dict[_Worker, asyncio.TimerHandle] = {}

    async def ask(
        self,
        caller: Hashable,
        topic: Hashable,
        question: Question[P],
        *arguments: P.args,
        **named: P.kwargs,
    ) -> Raw:
        """The answer as JSON. A worker whose last `topic` was the same is preferred, as it may hold the engine."""
        async with self._shares.setdefault(caller, asyncio.Semaphore(self._share)), self._queue:
            worker = self._take_idle(topic) or await _Worker.start(self._settings)
            worker.topic = topic
            try:
                async with asyncio.timeout(self._timeout_s):
                    reply = await worker.do(Job(question, arguments, named, self._timeout_s))
            except TimeoutError:
                cure = "ask for less, ask Kafka directly with the CLI, or raise the API's --read-timeout"
                raise TookTooLongError(f"no answer in {self._timeout_s} s; {cure}") from None
            finally:
                if worker.is_alive:
                    self._idle[worker] = asyncio.get_running_loop().call_later(_IDLE_S, self._retire, worker)
        if reply.bug:
            raise RuntimeError(f"in a worker: {reply.bug}")
        if reply.error:
            raise reply.error
        return Raw(reply.json)

    async def close(self) -> None:
        """Call it when no question is under way."""
        for worker in list(self._idle):
            self._retire(worker)
            await worker.process.wait()

    def _take_idle(self, topic: Hashable) -> "_Worker | None":
        for dead in [worker for worker in self._idle if not worker.is_alive]:
            self._retire(dead)
        worker = min(self._idle, key=lambda worker: worker.topic != topic, default=None)
        if worker:
            self._idle.pop(worker).cancel()
        return worker

    def _retire(self, worker: "_Worker") -> None:
        self._idle.pop(worker).cancel()
        worker.kill()


def decode_page(view: type[V], json: Raw) -> Page[V]:
    page_of: Any = Page
    page: Page[V] = decoder(page_of[view]).decode(json)
    return page


class _Worker:
    def __init__(self, process: asyncio.subprocess.Process, channel: Channel) -> None:
        self.process = process
        self.topic: Hashable = None
        self._channel = channel
        self._is_killed = False

    @classmethod
    async def start(cls, settings: Settings) -> Self:
        ours, theirs = socket.socketpair()
        with theirs:
            process = await asyncio.create_subprocess_exec(
                *_COMMAND,
                stdin=theirs.fileno(),
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,  # so that Ctrl-C reaches only the API
            )
        channel = Channel(*await asyncio.open_connection(sock=ours))
        channel.send(settings)
        return cls(process, channel)

    @property
    def is_alive(self) -> bool:
        return not self._is_killed and self.process.returncode is None

    async def do(self, job: Job) -> Reply:
        """When this is cancelled, the job has stopped or the process is killed."""
        self._channel.send(job)
        replying = asyncio.create_task(self._reply())
        try:
            await asyncio.wait([replying])
        except asyncio.CancelledError:
            self._channel.send(None)
            await asyncio.wait([replying], timeout=_GRACE_S)
            raise
        finally:
            if replying.cancel() or replying.result() is None:
                self.kill()
        if (reply := replying.result()) is None:
            raise UnavailableError(
                "the process that worked on this has ended; ask for less, or give the API more memory"
            )
        return reply

    def kill(self) -> None:
        self._is_killed = True
        self._channel.close()
        with suppress(ProcessLookupError):
            self.process.kill()

    async def _reply(self) -> Reply | None:
        try:
            reply: Reply = await self._channel.receive()
        except (EOFError, ConnectionError):
            return None
        return reply
