"""The calendar periods of budgets."""

from datetime import date
from typing import Final

from fairlog_schemas.times import LATEST_MS

_DAY_MS: Final = 86_400_000
_EPOCH: Final = date(1970, 1, 1).toordinal()
_MONTHS: Final = {"month": 1, "quarter": 3, "year": 12}


def period_at(period: str, utc_offset_s: int, time_ms: int) -> tuple[int, int]:
    """The start and the end of the period that holds a time. Weeks begin on Monday."""
    offset_ms = utc_offset_s * 1000
    today = date.fromordinal(_EPOCH + min(time_ms + offset_ms, LATEST_MS - 1) // _DAY_MS)
    if period in _MONTHS:
        month = (today.year * 12 + today.month - 1) // _MONTHS[period] * _MONTHS[period]
        first, following = _first_day(month), _first_day(month + _MONTHS[period])
    else:
        first = today.toordinal() - (today.weekday() if period == "week" else 0)
        following = first + (7 if period == "week" else 1)
    return (first - _EPOCH) * _DAY_MS - offset_ms, max(time_ms + 1, (following - _EPOCH) * _DAY_MS - offset_ms)


def _first_day(month: int) -> int:
    return date(month // 12, month % 12 + 1, 1).toordinal()
