import asyncio
from threading import Event

from fairlog.api.lanes import Lane


async def test_a_job_that_blocks_leaves_the_callers_loop_running():
    loop_ran = Event()

    async def blocking():
        return loop_ran.wait(30)

    with Lane("test") as lane:
        asyncio.get_running_loop().call_later(0.01, loop_ran.set)
        assert await lane.run(blocking)


async def test_jobs_whose_callers_have_gone_make_way_for_the_next():
    began = []

    async def job(name, seconds):
        began.append(name)
        await asyncio.sleep(seconds)

    with Lane("test") as lane:
        running = asyncio.create_task(lane.run(lambda: job("running", 3600)))
        waiting = asyncio.create_task(lane.run(lambda: job("waiting", 3600)))
        await asyncio.sleep(0.05)
        for task in (waiting, running):
            task.cancel()
            await asyncio.wait([task])
        await lane.run(lambda: job("next", 0))
    assert began[-1] == "next"
    assert "waiting" not in began
