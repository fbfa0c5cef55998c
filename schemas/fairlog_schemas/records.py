"""From the bytes of a record to its pool and its event, or to the reason why it has none."""

import re
from functools import lru_cache
from hashlib import sha256
from typing import Any

import msgspec
from msgspec import Raw, Struct

from fairlog_schemas import cloudevents
from fairlog_schemas.codec import NumberText, decode_written_hook, encode
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.diagnosis import diagnose, show
from fairlog_schemas.events import DEFAULT_POOL, AnyEvent
from fairlog_schemas.parts import NAME_PATTERN

MAX_RECORD_BYTES = 1_000_000
MAX_DEPTH = 32

# The cache refuses a list or an object with a TypeError, which msgspec takes for a bad value, as it is.
_EVENT: msgspec.json.Decoder[AnyEvent] = msgspec.json.Decoder(
    AnyEvent, dec_hook=lru_cache(maxsize=4096, typed=True)(decode_written_hook), float_hook=NumberText
)
_SPACE, _NEWLINE, _TAB, _RETURN = b" \n\t\r"
_ANY = msgspec.json.Decoder(float_hook=NumberText)
_FIELDS = msgspec.json.Decoder(dict[str, Raw])
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)
_POOL = re.compile(NAME_PATTERN)
_PAST_A_LIMIT = {
    "record_too_large": f"the event is larger than {MAX_RECORD_BYTES:,} bytes; split the batch or shorten the payload",
    "too_deep": f"the event's JSON is nested more than {MAX_DEPTH} deep; flatten it",
}


class UnreadableRecordError(ValueError):
    """The bytes are no JSON object, or name no usable pool. They belong to no ledger."""


class Record(Struct, frozen=True):
    """An event on its way into a pool's ledger. `event` is a rejection where `json` is no valid event."""

    pool: str
    json: bytes
    event: AnyEvent | Rejected


def read_record(value: bytes) -> Record:
    """Read a Kafka record's value, a line of a file or an entry's `event`. The result depends on nothing else."""
    if value.count(b"{") + value.count(b"[") > MAX_DEPTH and (flat := _flattened_if_too_deep(value)) is not None:
        return _past_a_limit("too_deep", value, _fields(flat))
    if len(value) > MAX_RECORD_BYTES:
        return _past_a_limit("record_too_large", value, _fields(value))
    try:
        # First, or a payload would carry its line breaks into the ledger.
        has_space = _SPACE in value or _NEWLINE in value or _TAB in value or _RETURN in value
        json = msgspec.json.format(value, indent=-1) if has_space else value
        event = _EVENT.decode(json)
        if not value.isascii():
            value.decode()  # nothing else looks inside a payload
    except ValueError:
        return _read_slowly(value)
    return Record(event.pool or DEFAULT_POOL, json, event)


def read_recorded_event(json: Raw) -> AnyEvent:
    """The event of an entry that accepted it, and so found it within the limits. Raise ValueError if it is none."""
    try:
        str(json, "utf-8")  # nothing else looks inside a payload
        return _EVENT.decode(json)
    except ValueError:
        event = read_record(bytes(json)).event
    if isinstance(event, Rejected):
        raise ValueError(event.message)
    return event


def _fields(value: bytes) -> dict[str, Raw]:
    try:
        value.decode()
        return _FIELDS.decode(value)
    except UnicodeDecodeError:
        raise UnreadableRecordError("it is not UTF-8; send each event as a JSON object in UTF-8") from None
    except msgspec.ValidationError:
        raise UnreadableRecordError("it is not a JSON object; send each event as one {...}") from None
    except msgspec.DecodeError as error:
        raise UnreadableRecordError(f"it is not a JSON object ({error}); send each event as one {{...}}") from None


def _pool(fields: dict[str, Raw]) -> str:
    written = bytes(fields.get("pool", b"null"))
    if written == b"null":
        return DEFAULT_POOL
    pool = _ANY.decode(written) if written.startswith(b'"') else None
    if pool is None or not _POOL.fullmatch(pool):
        shown = show(written.decode() if pool is None else pool)
        raise UnreadableRecordError(f"pool: {shown} is no usable name; write a string that matches {NAME_PATTERN}")
    return str(pool)


def _read_slowly(value: bytes) -> Record:
    fields = _fields(value)
    pool, json = _pool(fields), msgspec.json.format(value, indent=-1)
    for reason, message in _PAST_A_LIMIT.items():
        if bytes(fields.get("omitted", b"")) == encode(reason):
            return Record(pool, json, Rejected(reason=reason, message=message))
    if cloudevents.MARK in fields:
        return _read_cloudevent(pool, json, fields)
    cleaned = diagnose(json)
    return Record(pool, json, cleaned if isinstance(cleaned, Rejected) else _EVENT.decode(encode(cleaned)))


def _read_cloudevent(pool: str, json: bytes, envelope: dict[str, Raw]) -> Record:
    try:
        data = cloudevents.data_of(envelope)
        if _flattened_if_too_deep(data) is not None:  # Base64 has hidden it so far
            return _past_a_limit("too_deep", json, envelope)
        return read_record(cloudevents.unwrap(envelope, data))
    except cloudevents.CloudEventError as error:
        return Record(pool, json, Rejected(reason="invalid_cloudevent", message=str(error)))


def _past_a_limit(reason: str, value: bytes, fields: dict[str, Raw]) -> Record:
    """Such an event would break the ledger's readers, so its entry holds a stand-in that identifies it."""
    kept: dict[str, Any] = {
        name: fields[name]
        for name in ("type", "pool", "id", "actor")
        if name in fields and len(fields[name]) <= 8192 and bytes(fields[name]).startswith(b'"')
    }
    stand_in = encode({**kept, "omitted": reason, "bytes": len(value), "sha256": sha256(value).hexdigest()})
    return Record(_pool(fields), stand_in, Rejected(reason=reason, message=_PAST_A_LIMIT[reason]))


def _flattened_if_too_deep(value: bytes) -> bytes | None:
    """The top level alone. No parser is asked, because the depth at which one gives up depends on its stack."""
    depth = deepest = kept_from = 0
    top_level = []
    for token in _STRING_OR_BRACKET.finditer(value):
        first = value[token.start()]
        if first in b"[{":
            depth += 1
            deepest = max(deepest, depth)
            if depth == 2:
                top_level.append(value[kept_from : token.start()] + b"[]")
                kept_from = len(value)
        elif first in b"]}":
            depth -= 1
            if depth == 1:
                kept_from = token.end()
            elif depth < 0:
                break
    return b"".join([*top_level, value[kept_from:]]) if deepest > MAX_DEPTH else None
