"""A process known by more than its pid, which the system gives out again."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Self

import psutil
from msgspec import Meta, Struct

from fairlog.stack.child import POLL_S, STOP_GRACE_S


class Started(Struct, frozen=True):
    name: str
    pid: Annotated[int, Meta(gt=0)]
    birth: str

    @classmethod
    def of(cls, name: str, pid: int) -> Self:
        return cls(name, pid, _birth(psutil.Process(pid)))

    @property
    def running(self) -> bool:
        return self._find() is not None

    def stop(self, grace_s: float = STOP_GRACE_S) -> None:
        """SIGTERM, then SIGKILL once the grace is over. Whatever else has this pid by now is left alone."""
        with suppress(psutil.NoSuchProcess):
            if process := self._find():
                process.terminate()
                process.resume()
                if not self._ends_within(grace_s):
                    process.kill()
                    self._ends_within(grace_s)

    def _ends_within(self, timeout_s: float) -> bool:
        deadline = time.monotonic() + timeout_s
        while self.running and time.monotonic() < deadline:
            time.sleep(POLL_S)
        return not self.running

    def _find(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            # A zombie has ended, but its other threads may hold ports and locks for a moment longer.
            ended = process.status() == psutil.STATUS_ZOMBIE and (not psutil.LINUX or process.num_threads() <= 1)
            if not ended and _birth(process) == self.birth:
                return process
        return None


def _birth(process: psutil.Process) -> str:
    if not psutil.LINUX:
        return f"{process.create_time():.2f}"
    # Linux works the date out from the time of boot, which moves whenever the clock is set.
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot_id}+{process.create_time() - psutil.boot_time():.2f}"
