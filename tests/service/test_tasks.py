import asyncio
from contextlib import suppress

from fairlog.service.tasks import cancel_all


async def deaf_once():
    with suppress(asyncio.CancelledError):
        await asyncio.Event().wait()
    await asyncio.Event().wait()


async def test_a_task_that_drops_its_cancellation_is_ended_all_the_same():
    task = asyncio.create_task(deaf_once())
    await asyncio.sleep(0)
    await cancel_all([task], 0.01)
    assert task.cancelled()


async def test_no_task_is_left_running_if_the_canceller_is_itself_cancelled():
    task = asyncio.create_task(deaf_once())
    await asyncio.sleep(0)
    canceller = asyncio.create_task(cancel_all([task], 600))
    await asyncio.sleep(0.01)
    canceller.cancel()
    await asyncio.wait([canceller])
    assert (task.cancelled(), canceller.cancelled()) == (True, True)
