"""Whether a service can do its work, and how it waits when it cannot."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog

from fairlog.errors import UnavailableError

T = TypeVar("T")
_SHORTEST_WAIT_S = 0.05
_LONGEST_WAIT_S = 2.0
logger = structlog.get_logger()


class Health:
    """A service is ready while `problems` is empty. It maps a subject to what is wrong with it."""

    def __init__(self) -> None:
        self.problems: dict[str, str] = {}

    def note_outage(self, subject: str, error: Exception | None) -> None:
        """For one who does its own retrying. Give the error when an outage begins, and None when it is over."""
        if error:
            self.problems[subject] = str(error)
            logger.warning(f"{subject} is unavailable; retrying until it is back", cause=str(error))
        else:
            self.problems.pop(subject, None)
            logger.info(f"{subject} is back")


class Outage:
    """Back-off for one dependency. Tasks share it, so that an outage is one log line and its end another."""

    def __init__(self, subject: str, health: Health) -> None:
        self._subject = subject
        self._health = health
        self._since_s: float | None = None

    async def ride_out(
        self, work: Callable[[], Awaitable[T]], errors: tuple[type[Exception], ...] = (UnavailableError,)
    ) -> T:
        """Call `work` until it ends without one of `errors`. Work that runs for ever calls `over` when it is going."""
        while True:
            try:
                result = await work()
            except errors as error:
                await self.wait(error)
            else:
                self.over()
                return result

    async def wait(self, error: Exception) -> None:
        """Note a failure, and sleep for longer the longer the outage has lasted."""
        if self._since_s is None:
            self._since_s = time.monotonic()
            logger.warning(f"{self._subject} is unavailable; retrying until it is back", cause=str(error))
        self._health.problems[self._subject] = str(error)
        await asyncio.sleep(min(_SHORTEST_WAIT_S + (time.monotonic() - self._since_s) / 4, _LONGEST_WAIT_S))

    def over(self) -> None:
        if self._since_s is not None:
            logger.info(f"{self._subject} is back", after_s=round(time.monotonic() - self._since_s, 1))
            self._since_s = None
            self._health.problems.pop(self._subject, None)
