"""What a scalar means, once the field that holds it says what it must be. None means that it is no such thing."""

import re

_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,30}")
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
