import asyncio
import os
import signal

import psutil
import pytest

from fairlog.api.problems import TookTooLongError
from fairlog.api.workers import Workers
from fairlog.errors import InputError, UnavailableError
from fairlog.settings import Settings
from tests.api import questions


@pytest.fixture
async def workers():
    yield (made := Workers(Settings(), 600, size=2, share=1))
    await made.close()


async def until(check):
    async with asyncio.timeout(120):
        while not check():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


async def begun(workers, question, mark, caller="hog"):
    """The task that awaits the answer, and the worker's pid."""
    task = asyncio.create_task(workers.ask(caller, None, question, mark))
    await until(mark.exists)
    return task, int(mark.read_text())


async def pid_for(workers, caller):
    return int(bytes(await workers.ask(caller, None, questions.own_pid)))


async def leave(*tasks):
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


async def test_one_caller_cannot_take_every_worker_and_its_work_ends_when_it_leaves(workers, tmp_path):
    running, pid = await begun(workers, questions.spin, tmp_path / "first")
    waiting = [asyncio.create_task(workers.ask("hog", None, questions.spin, tmp_path / "next")) for _ in range(20)]
    assert await pid_for(workers, "other") != pid
    await leave(*waiting, running)
    await until(lambda: not psutil.pid_exists(pid))
    assert not (tmp_path / "next").exists()
    assert await pid_for(workers, "hog") != pid


async def test_a_freed_worker_goes_to_the_caller_who_has_had_none(workers, tmp_path, monkeypatch):
    monkeypatch.setattr("fairlog.api.workers._GRACE_S", 60)
    (first, pid), (second, _) = [await begun(workers, questions.wait, tmp_path / name, name) for name in "ab"]
    more = [asyncio.create_task(workers.ask(name, None, questions.wait, tmp_path / "more")) for name in "abab"]
    newcomer = asyncio.create_task(pid_for(workers, "c"))
    await leave(first)
    assert await newcomer == pid  # a job that can stop by itself does not cost its worker's engines
    await leave(*more, second)


async def test_work_past_its_time_is_stopped(tmp_path):
    before = set(psutil.Process().children())
    workers = Workers(Settings(), 1, size=1, share=1)
    with pytest.raises(TookTooLongError, match="no answer in 1 s"):
        await workers.ask("hog", None, questions.spin, tmp_path / "mark")
    await until(lambda: set(psutil.Process().children()) <= before)


async def test_a_refusal_a_bug_and_a_killed_worker_each_fail_one_question(workers, tmp_path):
    with pytest.raises(InputError, match="a refusal"):
        await workers.ask("one", None, questions.fail, False)
    with pytest.raises(RuntimeError, match="KeyError: 'a bug'"):
        await workers.ask("one", None, questions.fail, True)
    running, pid = await begun(workers, questions.wait, tmp_path / "mark")
    os.kill(pid, signal.SIGKILL)
    with pytest.raises(UnavailableError, match="more memory"):
        await running
    assert await pid_for(workers, "hog") != pid
