"""Ledger entries as Kafka records: splitting the large ones, joining them, and checking the chain."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from fairlog.errors import FairlogError
from fairlog.log.batches import Stored
from fairlog.log.writer import PART_BYTES, Message
from fairlog_schemas.ledger import NO_PREVIOUS, Source, entry_hash

PART_HEADER = "fairlog-part"


class DamagedLedgerError(FairlogError):
    """An entry is missing, changed, out of order or no entry at all."""


class Link(msgspec.Struct, frozen=True, gc=False):
    """The fields that place an entry. They are much quicker to read than all of it."""

    pool: str
    seq: int
    prev: str
    source: Source | None = None


class Head(NamedTuple):
    """A pool's last entry. Without its `hash`, the next one's `prev` is taken on trust."""

    seq: int
    hash: str = ""


_LINK = msgspec.json.Decoder(Link)
_NOTHING = Head(0, NO_PREVIOUS)


def entry_messages(pool: str, line: bytes) -> list[Message]:
    """One record or, for a large entry, several. They must be written in one transaction."""
    key = pool.encode()
    if len(line) <= PART_BYTES:
        return [(key, line, ())]
    starts = range(0, len(line), PART_BYTES)
    return [
        (key, line[start : start + PART_BYTES], [(PART_HEADER, b"%d/%d" % (number, len(starts)))])
        for number, start in enumerate(starts, 1)
    ]


class Joiner:
    """Turns one partition's records into lines. With `anywhere`, they may begin in the middle of an entry.

    A `lenient` one raises nothing: a record that is out of place becomes a line, which the chain will refuse.
    """

    def __init__(self, *, anywhere: bool = False, lenient: bool = False) -> None:
        self._is_lenient = lenient
        self._parts: list[bytes] = []
        self._count = b""
        self._skipping = anywhere

    @property
    def is_between_entries(self) -> bool:
        return not self._parts

    def join(self, records: Iterable[Stored]) -> list[tuple[bytes, int]]:
        """The lines that these records complete, each with the offset after it."""
        lines = []
        for record in records:
            part = dict(record.headers).get(PART_HEADER) if record.headers else None
            if part is None and not self._parts:
                lines.append((record.value or b"", record.offset + 1))
                continue
            number, _, count = (part or b"").partition(b"/")
            if number == b"1" and self._is_lenient:
                self._parts = []
            if number != b"%d" % (len(self._parts) + 1) or (self._parts and count != self._count):
                if self._is_lenient:
                    lines.append((record.value or b"", record.offset + 1))
                elif self._parts or not self._skipping:
                    raise DamagedLedgerError(
                        f"a part of an entry is missing before offset {record.offset} of the ledger"
                    )
                continue
            self._parts.append(record.value or b"")
            self._count = count
            if number == count:
                lines.append((b"".join(self._parts), record.offset + 1))
                self._parts = []
        return lines


def read_link(line: bytes) -> Link:
    try:
        return _LINK.decode(line)
    except (ValueError, RecursionError) as error:
        raise DamagedLedgerError(f"it is no ledger entry ({error})") from None


class Chain:
    """Checks that each entry follows its pool's last one. `heads` holds where each pool stands."""

    def __init__(self, heads: Mapping[str, tuple[int, str]] | None = None) -> None:
        self.heads = {pool: Head(*head) for pool, head in (heads or {}).items()}
        self._repeated: dict[str, Head] = {}

    def seq_of(self, pool: str) -> int:
        return self.heads.get(pool, _NOTHING).seq

    def expect_repeats(self) -> None:
        """What follows comes from another source, which may begin before the present heads."""
        self._repeated = dict(self.heads)

    def add(self, link: Link, line: bytes, *, may_join: bool = False) -> bool:
        """False for an expected repeat. With `may_join`, the first entry that is seen of a pool is taken on trust."""
        if 0 < link.seq <= (known := self._repeated.get(link.pool, _NOTHING)).seq:
            if link.seq == known.seq and known.hash not in ("", entry_hash(line)):
                raise DamagedLedgerError(f"entry {link.seq} of pool {link.pool!r} is not the one that was read before")
            return False
        head = self.heads.get(link.pool) or (Head(link.seq - 1, link.prev) if may_join else _NOTHING)
        if link.seq != head.seq + 1:
            raise DamagedLedgerError(f"pool {link.pool!r} has entry {link.seq} where entry {head.seq + 1} should be")
        if head.hash and link.prev != head.hash:
            raise DamagedLedgerError(f"entry {link.seq} of pool {link.pool!r} does not follow from the one before it")
        self.heads[link.pool] = Head(link.seq, entry_hash(line))
        return True
