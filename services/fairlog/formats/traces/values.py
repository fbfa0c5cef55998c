"""The cells of a trace. Each reader returns None for a cell that says "unknown", and raises RowError for a bad one."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from sys import intern

from fairlog.formats.traces.jobs import Amounts, RowError
from fairlog_schemas.parts import MAX_PODS
from fairlog_schemas.quantity import LARGEST_WRITTEN_MILLI, Quantity

LONGEST_S = 10**10
_LONGEST_NAME = 1024
_UNKNOWN = {"", "-", "-1", "unknown", "none", "null", "n/a", "na", "nan", "invalid", "unlimited", "partition_limit"}
_SECONDS = re.compile(r"\d{1,20}(\.\d{1,20})?", re.ASCII)
_WITH_EXPONENT = re.compile(r"\d(\.\d{1,20})?[eE](\+?0?[0-8]|-\d\d?)", re.ASCII)
_CLOCK = re.compile(r"(?:(\d{1,9})-)?(?:(\d{1,9}):)?(\d{1,9}):([0-5]\d(?:\.\d{1,9})?)", re.ASCII)
_WHOLE = re.compile(r"[+-]?\d{1,18}(\.0*)?", re.ASCII)
_UNDECODED = re.compile("[\udc80-\udcff]")


def is_unknown(text: str) -> bool:
    return text.lower() in _UNKNOWN


def is_seconds(text: str) -> bool:
    return bool(_SECONDS.fullmatch(text))


def without_exponent(text: str) -> str:
    """R writes 100000 as `1e+05`. A spreadsheet writes a larger number so only after it has rounded it."""
    return f"{Decimal(text):f}" if _WITH_EXPONENT.fullmatch(text) else text


def moment_ms(column: str, text: str) -> int | None:
    """Seconds, or an ISO 8601 time. One without a zone is taken as UTC."""
    if is_unknown(text):
        return None
    if _SECONDS.fullmatch(text):
        return _within_limit(column, text, Decimal(text))
    try:
        moment = datetime.fromisoformat(text.upper().replace("/", "-", 2))
    except ValueError:
        raise RowError(f"{column} is no time; write seconds, or like 2026-01-05T09:00:00", text) from None
    return _within_limit(column, text, Decimal(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()))


def duration_ms(column: str, text: str, *, is_slurm: bool = False) -> int | None:
    """Seconds, or `[days-]hours:minutes:seconds`. Only Slurm says what `10:30` means: minutes and seconds."""
    if is_unknown(text):
        return None
    if not is_slurm and _SECONDS.fullmatch(text):
        return _within_limit(column, text, Decimal(text))
    match = _CLOCK.fullmatch(text)
    if match is None or (match[2] is None and (match[1] or not is_slurm)):
        raise RowError(f"{column} is no duration; write {'' if is_slurm else 'seconds, or '}like 1-02:30:00", text)
    days, hours, minutes, seconds = (Decimal(part or 0) for part in match.groups())
    return _within_limit(column, text, ((days * 24 + hours) * 60 + minutes) * 60 + seconds)


def _within_limit(column: str, text: str, seconds: Decimal) -> int:
    if not 0 <= seconds <= LONGEST_S:
        raise RowError(f"{column} is not within 0 and {LONGEST_S:,} seconds", text)
    return round(seconds * 1000)


def limit_s(limit_ms: int | None) -> int | None:
    return -(-limit_ms // 1000) if limit_ms else None


def whole(column: str, text: str) -> int:
    if not _WHOLE.fullmatch(text):
        raise RowError(f"{column} is no whole number", text)
    return int(text.partition(".")[0])


def pod_count(column: str, text: str) -> int:
    count = 1 if is_unknown(text) else whole(column, text) or 1
    if not 1 <= count <= MAX_PODS:
        raise RowError(f"{column} is not within 1 and {MAX_PODS:,}", text)
    return count


@lru_cache(maxsize=4096)
def amount_milli(column: str, text: str, unit: str = "") -> int:
    if is_unknown(text):
        return 0
    try:
        milli = Quantity(text + unit).milli
    except ValueError:
        example = "4" if unit else "4, 0.5 or 16Gi"
        raise RowError(f"{column} is no amount; write it like {example}", text) from None
    if milli > LARGEST_WRITTEN_MILLI:
        raise RowError(f"{column} is above 2^63", text)
    return milli


def label(column: str, text: str) -> str:
    if len(text) > _LONGEST_NAME:
        raise RowError(f"{column} is longer than {_LONGEST_NAME:,} characters", text)
    if not text.isascii() and _UNDECODED.search(text):
        raise RowError(f"{column} is not text in UTF-8; save the file as UTF-8", text)
    return intern(text)


def run_time_ms(run_ms: int | None, start_ms: int | None, end_ms: int | None) -> int:
    if run_ms is None and start_ms is not None and end_ms is not None:
        run_ms = end_ms - start_ms
    if run_ms is None:
        raise RowError("its run time is unknown")
    if run_ms <= 0:
        raise RowError("it ran for no time")
    return run_ms


def requests_of(amounts: Amounts) -> Amounts:
    """Jobs of one size share one mapping."""
    asked = tuple((name, amount) for name, amount in sorted(amounts.items()) if amount)
    if not asked:
        raise RowError("it asks for no resources")
    return _shared(asked)


@lru_cache(maxsize=4096)
def _shared(asked: tuple[tuple[str, int], ...]) -> Amounts:
    return dict(asked)
