"""Times are RFC 3339 text on the wire, and whole milliseconds since 1970 everywhere else."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:[0-5]\d)", re.ASCII)
LATEST_MS = (datetime(9999, 1, 1, tzinfo=UTC) - _EPOCH) // _MILLISECOND  # a back-off from here is still a date


@lru_cache(maxsize=256)
def parse_time(text: str) -> int:
    """Raise ValueError unless `text` is RFC 3339, with its zone."""
    if _RFC_3339.fullmatch(text):
        is_leap_second = text[17:19] == "60"  # RFC 3339 has them, and Python does not
        with suppress(ValueError, OverflowError):  # their words differ between versions of Python
            moment = datetime.fromisoformat(f"{text[:17]}59{text[19:]}".upper() if is_leap_second else text.upper())
            return (moment.astimezone(UTC) + timedelta(seconds=is_leap_second) - _EPOCH) // _MILLISECOND
    raise ValueError(f"{text[:80]!a} is not an RFC 3339 time such as 2026-01-05T09:00:00Z")


@lru_cache(maxsize=256)
def format_time(time_ms: int) -> str:
    hours, rest_ms = divmod(time_ms, 3_600_000)
    second, milliseconds = _format_hour(hours) + _format_rest(rest_ms // 1000), rest_ms % 1000
    return f"{second}.{milliseconds:03}Z" if milliseconds else f"{second}Z"


@lru_cache(maxsize=1024)
def _format_hour(hours: int) -> str:
    return (_EPOCH + timedelta(hours=hours)).isoformat().removesuffix(":00:00+00:00")


@lru_cache(maxsize=3600)
def _format_rest(seconds: int) -> str:
    return f":{seconds // 60:02}:{seconds % 60:02}"
