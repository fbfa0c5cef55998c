"""Exact amounts of a resource."""

import re
from decimal import Decimal
from fractions import Fraction
from math import ceil
from typing import Any, Self

SUFFIXES: dict[str, int | Fraction] = {
    "n": Fraction(1, 10**9),
    "u": Fraction(1, 10**6),
    "m": Fraction(1, 1000),
    "": 1,
    **{letter: 1000**power for power, letter in enumerate("kMGTPE", 1)},
    **{f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)},
}
PATTERN = r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([+-]?[0-9]+)|([numkMGTPE]|[KMGTPE]i))?"
LARGEST_WRITTEN_MILLI = 2**63 * 1000
_LONGEST_TEXT = 100
_FARTHEST_EXPONENT = 200  # past it, any 100 digits are above the limit or below one thousandth
_LARGEST_SAFE_JSON_INTEGER = 2**53
_QUANTITY = re.compile(PATTERN)


class Quantity:
    """A number or a Kubernetes quantity (`4`, `"500m"`, `"4Gi"`), held in thousandths and rounded up to one."""

    __slots__ = ("milli",)
    milli: int

    def __init__(self, value: int | str | Decimal) -> None:
        text = str(value)
        match = _QUANTITY.fullmatch(text) if len(text) <= _LONGEST_TEXT else None
        if match is None:
            raise ValueError('is not a quantity; write a number, or one with a unit such as "500m" or "4Gi"')
        digits, exponent, suffix = match.groups()
        power = max(-_FARTHEST_EXPONENT, min(_FARTHEST_EXPONENT, int(exponent or 0)))
        amount = Fraction(digits) * Fraction(10) ** power * SUFFIXES[suffix or ""]
        if amount < 0:
            raise ValueError("is negative; write zero or more")
        object.__setattr__(self, "milli", ceil(amount * 1000))

    @classmethod
    def from_milli(cls, milli: int) -> Self:
        quantity = cls.__new__(cls)
        object.__setattr__(quantity, "milli", milli)
        return quantity

    def to_json(self) -> int | str:
        """A number where every JSON reader holds it exactly, else text."""
        whole, rest = divmod(self.milli, 1000)
        if rest:
            return f"{self.milli}m"
        return whole if whole <= _LARGEST_SAFE_JSON_INTEGER else str(whole)

    def __str__(self) -> str:
        """The exact amount as people read it: `1.5`, `4Gi`, `500G`."""
        whole, rest = divmod(self.milli, 1000)
        if rest:
            return f"{whole}.{rest:03}".rstrip("0")
        if whole < SUFFIXES["M"]:
            return str(whole)
        spellings = [f"{whole // size}{unit}" for unit, size in SUFFIXES.items() if size >= 1 and whole % size == 0]
        return min(spellings, key=len)

    def __repr__(self) -> str:
        return f"Quantity({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quantity) and self.milli == other.milli

    def __hash__(self) -> int:
        return hash(self.milli)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Quantity cannot be changed")

    def __reduce__(self) -> tuple[Any, ...]:
        return Quantity.from_milli, (self.milli,)


Resources = dict[str, Quantity]
