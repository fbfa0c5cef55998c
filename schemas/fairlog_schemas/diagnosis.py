"""Says what is wrong with an event, in words that depend on no library's version: they go into the ledger."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw, inspect

from fairlog_schemas.codec import NumberText, OverflowedQuantityError, decode_written_hook, encode
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.events import AnyEvent
from fairlog_schemas.parts import NAME_PATTERN
from fairlog_schemas.quantity import Quantity

_NULL = b"null"
_WHOLE_NUMBER = re.compile(rb"-?[0-9]{1,30}")


class _FaultError(Exception):
    def __init__(self, reason: str, path: str, problem: str) -> None:
        self.rejection = Rejected(reason=reason, message=f"{path.lstrip('.')}: {problem}")


def diagnose(json: bytes) -> Rejected | Any:
    """The first fault of a JSON object; or, if all it has wrong is `null` for absent fields, the rest of it."""
    try:
        return _check(json, _event_type(), "")
    except _FaultError as fault:
        return fault.rejection


def show(text: str) -> str:
    """Someone's text, quoted and short enough for a message."""
    return encode(_shortened(text)).decode()


def suggest(written: str, known: Iterable[str]) -> str:
    """A cure for a misspelt word."""
    names = sorted(known)
    if close := get_close_matches(_shortened(written), names, n=1):
        return f"did you mean {show(close[0])}?"
    return f"use one of {', '.join(map(show, names[:40]))}"


def _shortened(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:77]}..."


@cache
def _event_type() -> inspect.Type:
    return inspect.type_info(AnyEvent)


def _wrong(json: bytes, path: str, expected: str) -> _FaultError:
    return _FaultError("invalid_field", path, f"{_shortened(json.decode())} is not allowed here; write {expected}")


def _check(json: bytes, kind: inspect.Type, path: str) -> Any:
    match kind:
        case inspect.UnionType():
            options = [option for option in kind.types if not isinstance(option, inspect.NoneType)]
            return _check(json, options[0] if len(options) == 1 else _tagged(json, options, path), path)
        case inspect.StructType():
            return _check_struct(json, kind, path)
        case inspect.DictType():
            fields = _object(json, path).items()
            return {key: _check(value, kind.value_type, f"{path}.{_shortened(key)}") for key, value in fields}
        case inspect.VarTupleType():
            items = msgspec.json.decode(json, type=list[Raw]) if json.startswith(b"[") else None
            if items is None or len(items) < (kind.min_length or 0):
                raise _wrong(json, path, "a list of at least one item" if kind.min_length else "a list")
            return [_check(bytes(item), kind.item_type, f"{path}[{index}]") for index, item in enumerate(items)]
        case inspect.CustomType():
            _check_quantity(json, path)
        case _:
            if expected := _expected_scalar(json, kind):
                raise _wrong(json, path, expected)
    return Raw(json)


def _object(json: bytes, path: str) -> dict[str, bytes]:
    if not json.startswith(b"{"):
        raise _wrong(json, path, "an object")
    return {key: bytes(value) for key, value in msgspec.json.decode(json, type=dict[str, Raw]).items()}


def _text(json: bytes) -> str | None:
    return msgspec.json.decode(json, type=str) if json.startswith(b'"') else None


def _tagged(json: bytes, options: list[inspect.Type], path: str) -> inspect.Type:
    types = {str(option.tag): option for option in options if isinstance(option, inspect.StructType)}
    written = _object(json, path).get("type", _NULL)
    if written == _NULL:
        raise _FaultError("missing_field", f"{path}.type", 'missing; add one such as "workload.submitted"')
    tag = _text(written) or written.decode()
    if tag == "batch" and tag not in types:
        raise _FaultError("invalid_batch", f"{path}.type", "a batch cannot hold a batch; list its events instead")
    if tag not in types:
        raise _FaultError("unknown_type", f"{path}.type", f"{show(tag)} is no event type; {suggest(tag, types)}")
    return types[tag]


def _check_struct(json: bytes, kind: inspect.StructType, path: str) -> dict[str, Any]:
    known = {field.encode_name: field for field in kind.fields}
    checked: dict[str, Any] = {}
    for name, value in _object(json, path).items():
        if name == kind.tag_field:
            checked[name] = kind.tag
        elif name not in known:
            raise _FaultError("unknown_field", f"{path}.{_shortened(name)}", f"no such field; {suggest(name, known)}")
        elif value != _NULL:
            checked[name] = _check(value, known[name].type, f"{path}.{name}")
    for name, field in known.items():
        if field.required and name not in checked:
            raise _FaultError("missing_field", f"{path}.{name}", "missing; add it")
    return checked


def _check_quantity(json: bytes, path: str) -> None:
    text = _text(json)
    try:
        decode_written_hook(Quantity, NumberText(json.decode()) if text is None else text)
    except ValueError as error:
        reason = "quantity_too_large" if isinstance(error, OverflowedQuantityError) else "invalid_quantity"
        raise _FaultError(reason, path, f"{_shortened(json.decode())} {error}") from None


def _expected_scalar(json: bytes, kind: inspect.Type) -> str | None:
    """What should stand here, or None if it does."""
    text = _text(json)
    match kind:
        case inspect.BoolType() if json not in (b"true", b"false"):
            return "true or false"
        case inspect.LiteralType() if text not in kind.values:
            return f"one of {', '.join(sorted(show(str(value)) for value in kind.values))}"
        case inspect.IntType(ge=int(least), le=int(most)):
            if not (_WHOLE_NUMBER.fullmatch(json) and least <= int(json) <= most):
                return f"a whole number from {least} to {most}"
        case inspect.StrType(pattern=str(pattern)) if text is None or not re.search(pattern, text):
            return f"a name that matches {NAME_PATTERN}"
        case inspect.StrType() if text is None:
            return "a string, in quotes"
        case inspect.StrType(max_length=int(longest)) if text is not None:
            if not (kind.min_length or 0) <= len(text) <= longest:
                return f"a string of {kind.min_length or 0} to {longest} characters"
    return None
