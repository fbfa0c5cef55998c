"""Several amounts packed in one int, each under a guard bit, so that a fit test is one subtraction."""

from collections.abc import Iterable
from functools import cache
from typing import Final

_BITS: Final = 74  # holds any written quantity; larger totals saturate, which can only let more through a filter
_WIDTH: Final = _BITS + 1
MOST: Final = (1 << _BITS) - 1
_TWO_MOST: Final = MOST << _WIDTH | MOST
_ONE_WORD: Final = 1 << 60  # compiled code compares with this in one instruction


@cache
def guard_bits(size: int) -> int:
    return sum(1 << (_WIDTH * index + _BITS) for index in range(size))


@cache
def all_most(size: int) -> int:
    """The vector that everything fits. XOR with it turns "at least" into "at most"."""
    return pack([MOST] * size)


def extended(vector: int, amount: int) -> int:
    amount = 0 if amount < 0 else MOST if amount > _ONE_WORD and amount > MOST else amount
    return vector << _WIDTH | amount if vector else amount


def with_two_most(vector: int) -> int:
    return vector << 2 * _WIDTH | _TWO_MOST


def pack(amounts: Iterable[int]) -> int:
    vector = 0
    for amount in amounts:
        vector = extended(vector, amount)
    return vector


def unpack(vector: int, size: int) -> list[int]:
    return [amount_at(vector, size, index) for index in range(size)]


def amount_at(vector: int, size: int, index: int) -> int:
    return vector >> (_WIDTH * (size - 1 - index)) & MOST


def fits(need: int, room: int, guards: int) -> bool:
    return ((room | guards) - need) & guards == guards


def lesser(first: int, second: int, guards: int) -> int:
    """The smaller amount in each position."""
    second_is_less = ((first | guards) - second) & guards
    return first ^ ((first ^ second) & (second_is_less - (second_is_less >> _BITS)))
