"""Figures as people read them."""

from collections.abc import Sequence
from itertools import pairwise

_UNITS = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))
_MOST_NAMED = 6


def span(seconds: float) -> str:
    """In its two largest units: `1h54m`."""
    if seconds < 9.95:
        return f"{round(seconds, 1):g}s"
    for (unit, size), (lesser, step) in pairwise(_UNITS):
        if seconds >= size:
            whole, rest = divmod(round(seconds / step) * step, size)
            return f"{whole}{unit}" + (f"{rest // step}{lesser}" if rest else "")
    return f"{round(seconds)}s"


def signed_span(seconds: float) -> str:
    return "0s" if abs(seconds) < 0.05 else f"{'+' if seconds > 0 else '-'}{span(abs(seconds))}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
