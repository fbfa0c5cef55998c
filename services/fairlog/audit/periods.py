"""Cutting a stretch of time at the bounds of minutes, hours, days, weeks or months, by the clocks of a time zone."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

from fairlog.audit.moments import midnight_ms
from fairlog.errors import InputError
from fairlog_schemas.diagnosis import show, suggest
from fairlog_schemas.times import format_time

Every = Literal["minute", "hour", "day", "week", "month"]
_LENGTH_MS = {"minute": 60_000, "hour": 3_600_000}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def read_zone(name: str | None) -> tzinfo:
    if name is None:
        return UTC
    if (spelled := _zone_names().get(name.strip().lower())) is None:
        shown = ascii(name)[1:-1]
        cure = suggest(shown, _zone_names().values()) if "/" in name else "write one such as Europe/Berlin, or UTC"
        raise InputError(f"{show(shown)} is no time zone; {cure}")
    return ZoneInfo(spelled)


def pieces(start_ms: int, end_ms: int, every: Every, zone: tzinfo = UTC) -> Iterator[tuple[int, int]]:
    """The start of each period that the stretch touches, and how many milliseconds of it lie there."""
    while start_ms < end_ms:
        try:
            first_ms, next_ms = _bounds_ms(start_ms, every, zone)
        except OverflowError:
            raise InputError("a period would end after the year 9999; give an earlier end") from None
        yield first_ms, min(end_ms, next_ms) - start_ms
        start_ms = next_ms


def local_time(time_ms: int, zone: tzinfo) -> str:
    """In RFC 3339, with the zone's offset."""
    if zone is UTC:
        return format_time(time_ms)
    try:
        local = _local(time_ms, zone)
    except OverflowError:
        return format_time(time_ms)
    return local.isoformat(timespec="milliseconds" if local.microsecond else "seconds")


def _local(time_ms: int, zone: tzinfo) -> datetime:
    return (_EPOCH + time_ms * _MILLISECOND).astimezone(zone)


def _bounds_ms(time_ms: int, every: Every, zone: tzinfo) -> tuple[int, int]:
    local = _local(time_ms, zone)
    if length_ms := _LENGTH_MS.get(every):
        first_ms = time_ms - (time_ms + (local.utcoffset() or timedelta()) // _MILLISECOND) % length_ms
        return first_ms, first_ms + length_ms
    day = local.date()
    if midnight_ms(day + timedelta(1), zone) <= time_ms:  # the clocks were put back across midnight
        day += timedelta(1)
    if every == "month":
        first = day.replace(day=1)
        following = (first + timedelta(31)).replace(day=1)
    else:
        first = day - timedelta(day.weekday() if every == "week" else 0)
        following = first + timedelta(7 if every == "week" else 1)
    return midnight_ms(first, zone), midnight_ms(following, zone)


@cache
def _zone_names() -> dict[str, str]:
    """Without `localtime`, which would be another zone in the API than where it was asked."""
    return {name.lower(): name for name in available_timezones() - {"localtime"}}
