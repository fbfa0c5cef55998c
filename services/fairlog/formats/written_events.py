"""fairlog's own events, written as YAML or indented JSON. The event's schema gives each scalar its type."""

import re
from functools import cache
from typing import Any

from msgspec import Raw, inspect

from fairlog.formats.documents import Unquoted
from fairlog.formats.scalars import as_boolean, as_whole_number
from fairlog_schemas.codec import encode
from fairlog_schemas.events import AnyEvent

_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def event_json(document: dict[str, Any]) -> bytes:
    """What does not fit the schema is kept, so that the event is rejected as it would be on a JSON line."""
    return encode(_typed(document, _event_type()))


@cache
def _event_type() -> inspect.Type:
    return inspect.type_info(AnyEvent)


def _typed(value: Any, kind: inspect.Type | None) -> Any:
    match value, kind:
        case _, inspect.UnionType(types=options):
            return _typed(value, _option_for(value, options))
        case dict(), inspect.StructType(fields=fields):
            kinds = {field.encode_name: field.type for field in fields}
            return {key: _typed(item, kinds.get(key)) for key, item in value.items()}
        case dict(), _:
            item_kind = kind.value_type if isinstance(kind, inspect.DictType) else None
            return {key: _typed(item, item_kind) for key, item in value.items()}
        case list(), _:
            return [_typed(item, kind.item_type if isinstance(kind, inspect.VarTupleType) else None) for item in value]
        case Unquoted(), _:
            return _scalar(str(value), kind)
    return value


def _option_for(value: Any, options: tuple[inspect.Type, ...]) -> inspect.Type | None:
    tag = value.get("type") if isinstance(value, dict) else None
    for option in options:
        is_another_event = isinstance(option, inspect.StructType) and option.tag not in (None, tag)
        if not (is_another_event or isinstance(option, inspect.NoneType)):
            return option
    return None


def _scalar(text: str, kind: inspect.Type | None) -> Any:
    match kind:
        case inspect.StrType() | inspect.LiteralType():
            return text
        case inspect.BoolType() if (flag := as_boolean(text)) is not None:
            return flag
        case inspect.IntType() if (number := as_whole_number(text)) is not None:
            return number
    return Raw(text.encode()) if _JSON_SCALAR.fullmatch(text) else text
