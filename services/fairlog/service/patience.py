"""Trying again. It is the one policy: the longer an outage has lasted, the longer each pause."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import AsyncRetrying, retry_if_exception, stop_after_delay

from fairlog.errors import UnavailableError

T = TypeVar("T")
OnOutage = Callable[[UnavailableError | None], object]
_SHORTEST_PAUSE_S = 0.05
_LONGEST_PAUSE_S = 2.0


def _is_unavailable(error: BaseException) -> bool:
    return isinstance(error, UnavailableError)


class Patience:
    """It lasts for `seconds` in each call, or for ever. Tasks that share it share one outage.

    `on_outage` is told the error when an outage begins, and None when it is over.
    """

    def __init__(self, seconds: float | None = None, on_outage: OnOutage | None = None) -> None:
        self.seconds = math.inf if seconds is None else seconds
        self._on_outage = on_outage or (lambda _: None)
        self._since_s: float | None = None

    async def ride_out(
        self,
        work: Callable[[], Awaitable[T]],
        may_pass: Callable[[BaseException], bool] = _is_unavailable,
        *,
        for_ever: bool = False,
    ) -> T:
        """Call `work` until it ends without an error that may pass. Work that never ends calls `over` once it goes."""

        async def once() -> T:
            try:
                result = await work()
            except Exception as error:
                if may_pass(error):
                    self._note(error)
                raise
            self.over()
            return result

        retry, stop = retry_if_exception(may_pass), stop_after_delay(math.inf if for_ever else self.seconds)
        return await AsyncRetrying(retry=retry, stop=stop, wait=lambda _: self._pause_s(), reraise=True)(once)

    async def wait(self, error: Exception) -> None:
        """For one who has a loop of its own."""
        self._note(error)
        await asyncio.sleep(self._pause_s())

    def over(self) -> None:
        if self._since_s is not None:
            self._since_s = None
            self._on_outage(None)

    def _note(self, error: Exception) -> None:
        if self._since_s is None:
            self._since_s = time.monotonic()
            self._on_outage(error if isinstance(error, UnavailableError) else UnavailableError(str(error)))

    def _pause_s(self) -> float:
        lasted_s = 0 if self._since_s is None else time.monotonic() - self._since_s
        return min(_SHORTEST_PAUSE_S + lasted_s / 4, _LONGEST_PAUSE_S)
