"""Entries without their payloads. Signatures rest on the very bytes that this gives, so they must never change."""

from collections.abc import Container
from contextlib import suppress
from hashlib import sha256

import msgspec
from msgspec import Raw

from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.events import LedgerRedacted
from fairlog_schemas.ledger import STANDS_FOR, STANDS_FOR_BYTES, Entry, decode_entry, entry_hash, is_stand_in
from fairlog_schemas.records import read_record

_Fields = dict[str, Raw]
_FIELDS, _ITEMS, _TEXT = msgspec.json.Decoder(_Fields), msgspec.json.Decoder(list[Raw]), msgspec.json.Decoder(str)
_ARRIVALS = ("workload.submitted", "workload.adopted")


def without_payloads(line: bytes, workloads: Container[str] | None = None) -> bytes:
    """Those of the workloads that have one of these `namespace/name`s, or of all. `stands_for` goes too."""
    if is_stand_in(line):
        line = line[:-STANDS_FOR_BYTES] + b"}"
    if b"payload" not in line and b"\\u" not in line:  # a key can be spelt with escapes
        return line
    fields = _FIELDS.decode(line)
    decisions = [_decision_without(each, workloads) for each in _ITEMS.decode(fields["decisions"])]
    return encode(fields | {"event": _event_without(fields["event"], workloads), "decisions": decisions})


def stand_in(line: bytes, workloads: Container[str]) -> bytes | None:
    """What replaces the entry. None if it holds no payload of theirs, or would not be rejected alike without it."""
    rest = without_payloads(line, workloads)
    if rest == without_payloads(line, ()) or _invalidity(rest) != _invalidity(line):
        return None
    return b'%b%b%b"}' % (rest[:-1], STANDS_FOR, entry_hash(line).encode())


def next_bare(bare: str, line: bytes) -> str:
    """The chain of the entries without any payload, one entry further. It begins with 64 zeros."""
    return sha256(bare.encode() + without_payloads(line)).hexdigest()


def redaction_in(entry: Entry) -> LedgerRedacted | None:
    json = bytes(entry.event)
    if entry.refusal is not None or (b"redacted" not in json and b"\\u" not in json):
        return None
    return event if isinstance(event := read_record(json).event, LedgerRedacted) else None


def _event_without(json: Raw, workloads: Container[str] | None) -> Raw:
    """A rejected event may have any shape. One that loses nothing keeps its bytes."""
    with suppress(ValueError):
        fields = _FIELDS.decode(json)
        if (kind := _text(fields, "type")) in _ARRIVALS and "payload" in fields:
            key = f"{_text(fields, 'namespace') or 'default'}/{_text(fields, 'name')}"
            return _less_payload(fields) if workloads is None or key in workloads else json
        if kind == "batch" and "events" in fields:
            events = _ITEMS.decode(fields["events"])
            if (kept := [_event_without(each, workloads) for each in events]) != events:
                return Raw(encode({**fields, "events": kept}))
    return json


def _decision_without(json: Raw, workloads: Container[str] | None) -> Raw:
    fields = _FIELDS.decode(json)
    is_chosen = "payload" in fields and (workloads is None or _text(fields, "workload") in workloads)
    return _less_payload(fields) if is_chosen else json


def _less_payload(fields: _Fields) -> Raw:
    return Raw(encode({name: value for name, value in fields.items() if name != "payload"}))


def _text(fields: _Fields, name: str) -> str:
    with suppress(KeyError, ValueError):
        return _TEXT.decode(fields[name])
    return ""


def _invalidity(line: bytes) -> str | None:
    event = read_record(bytes(decode_entry(line).event)).event
    return event.reason if isinstance(event, Rejected) else None
