"""What a scalar means, once the field that holds it says what it must be. None means that it is no such thing."""

import re
from fractions import Fraction
from math import ceil

_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,30}")
_DURATION_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,12})?)(ms|s|m|h)")
_UNIT_SECONDS = {"ms": Fraction(1, 1000), "s": Fraction(1), "m": Fraction(60), "h": Fraction(3600)}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def as_text(value: object) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int | float) else None


def as_whole_number(value: object) -> int | None:
    text = as_text(value) or ""
    return int(text) if _WHOLE_NUMBER.fullmatch(text) else None


def as_boolean(value: object) -> bool | None:
    return _BOOLEANS.get((as_text(value) or "").lower())


def as_seconds(value: object) -> int | None:
    """A duration as Go writes it, such as 1m30s, rounded up to a second."""
    text = as_text(value) or ""
    if not text or _DURATION_PART.sub("", text):
        return None
    return ceil(sum(Fraction(number) * _UNIT_SECONDS[unit] for number, unit in _DURATION_PART.findall(text)))
