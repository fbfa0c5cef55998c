"""What lets an entry be replaced, and what has been signed: the checks that reach across a pool's whole ledger."""

from hashlib import sha256
from typing import NamedTuple

from fairlog.archive.payloads import next_bare, redaction_in
from fairlog.archive.statements import Attestation
from fairlog.audit.findings import DifferenceError
from fairlog_schemas.ledger import NO_PREVIOUS, Entry, entry_hash


class Vouchers:
    """Each stand-in needs a later redaction that has its hash, and one that names each workload that it has erased.

    Call `finish` after the pool's last entry.
    """

    def __init__(self, pool: str) -> None:
        self.stand_ins = 0
        self.admitted_with_more: dict[str, int] = {}  # by workload: an entry has a payload that its submission lacks
        self.unerased: dict[int, int] = {}  # by a redaction's seq: an entry that it names, and that has lost nothing
        self._pool = pool
        self._erased: dict[int, set[str]] = {}
        self._unvouched: dict[int, str] = {}
        self._unnamed: dict[int, set[str]] = {}
        self._redacted_at: dict[str, int] = {}

    @property
    def is_settled(self) -> bool:
        return not self._unvouched and not self._unexplained()

    def note(self, entry: Entry, line: bytes) -> None:
        if entry.stands_for is not None:
            self.stand_ins += 1
            self._unvouched[entry.seq] = sha256(line).hexdigest()
            self._erased[entry.seq], self._unnamed[entry.seq] = set(entry.erased or ()), set(entry.erased or ())
        if redaction := redaction_in(entry):
            self._redacted_at |= dict.fromkeys(redaction.workloads, entry.seq)
            for each in redaction.entries:
                if self._erased.get(each.seq, set()).isdisjoint(redaction.workloads):
                    self.unerased.setdefault(entry.seq, each.seq)
            for each in (each for each in redaction.entries if each.seq in self._unvouched):
                self._unnamed[each.seq].difference_update(redaction.workloads)
                if self._unvouched[each.seq] == each.sha256 and not self._unnamed[each.seq]:
                    del self._unvouched[each.seq], self._unnamed[each.seq]

    def finish(self) -> None:
        for seq in self._unvouched:
            message = "it stands in for another entry, and no later ledger.redacted vouches for it"
            if unnamed := self._unnamed[seq]:
                message += f" and names {min(unnamed)}, whose payload it lacks"
            raise DifferenceError("redaction", message, self._pool, seq)
        for key, seq in self._unexplained():
            message = f"it admits {key} with a payload, but it was submitted with none, and no redaction explains that"
            raise DifferenceError("decisions", message, self._pool, seq)

    def _unexplained(self) -> list[tuple[str, int]]:
        """While an erasure is under way, a submission may have lost its payload before an admission has."""
        return [(key, seq) for key, seq in self.admitted_with_more.items() if self._redacted_at.get(key, 0) < seq]


class Expected(NamedTuple):
    """`place` is its file."""

    attestation: Attestation
    place: str


class Attested:
    """Holds a pool's entries against the heads that were signed."""

    def __init__(self) -> None:
        self.bare = NO_PREVIOUS  # kept up only while a head is expected
        self.expected: dict[int, list[Expected]] = {}
        self.found: list[Expected] = []

    def note(self, entry: Entry, line: bytes) -> None:
        if not self.expected:
            return
        self.bare = next_bare(self.bare, line)
        for each in self.expected.pop(entry.seq, ()):
            if each.attestation.head != entry_hash(line):
                message = f"it is not the entry that {each.place} names: that history was rewritten, or is another's"
            elif each.attestation.bare != self.bare:
                message = f"more than payloads' erasure has changed the entries up to it, since {each.place} was signed"
            else:
                self.found.append(each)
                continue
            raise DifferenceError("signature", message, entry.pool, entry.seq)
