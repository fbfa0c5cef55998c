"""Ending tasks for certain."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any

CLEANUP_S = 3.0  # longer than a last commit, or than leaving the group


async def cancel_all(tasks: Iterable[asyncio.Task[Any]], cleanup_s: float = CLEANUP_S) -> None:
    """Cancel the tasks, again after each `cleanup_s`, and wait until they have ended even if cancelled meanwhile.

    Once is not enough: on Python 3.11, a client's `wait_for` drops a cancellation that comes together with a reply.
    """
    given, interruption = list(tasks), None
    while running := [task for task in given if task.cancel()]:
        try:
            await asyncio.wait(running, timeout=cleanup_s)
        except asyncio.CancelledError as error:
            interruption = error
    for task in given:
        if not task.cancelled():
            task.exception()  # or asyncio would print it
    if interruption:
        raise interruption


async def until_one_ends(*work: Coroutine[Any, Any, None]) -> None:
    """Not a TaskGroup: in Python 3.11 a failed one leaves its caller marked as cancelled."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        await cancel_all(tasks)
