"""Finding and stopping all that a command has started.

Each command leads a session of its own. That holds its process group, and the further groups that shells and
`timeout` make.
"""

import asyncio
import os
import signal
import time
from collections.abc import Callable, Collection
from contextlib import suppress

import psutil

_POLL_S = 0.05


def members(sessions: Collection[int]) -> list[psutil.Process]:
    """Those that still run. A zombie holds nothing, and in a container nobody may ever collect it."""
    found = []
    for pid in psutil.pids() if sessions else ():
        with suppress(OSError, psutil.Error):
            if pid and os.getsid(pid) in sessions and _runs(process := psutil.Process(pid)):
                found.append(process)
    return found


async def stop(sessions: Collection[int], kill_at_s: Callable[[], float]) -> None:
    """SIGTERM, and SIGKILL once `time.monotonic()` has reached `kill_at_s()`. Return when nothing is left."""
    running = members(sessions)
    _signal_groups(running, signal.SIGTERM)
    _signal_groups(running, signal.SIGCONT)  # one that is stopped would not hear of it
    while running:
        if time.monotonic() >= kill_at_s():
            _signal_groups(running, signal.SIGKILL)
        await asyncio.sleep(_POLL_S)
        running = members(sessions)


def _runs(process: psutil.Process) -> bool:
    return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1  # its main thread alone may be over


def _signal_groups(processes: list[psutil.Process], number: int) -> None:
    groups = set()
    for process in processes:
        with suppress(OSError):
            groups.add(os.getpgid(process.pid))
    for group in groups:
        with suppress(OSError):
            os.killpg(group, number)
