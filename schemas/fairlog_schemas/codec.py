"""JSON in and out, with quantities kept exact."""

from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from fairlog_schemas.quantity import LARGEST_WRITTEN_MILLI, Quantity

T = TypeVar("T")


class NumberText(str):
    """A JSON number with a fraction or an exponent, as it was written."""

    __slots__ = ()


def encode_hook(value: object) -> int | str:
    if isinstance(value, Quantity):
        return value.to_json()
    raise NotImplementedError(f"{type(value).__name__} cannot be written as JSON")


@lru_cache(maxsize=4096, typed=True)
def _quantity(value: int | str) -> Quantity:
    return Quantity(value)


def decode_hook(_type: type, value: Any) -> Quantity:
    if not isinstance(value, (int, str)):
        raise ValueError('is not a quantity; write a number, or one with a unit such as "500m" or "4Gi"')
    return _quantity(value)


def decode_written_hook(kind: type, value: Any) -> Quantity:
    """For input, where a quantity has a limit. A total in a decision has none."""
    quantity = _quantity(value) if type(value) in (int, str) else decode_hook(kind, value)
    if quantity.milli > LARGEST_WRITTEN_MILLI:
        raise OverflowedQuantityError("is above 2^63; write a smaller amount")
    return quantity


class OverflowedQuantityError(ValueError):
    """A written quantity is past the limit."""


def decoder(kind: type[T]) -> msgspec.json.Decoder[T]:
    """A decoder for any type that is made of fairlog's structs."""
    return msgspec.json.Decoder(kind, dec_hook=decode_hook, float_hook=NumberText)


encode = msgspec.json.Encoder(enc_hook=encode_hook).encode
