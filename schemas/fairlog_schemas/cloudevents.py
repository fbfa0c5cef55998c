"""CloudEvents 1.0 around an event. Only the event reaches the ledger."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping

import msgspec
from msgspec import Raw

from fairlog_schemas.codec import encode

MARK = "specversion"
_TYPE_PREFIX = "fairlog."
_KAFKA_PREFIX = "ce_"
_FIELDS = msgspec.json.Decoder(dict[str, Raw])
_NULL = b"null"


class CloudEventError(ValueError):
    """The envelope cannot be opened. The message names the attribute and the cure."""


def data_of(envelope: Mapping[str, Raw]) -> bytes:
    if not _is_given(envelope, "data_base64"):
        return bytes(envelope["data"]) if _is_given(envelope, "data") else b"{}"
    try:
        return b64decode(_text(envelope, "data_base64"), validate=True)
    except ValueError:
        raise CloudEventError("data_base64: it is not Base64; encode the event's JSON, or put it in `data`") from None


def unwrap(envelope: Mapping[str, Raw], data: bytes) -> bytes:
    """The event in a structured CloudEvent: its data, with the `type`, `id`, `pool` and `time` that the data lacks."""
    if _text(envelope, MARK) != "1.0":
        raise CloudEventError(f'{MARK}: only CloudEvents 1.0 is read; write "1.0"')
    outer: dict[str, object] = {
        "type": _text(envelope, "type").removeprefix(_TYPE_PREFIX),
        "id": f"{_text(envelope, 'source')} {_text(envelope, 'id')}",  # unique together, and a source has no spaces
        **{name: envelope[name] for name in ("pool", "time") if _is_given(envelope, name)},
    }
    fields = _fields_of(data)
    if MARK in fields:
        raise CloudEventError("data: it is a CloudEvent itself; wrap the event only once")
    return encode(outer | {name: value for name, value in fields.items() if _is_given(fields, name)})


def structured(attributes: Mapping[str, str], data: bytes) -> bytes:
    """The structured form of a CloudEvent in binary mode."""
    envelope = {name: value for name, value in attributes.items() if name not in ("data", "data_base64")}
    if not data:
        return encode(envelope)
    # Unlike any parser's, this result does not depend on how deep the data is nested.
    return encode({**envelope, "data_base64": b64encode(data).decode()})


def from_kafka(value: bytes | None, headers: Iterable[tuple[str, bytes | None]]) -> bytes | None:
    """A record's value for `read_record`, with the `ce_` headers of binary mode taken into it."""
    attributes = {
        name.removeprefix(_KAFKA_PREFIX): text.decode(errors="backslashreplace")
        for name, text in headers
        if name.startswith(_KAFKA_PREFIX) and text is not None
    }
    return structured(attributes, value or b"") if MARK in attributes else value


def _is_given(fields: Mapping[str, Raw], name: str) -> bool:
    return bytes(fields.get(name, _NULL)) != _NULL


def _text(envelope: Mapping[str, Raw], name: str) -> str:
    try:
        text = msgspec.json.decode(envelope.get(name, _NULL), type=str)
    except ValueError:
        text = ""
    if not text:
        raise CloudEventError(f"{name}: every CloudEvent has one; add it, as a string")
    return text


def _fields_of(data: bytes) -> dict[str, Raw]:
    try:
        return _FIELDS.decode(data.decode())
    except ValueError:
        raise CloudEventError("data: it is no JSON object in UTF-8; put the event's fields there") from None
