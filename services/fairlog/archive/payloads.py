"""Entries without their payloads. Signatures rest on the very bytes that this gives, so they must never change."""

from collections import defaultdict
from collections.abc import Container
from contextlib import suppress
from hashlib import sha256

import msgspec
from msgspec import Raw

from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.events import LedgerRedacted
from fairlog_schemas.ledger import STANDS_FOR, Entry, decode_entry, entry_hash, is_stand_in
from fairlog_schemas.records import read_record

_Fields = dict[str, Raw]
_FIELDS, _ITEMS, _TEXT = msgspec.json.Decoder(_Fields), msgspec.json.Decoder(list[Raw]), msgspec.json.Decoder(str)
_HASHES = msgspec.json.Decoder(dict[str, str])
_ARRIVALS = ("workload.submitted", "workload.adopted")


def without_payloads(line: bytes, workloads: Container[str] | None = None) -> bytes:
    """Those of the workloads that have one of these `namespace/name`s, or of all. `erased` and `stands_for` go too."""
    return _parted(line, workloads)[0]


def stand_in(line: bytes, workloads: Container[str]) -> bytes | None:
    """What replaces the entry. None if it holds no payload of theirs, or would not be rejected alike without it."""
    rest, erased = _parted(line, workloads)
    if rest == without_payloads(line, ()) or _invalidity(rest) != _invalidity(line):
        return None
    return b'%b,"erased":%b%b%b"}' % (rest[:-1], encode(erased), STANDS_FOR, entry_hash(line).encode())


def next_bare(bare: str, line: bytes) -> str:
    """The chain of the entries with hashes in place of all payloads, one entry further. It begins with 64 zeros."""
    rest, erased = _parted(line, None)
    return sha256(bare.encode() + rest + (encode(erased) if erased else b"")).hexdigest()


def redaction_in(entry: Entry) -> LedgerRedacted | None:
    json = bytes(entry.event)
    if entry.refusal is not None or (b"redacted" not in json and b"\\u" not in json):
        return None
    return event if isinstance(event := read_record(json).event, LedgerRedacted) else None


def _parted(line: bytes, workloads: Container[str] | None) -> tuple[bytes, dict[str, str]]:
    """What remains of the entry, and for each workload the hash of the payloads that it has lost, now or before."""
    if b"payload" not in line and b"\\u" not in line and not is_stand_in(line):  # a key can be spelt with escapes
        return line, {}
    fields, eraser, erased = _FIELDS.decode(line), _Eraser(workloads), {}
    if is_stand_in(line):
        fields.pop("stands_for", None)
        erased = _HASHES.decode(fields.pop("erased", b"{}"))
    event = eraser.event(fields["event"], "event")
    decisions = [eraser.decision(each, str(number)) for number, each in enumerate(_ITEMS.decode(fields["decisions"]))]
    for key, taken in eraser.taken.items():  # with `prev`, so that equal payloads cannot be told by their hashes
        erased[key] = sha256(encode([fields.get("prev"), taken])).hexdigest()
    return encode(fields | {"event": event, "decisions": decisions}), dict(sorted(erased.items()))


class _Eraser:
    """`taken` has the payloads that it took from each workload, by their places in the entry."""

    def __init__(self, workloads: Container[str] | None) -> None:
        self.taken: defaultdict[str, dict[str, Raw]] = defaultdict(dict)
        self._workloads = workloads

    def event(self, json: Raw, place: str) -> Raw:
        """A rejected event may have any shape. One that loses nothing keeps its bytes."""
        with suppress(ValueError):
            fields = _FIELDS.decode(json)
            if (kind := _text(fields, "type")) in _ARRIVALS:
                key = f"{_text(fields, 'namespace') or 'default'}/{_text(fields, 'name')}"
                return self._less_payload(json, fields, key, place)
            if kind == "batch" and "events" in fields:
                events = _ITEMS.decode(fields["events"])
                if (kept := [self.event(each, f"{place}.{number}") for number, each in enumerate(events)]) != events:
                    return Raw(encode({**fields, "events": kept}))
        return json

    def decision(self, json: Raw, place: str) -> Raw:
        fields = _FIELDS.decode(json)
        return self._less_payload(json, fields, _text(fields, "workload"), place)

    def _less_payload(self, json: Raw, fields: _Fields, key: str, place: str) -> Raw:
        if "payload" not in fields or (self._workloads is not None and key not in self._workloads):
            return json
        self.taken[key][place] = fields.pop("payload")
        return Raw(encode(fields))


def _text(fields: _Fields, name: str) -> str:
    with suppress(KeyError, ValueError):
        return _TEXT.decode(fields[name])
    return ""


def _invalidity(line: bytes) -> str | None:
    event = read_record(bytes(decode_entry(line).event)).event
    return event.reason if isinstance(event, Rejected) else None
