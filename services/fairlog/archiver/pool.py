"""One pool's way into the archive: its entries that are not sealed yet, and what is due. Every call here blocks."""

import time
from dataclasses import dataclass

from msgspec.structs import replace

from fairlog.archive.catalog import Catalog, Mark, Place
from fairlog.archive.files import Archive
from fairlog.archive.payloads import next_bare, redaction_in
from fairlog.archive.statements import Signer
from fairlog.archiver import metrics
from fairlog.archiver.sealing import BegunLongerError, attestation, seal, sign_head
from fairlog.errors import FairlogError, UnavailableError
from fairlog.log.archived import require_covered
from fairlog.log.entries import read_link
from fairlog.log.ledger_topic import LedgerLine
from fairlog_schemas.ledger import decode_entry, entry_hash
from fairlog_schemas.times import parse_time

_MOST_SEGMENT_BYTES = 64 * 1024 * 1024
_ENTRIES_PER_OBJECT = 2  # so that checkpoints cost a bounded share, however large the pool is


@dataclass(frozen=True, kw_only=True)
class Policy:
    segment_entries: int
    seal_after_s: int
    sign_every_s: int
    signer: Signer | None = None


class OvertakenError(UnavailableError):
    """Another archiver has got further, so this one begins again from what the archive says."""


class OtherHistoryError(FairlogError):
    def __init__(self, pool: str, how: str) -> None:
        super().__init__(
            f"the archive holds another history of pool {pool} than Kafka: {how}; run `fairlog verify`, and restore "
            "new topics from the archive, or give these topics another FAIRLOG_ARCHIVE"
        )


class PoolArchiver:
    """`held_at` is the partition's cut before the first entry that the archive is not known to hold."""

    def __init__(self, archive: Archive, policy: Policy, log: str, name: str, seq: int) -> None:
        self.catalog: Catalog = archive.catalog(name)
        require_covered(self.catalog, seq)
        self.seq = seq
        self.held_at: Mark | None = None
        self.has_new_head = policy.signer is not None
        self._archive, self._policy, self._log = archive, policy, log
        self._unsealed: list[LedgerLine] = []
        self._size_bytes = self._least_entries = self._signed_seq = 0
        self._seal_due_s = self._signature_due_s = 0.0

    @property
    def is_full(self) -> bool:
        most = max(self._policy.segment_entries, _ENTRIES_PER_OBJECT * self.catalog.end.objects)
        count = len(self._unsealed)
        return count >= self._least_entries and (count >= most or self._size_bytes >= _MOST_SEGMENT_BYTES)

    @property
    def is_overdue(self) -> bool:
        return len(self._unsealed) >= max(1, self._least_entries) and time.time() >= self._seal_due_s

    @property
    def is_signature_due(self) -> bool:
        is_unsigned = self.seq > self._signed_seq and self.seq >= self.catalog.end.last
        return bool(self._policy.signer) and is_unsigned and time.monotonic() >= self._signature_due_s

    def is_new(self, line: LedgerLine) -> bool:
        """Whether the archive lacks it, or has yet to be shown that this log holds the same."""
        return line.seq > self.catalog.end.last or not self.catalog.continues_in(self._log)

    def must_be_tied(self, line: LedgerLine) -> bool:
        return line.seq == self.catalog.end.last and not self.catalog.continues_in(self._log)

    def add(self, line: LedgerLine) -> None:
        """This one does not block."""
        pool, end = self.catalog.pool, self.catalog.end
        if line.seq != self.seq + 1:
            raise OtherHistoryError(pool, f"Kafka has seq {line.seq} after seq {self.seq}")
        self.seq = line.seq
        differs_at_end = line.seq == end.last and entry_hash(line.line) != end.head
        if differs_at_end or (line.seq == end.last + 1 and read_link(line.line).prev != end.head):
            raise OtherHistoryError(pool, f"they differ by seq {end.last}")
        if line.seq > end.last:
            self._keep(line)

    def require_reached(self) -> None:
        """At the ledger's end."""
        if self.seq < self.catalog.end.last and not self.catalog.continues_in(self._log):
            raise OtherHistoryError(self.catalog.pool, f"it has {self.catalog.end.last} entries, and Kafka {self.seq}")

    def tie(self, line: LedgerLine) -> None:
        """After a restore: from here on, readers of this log take the pool from the archive."""
        rest = Place(self._log, line.partition, line.next_offset)
        self._archive.change_marks(self._log, line.partition, lambda marks: marks)
        self._adopt(
            self._archive.change_catalog(
                line.pool, lambda now: replace(now, rest=rest) if now.end.last == line.seq else now
            )
        )

    def seal(self) -> None:
        try:
            catalog = seal(self._archive, self.catalog, self._unsealed, self._log, self._policy.signer)
        except BegunLongerError as begun:
            self._least_entries = begun.entries
            return
        metrics.SEGMENTS.inc()
        self.has_new_head = self._policy.signer is not None
        self._adopt(catalog)

    def sign(self) -> None:
        end, bare = self.catalog.end, self.catalog.end.bare
        for each in self._unsealed:
            bare = next_bare(bare, each.line)
        head = entry_hash(self._unsealed[-1].line) if self._unsealed else end.head
        if self._policy.signer:
            sign_head(self._archive, attestation(self.catalog.pool, self.seq, head, bare), self._policy.signer)
        self._signed_seq, self._signature_due_s = self.seq, time.monotonic() + self._policy.sign_every_s
        self.has_new_head = True

    def note_erased(self, catalog: Catalog) -> None:
        self._adopt(catalog)

    def _keep(self, line: LedgerLine) -> None:
        if not self._unsealed:  # a pool's time may be far ahead
            written_s = min(parse_time(decode_entry(line.line).time) / 1000, time.time())
            self._seal_due_s = written_s + self._policy.seal_after_s
        self._unsealed.append(line)
        self._size_bytes += len(line.line)
        if (b"redacted" in line.line or b"\\u" in line.line) and redaction_in(decode_entry(line.line)):
            self._seal_due_s = 0

    def _adopt(self, catalog: Catalog) -> None:
        if catalog.end.last > max(self.seq, self.catalog.end.last):
            raise OvertakenError(f"another archiver has got further with pool {catalog.pool}")
        rest = [each for each in self._unsealed if each.seq > catalog.end.last]
        if rest and read_link(rest[0].line).prev != catalog.end.head:
            raise OvertakenError(f"the archive of pool {catalog.pool} has moved on with other entries")
        self.catalog, self._unsealed, self._size_bytes, self._least_entries = catalog, [], 0, 0
        for line in rest:
            self._keep(line)
        if not rest and catalog.continues_in(self._log):
            self.held_at = None
