"""Cutting a stretch of time at the bounds of minutes, hours, days, weeks or months, in UTC."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Literal

Every = Literal["minute", "hour", "day", "week", "month"]
_DAY_MS = 86_400_000
_LENGTH_MS = {"minute": 60_000, "hour": 3_600_000, "day": _DAY_MS, "week": 7 * _DAY_MS}
_A_MONDAY_MS = 4 * _DAY_MS
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def pieces(start_ms: int, end_ms: int, every: Every) -> Iterator[tuple[int, int]]:
    """The start of each period that the stretch touches, and how many milliseconds of it lie there."""
    while start_ms < end_ms:
        first_ms, next_ms = _bounds_ms(start_ms, every)
        yield first_ms, min(end_ms, next_ms) - start_ms
        start_ms = next_ms


def _bounds_ms(time_ms: int, every: Every) -> tuple[int, int]:
    if every != "month":
        first_ms = time_ms - (time_ms - _A_MONDAY_MS) % _LENGTH_MS[every]
        return first_ms, first_ms + _LENGTH_MS[every]
    first = (_EPOCH + timedelta(days=time_ms // _DAY_MS)).replace(day=1)
    following = (first + timedelta(days=31)).replace(day=1)
    return (first - _EPOCH).days * _DAY_MS, (following - _EPOCH).days * _DAY_MS
