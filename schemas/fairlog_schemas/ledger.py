"""Ledger entries and their hash chain."""

from hashlib import sha256
from typing import get_args

import msgspec
from msgspec import Raw, Struct

from fairlog_schemas.codec import decoder, encode
from fairlog_schemas.decisions import AnyDecision, Duplicate, Rejected

FORMAT = 1
NO_PREVIOUS = "0" * 64
STANDS_FOR = b',"stands_for":"'
STANDS_FOR_BYTES = len(STANDS_FOR + b'"}') + 64  # from there to the line's end


class Source(Struct, frozen=True):
    """Where the event is in Kafka. `log` identifies one creation of the topics."""

    log: str
    partition: int
    offset: int


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One event and what it caused: apply the event, then each decision in order.

    `event` is the JSON that was sent, less its white space. `prev` is the SHA-256 of the pool's previous entry as
    printed, or 64 zeros. `late` marks an event that waited out a scheduler's absence. An entry whose
    payloads were erased ends with `stands_for`, the hash that it had, and a later `ledger.redacted` vouches for it.
    Its `erased` has, for each workload, a hash of the payloads that it lost.
    """

    pool: str
    seq: int
    time: str
    event: Raw
    decisions: tuple[AnyDecision, ...]
    format: int
    rules: int
    prev: str
    source: Source | None = None
    late: bool = False
    erased: dict[str, str] | None = None
    stands_for: str | None = None

    @property
    def refusal(self) -> Rejected | Duplicate | None:
        """The decision that says the event changed nothing, if there is one."""
        return refusal_among(self.decisions)


def refusal_among(decisions: tuple[AnyDecision, ...]) -> Rejected | Duplicate | None:
    first = decisions[0] if decisions else None
    return first if type(first) is Rejected or type(first) is Duplicate else None


class _Typed(Struct):
    type: str


_ENTRY = decoder(Entry)
_KNOWN_DECISIONS = {kind.__struct_config__.tag for kind in get_args(AnyDecision)}


def decode_entry(line: bytes) -> Entry:
    """Read an entry, less any decision of a later version. Raise `msgspec.DecodeError` if the line is none."""
    try:
        return _ENTRY.decode(line)
    except msgspec.ValidationError:
        fields = msgspec.json.decode(line, type=dict[str, Raw])
        decisions = msgspec.json.decode(fields.get("decisions", b"null"), type=list[Raw])
        known = [raw for raw in decisions if msgspec.json.decode(raw, type=_Typed).type in _KNOWN_DECISIONS]
        return _ENTRY.decode(encode({**fields, "decisions": known}))


def is_stand_in(line: bytes) -> bool:
    return line.startswith(STANDS_FOR, -STANDS_FOR_BYTES)


def entry_hash(line: bytes) -> str:
    """What the next entry's `prev` must be. `line` has no newline."""
    return line[-66:-2].decode(errors="replace") if is_stand_in(line) else sha256(line).hexdigest()
