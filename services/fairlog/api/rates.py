"""How often, and on how many streams, one caller is served by one instance."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from limits import RateLimitItemPerSecond
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from fairlog.api.problems import ProblemError

MOST_STREAMS_EACH = 32
MOST_STREAMS = 512  # each has its own connection to Kafka
_RETRY = {"Retry-After": "1"}


class Rates:
    def __init__(self, requests_per_s: int) -> None:
        self._limit = RateLimitItemPerSecond(requests_per_s)
        self._limiter = FixedWindowRateLimiter(MemoryStorage())
        self._streams: Counter[str] = Counter()

    def count(self, *who: str) -> None:
        if not self._limiter.hit(self._limit, *who):
            detail = f"the limit is {self._limit.amount:,} requests a second; slow down, or post many events at once"
            raise ProblemError(429, "too_many_requests", detail, _RETRY)

    @contextmanager
    def stream(self, user: str) -> Iterator[None]:
        if self._streams[user] >= MOST_STREAMS_EACH or self._streams.total() >= MOST_STREAMS:
            detail = f"a caller may have {MOST_STREAMS_EACH} streams open, and an instance {MOST_STREAMS}; close some"
            raise ProblemError(429, "too_many_streams", detail, _RETRY)
        self._streams += Counter([user])
        try:
            yield
        finally:
            self._streams -= Counter([user])
