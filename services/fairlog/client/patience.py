"""Riding out an outage of the brokers."""

import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_exponential

from fairlog.errors import UnavailableError

T = TypeVar("T")
OnOutage = Callable[[UnavailableError | None], object]


class Patience:
    """`on_outage` is told the error when an outage begins, and None when it is over."""

    def __init__(self, seconds: float | None, on_outage: OnOutage | None) -> None:
        self.seconds = math.inf if seconds is None else seconds
        self._on_outage = on_outage
        self._is_out = False

    async def retrying(self, work: Callable[[], Awaitable[T]], *, for_ever: bool = False) -> T:
        async def once() -> T:
            try:
                result = await work()
            except UnavailableError as error:
                self._note(error)
                raise
            self._note(None)
            return result

        def is_spent(state: RetryCallState) -> bool:
            return not for_ever and time.monotonic() - state.start_time >= self.seconds

        retry = retry_if_exception_type(UnavailableError)
        return await AsyncRetrying(retry=retry, stop=is_spent, wait=wait_exponential(0.05, max=1), reraise=True)(once)

    def _note(self, error: UnavailableError | None) -> None:
        was_out, self._is_out = self._is_out, error is not None
        if self._on_outage and was_out != self._is_out:
            self._on_outage(error)
