"""What the tests of the workers ask. A worker imports it, so it holds nothing else."""

import asyncio
import os

from fairlog.errors import InputError


async def own_pid(_):
    return os.getpid()


async def spin(_, mark):
    """It never lets the event loop run, like a long rehearsal."""
    _leave_pid(mark)
    while True:
        pass


async def wait(_, mark):
    _leave_pid(mark)
    await asyncio.Event().wait()


async def fail(_, is_bug):
    raise KeyError("a bug") if is_bug else InputError("a refusal")


def _leave_pid(mark):
    mark.with_suffix(".new").write_text(str(os.getpid()))
    mark.with_suffix(".new").rename(mark)
