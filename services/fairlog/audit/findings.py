"""What `verify` finds. These structs are also the JSON that it prints."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from fairlog_schemas.codec import NumberText, encode

Check = Literal[
    "entry", "chain", "rules", "decisions", "invariants", "source", "redis", "head", "archive", "signature", "redaction"
]
_ABSENT = object()
_LONGEST_SHOWN = 300
_ANY = msgspec.json.Decoder(float_hook=NumberText)
DECIDED_JUST_NOW = "files of events hold no recorded decisions, so theirs were made just now and only recounted"


class Difference(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The check that failed, and how. `place` is a line of a file or an offset in Kafka."""

    check: Check
    message: str
    pool: str | None = None
    seq: int | None = None
    place: str | None = None


class DifferenceError(Exception):
    """It ends a verification, and becomes part of the result."""

    def __init__(self, check: Check, message: str, pool: str | None = None, seq: int | None = None) -> None:
        self.difference = Difference(check=check, message=message, pool=pool, seq=seq)

    @classmethod
    def of(cls, difference: Difference) -> "DifferenceError":
        error = cls(difference.check, difference.message)
        error.difference = difference
        return error

    def locate(self, place: str) -> None:
        self.difference = msgspec.structs.replace(self.difference, place=place)


class EngineFailure(Struct, frozen=True):
    """An entry that records a bug of the scheduler."""

    seq: int
    kind: Literal["pass_failed", "internal_error"]


class PoolReport(Struct, kw_only=True):
    """A pool as far as it is sound. `decided_plainly` counts the entries that the plain pass decided again.

    `failures` lists the first of the `failure_count` entries that record a bug. `redis_seq` is the entry at which
    Redis was compared, if it was. `stand_ins` counts the entries that redactions have replaced.
    """

    pool: str
    seq: int
    head: str
    decided_plainly: int = 0
    older_rules: dict[int, int] = {}  # always empty, as every version of the rules is decided again
    failure_count: int = 0
    failures: list[EngineFailure] = []
    redis_seq: int | None = None
    stand_ins: int = 0


class SourceCounts(Struct, kw_only=True):
    """The records of the events topic, and the entries whose events were in an earlier log, or were trimmed."""

    matched: int = 0
    forwarded: int = 0
    dead: int = 0
    undecided: int = 0
    restored: int = 0
    trimmed: int = 0


class ArchiveCounts(Struct, kw_only=True):
    location: str
    segments: int = 0
    entries: int = 0


class FoundSignature(Struct, frozen=True):
    """A signed head that the history still has. `place` is its file."""

    pool: str
    seq: int
    time: str
    place: str


class FoundHead(Struct, frozen=True):
    head: str
    pool: str
    seq: int


class Verification(Struct, frozen=True, kw_only=True):
    """`unchecked` says what was left out. `signatures` counts those that were made by one of the given keys."""

    result: Literal["verified", "differs"]
    difference: Difference | None
    pools: list[PoolReport]
    heads: list[FoundHead]
    sources: SourceCounts | None
    unchecked: list[str]
    archive: ArchiveCounts | None = None
    signed_heads: list[FoundSignature] = []
    signatures: int = 0


def first_difference(found: bytes, expected: bytes) -> tuple[str, str, str] | None:
    """Where two JSON texts first differ in value, and what each has there."""
    return _differ("", _ANY.decode(found), _ANY.decode(expected))


def _differ(path: str, found: Any, expected: Any) -> tuple[str, str, str] | None:
    if found == expected:
        return None
    if isinstance(found, list) and isinstance(expected, list):
        found, expected = dict(enumerate(found)), dict(enumerate(expected))
    if isinstance(found, dict) and isinstance(expected, dict) and found.get("type") == expected.get("type"):
        for key in expected | found:
            inner = f"{path}[{key}]" if isinstance(key, int) else f"{path}.{key}".removeprefix(".")
            if difference := _differ(inner, found.get(key, _ABSENT), expected.get(key, _ABSENT)):
                return difference
    return path, _shown(found), _shown(expected)


def _shown(value: Any) -> str:
    if value is _ABSENT:
        return "nothing"
    text = encode(msgspec.to_builtins(value, enc_hook=str)).decode()
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."
