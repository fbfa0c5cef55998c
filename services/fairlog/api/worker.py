"""A process that answers the API's costly questions, one at a time. Its standard input is a socket to the API."""

import asyncio
import gc
import pickle
import signal
import socket
import traceback
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from fairlog.api.engines import Engines
from fairlog.errors import FairlogError
from fairlog.service.run import run_service
from fairlog.settings import Settings
from fairlog_schemas.codec import encode

_LENGTH_BYTES = 8
_ORPHAN_GRACE_S = 10


class Job(NamedTuple):
    """`question` is given the worker's engines. It must be a module's own function, as it is pickled."""

    question: Callable[..., Awaitable[Any]]
    arguments: tuple[Any, ...]
    named: dict[str, Any]
    timeout_s: int


class Reply(NamedTuple):
    """A job that was called off gets an empty one."""

    json: bytes = b""
    error: FairlogError | None = None
    bug: str | None = None


class Channel:
    """Pickled messages between two of our own processes."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    def send(self, message: object) -> None:
        data = pickle.dumps(message)
        self._writer.writelines([len(data).to_bytes(_LENGTH_BYTES), data])

    async def receive(self) -> Any:
        """Raise EOFError or ConnectionError if the other process has gone."""
        length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
        return pickle.loads(await self._reader.readexactly(length))

    def close(self) -> None:
        self._writer.close()


async def _serve() -> None:
    """The API sends its Settings and then Jobs. None calls off the last one."""
    channel = Channel(*await asyncio.open_connection(sock=socket.socket(fileno=0)))
    try:
        settings: Settings = await channel.receive()
        engines, working = Engines(settings), None
        while True:
            if job := await channel.receive():
                working = asyncio.create_task(_answer(channel, engines, job))
                await asyncio.sleep(0)  # a task that is cancelled before its first step would send no reply
            elif working:
                working.cancel()
    except (EOFError, ConnectionError):
        return


async def _answer(channel: Channel, engines: Engines, job: Job) -> None:
    signal.alarm(job.timeout_s + _ORPHAN_GRACE_S)  # it ends this process if the API is no longer there to do so
    try:
        channel.send(Reply(encode(await job.question(engines, *job.arguments, **job.named))))
    except asyncio.CancelledError:
        channel.send(Reply())
    except FairlogError as error:
        channel.send(Reply(error=error))
    except Exception:
        channel.send(Reply(bug=traceback.format_exc()))
    finally:
        signal.alarm(0)


def main() -> None:
    gc.set_threshold(50_000)  # the engines that it keeps are large
    run_service("api-worker", lambda _: _serve())
