"""Structs as mappings and lists, as short as a person would write them."""

from functools import cache
from typing import Any

from msgspec import NODEFAULT, Struct, structs


def plain(value: object, *, defaults: bool = False) -> Any:
    """msgspec's own `omit_defaults` goes by identity, and so keeps a weight of 1 or an empty `preemption`."""
    if isinstance(value, Struct):
        tag = value.__struct_config__.tag
        fields = ((wire_name, getattr(value, name), default) for name, wire_name, default in _defaults(type(value)))
        written = {
            name: plain(item, defaults=defaults) for name, item, default in fields if defaults or item != default
        }
        return {"type": tag, **written} if tag else written
    if isinstance(value, dict):
        return {key: plain(item, defaults=defaults) for key, item in value.items()}
    if isinstance(value, tuple):
        return [plain(item, defaults=defaults) for item in value]
    return value


@cache
def _defaults(kind: type[Struct]) -> list[tuple[str, str, object]]:
    return [
        (
            field.name,
            field.encode_name,
            field.default if field.default_factory is NODEFAULT else field.default_factory(),
        )
        for field in structs.fields(kind)
    ]
