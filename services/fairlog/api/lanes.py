"""Threads for work that would hold up the event loop."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self, TypeVar

T = TypeVar("T")


class Lane:
    """Each job has an event loop of its own. It is dropped, waiting or running, when its caller is cancelled."""

    def __init__(self, name: str, threads: int = 1) -> None:
        self._threads = ThreadPoolExecutor(threads, name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def run(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        unwanted: Future[None] = Future()

        async def job() -> T:
            task = asyncio.create_task(work())
            unwanted.add_done_callback(lambda _: _cancel(task))
            return await task

        try:
            return await asyncio.wrap_future(self._threads.submit(lambda: asyncio.run(job())))
        except asyncio.CancelledError:
            unwanted.set_result(None)
            raise


def _cancel(task: asyncio.Task[Any]) -> None:
    with suppress(RuntimeError):  # it has ended, and its loop is closed
        task.get_loop().call_soon_threadsafe(task.cancel)
