"""A point in a pool's history, as people write it."""

import re
from datetime import UTC, date, datetime, time, tzinfo

import msgspec

from fairlog.errors import InputError
from fairlog_schemas.times import format_time, parse_time

_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_WITHOUT_SECONDS = re.compile(r"^(.{11}\d\d:\d\d)(?=[Zz+-])", re.ASCII)
_SEQ = re.compile(r"\d{1,18}", re.ASCII)
_HOW_TO_WRITE = "a time with its zone, such as 2026-01-05T09:00:00Z, or a date"


class Moment(msgspec.Struct, frozen=True):
    """Just after the entry at `seq`, or after the last one that is not later than `time_ms`. Give one of them."""

    seq: int | None = None
    time_ms: int | None = None

    def includes(self, seq: int, time_ms: int) -> bool:
        return (self.seq is None or seq <= self.seq) and (self.time_ms is None or time_ms <= self.time_ms)

    def __str__(self) -> str:
        return f"seq {self.seq}" if self.time_ms is None else format_time(self.time_ms)


def read_moment(text: str) -> Moment:
    """A whole number is a seq."""
    if _SEQ.fullmatch(text.strip()):
        return Moment(seq=int(text))
    return Moment(time_ms=read_time_ms(text, or_else=", or the seq of an entry"))


def read_time_ms(text: str, zone: tzinfo = UTC, *, or_else: str = "") -> int:
    """A date begins at midnight in the zone."""
    written = text.strip()
    try:
        if _DATE.fullmatch(written):
            written = format_time(midnight_ms(date.fromisoformat(written), zone))
        return parse_time(_WITHOUT_SECONDS.sub(r"\1:00", written))
    except (ValueError, OverflowError):
        from fairlog_schemas.diagnosis import show

        raise InputError(f"{show(ascii(text)[1:-1])} is no time; write {_HOW_TO_WRITE}{or_else}") from None


def midnight_ms(day: date, zone: tzinfo) -> int:
    return int(datetime.combine(day, time(), zone).timestamp()) * 1000
