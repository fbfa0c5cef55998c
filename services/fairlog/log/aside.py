"""Running a coroutine on a thread and event loop of its own, where long work on the caller's cannot hold it up."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any

from fairlog.log.connection import uninterrupted
from fairlog.service.tasks import cancel_all


async def run_aside(work: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Cancelling this cancels the work, and waits until that has cleaned up."""
    wanted: Future[None] = Future()

    async def while_wanted() -> None:
        task, unwanted = asyncio.create_task(work()), asyncio.wrap_future(wanted)
        await asyncio.wait([task, unwanted], return_when=asyncio.FIRST_COMPLETED)
        unwanted.cancel()
        await cancel_all([task])
        if not task.cancelled():
            task.result()

    thread = asyncio.create_task(asyncio.to_thread(lambda: asyncio.run(while_wanted())))
    try:
        await asyncio.wait([thread])
    finally:
        wanted.cancel()
        await uninterrupted(thread)
