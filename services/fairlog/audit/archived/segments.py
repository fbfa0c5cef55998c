"""Verifying segments, each from the checkpoint before it. They can be shared among processes."""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import NamedTuple

from msgspec.structs import replace

from fairlog.archive import checkpoints, tables
from fairlog.archive.catalog import Catalog, Segment
from fairlog.archive.files import (
    KINDS,
    DamagedArchiveError,
    attestation_in,
    catalog_path,
    lines_in,
    open_archive,
    path_of,
)
from fairlog.audit.archived.deriving import Derived, Deriver
from fairlog.audit.auditor import PoolAuditor, read_entry
from fairlog.audit.findings import Difference, DifferenceError, PoolReport
from fairlog.engine.pool import Pool, SnapshotError
from fairlog.settings import ArchiveSettings

_ERASABLE = ("ledger", "checkpoints")


class Outcome(NamedTuple):
    """`keys` has, for each segment, the key that signed its seal."""

    difference: Difference | None
    report: PoolReport
    admitted_with_more: dict[str, int]
    keys: list[str | None]


def runs_of(catalog: Catalog, segments: Sequence[Segment]) -> Iterator[list[Segment]]:
    """A segment goes with the one before it only if it cannot start from that one's checkpoint."""
    run: list[Segment] = []
    for segment in segments:
        if run and catalog.before(segment).version == checkpoints.VERSION:
            yield run
            run = []
        run.append(segment)
    if run:
        yield run


def check_run(settings: ArchiveSettings, catalog: Catalog, run: list[Segment], plain: bool) -> Outcome:
    check = _RunCheck(settings, catalog, plain)
    try:
        check.run(run)
    except DifferenceError as error:
        return check.outcome(error.difference)
    except DamagedArchiveError as error:
        return check.outcome(difference_of(error, catalog.pool).difference)
    return check.outcome(None)


def difference_of(error: DamagedArchiveError, pool: str | None) -> DifferenceError:
    difference = DifferenceError("archive", error.problem, pool)
    difference.locate(error.path)
    return difference


class _RunCheck:
    def __init__(self, settings: ArchiveSettings, catalog: Catalog, plain: bool) -> None:
        self._archive, self._catalog, self._pool = open_archive(settings), catalog, catalog.pool
        self._auditor = PoolAuditor(catalog.pool, plain=plain)
        self._keys: list[str | None] = []

    def outcome(self, difference: Difference | None) -> Outcome:
        return Outcome(difference, self._auditor.report, self._auditor.vouchers.admitted_with_more, self._keys)

    def run(self, segments: list[Segment]) -> None:
        before = self._catalog.before(segments[0])
        try:
            deriver = Deriver(self._archive, self._catalog, before)
        except (SnapshotError, ValueError, LookupError) as error:
            raise DamagedArchiveError(path_of(self._pool, "checkpoints", before.first), error) from None
        if before.number:
            self._auditor.pool = Pool.restore(deriver.replica.pool.snapshot())
        for segment in segments:
            files = self._sealed_files(segment)
            lines = lines_in(files["ledger"], self._catalog, segment)
            for number, line in enumerate(lines, 1):
                try:
                    self._auditor.decide_again(read_entry(line), line)
                except DifferenceError as error:
                    error.locate(f"{path_of(self._pool, 'ledger', segment.first)}, line {number}")
                    raise
            self._compare(segment, deriver.derive(lines), files["checkpoints"])

    def _sealed_files(self, segment: Segment) -> dict[str, bytes]:
        paths = {kind: path_of(self._pool, kind, segment.first) for kind in KINDS}
        files = {kind: self._archive.read(path) for kind, path in paths.items()}
        digests = {kind: sha256(data).hexdigest() for kind, data in files.items()}
        seal = attestation_in(files["seals"], paths["seals"], self._pool)
        said = (digests.pop("seals"), seal.seq, seal.head, seal.bare, seal.previous or "")
        if said != (segment.seal, segment.last, segment.head, segment.bare, self._catalog.before(segment).seal):
            raise DamagedArchiveError(paths["seals"], "it is not the seal that the catalog and the seal before it name")
        for kind, digest in digests.items():
            if digest != self._due_digest(segment, kind, paths[kind], seal.files) and not self._may_be_erased(kind):
                raise DamagedArchiveError(paths[kind], "it is not the file that was sealed")
        self._keys.append(seal.key)
        return files

    def _due_digest(self, segment: Segment, kind: str, path: str, sealed: dict[str, str]) -> str | None:
        is_erasable = kind in _ERASABLE and self._catalog.erased_seq >= segment.first
        return self._catalog.rewritten.get(path, sealed.get(path)) if is_erasable else sealed.get(path)

    def _may_be_erased(self, kind: str) -> bool:
        """Just now, so that the catalog cannot have its new hash yet. What it holds is checked all the same."""
        now = self._archive.catalog(self._pool)
        return kind in _ERASABLE and (bool(now.pending) or now.erased_seq != self._catalog.erased_seq)

    def _compare(self, segment: Segment, derived: Derived, checkpoint: bytes) -> None:
        redactions = {
            one.seq: one.workloads for one in self._catalog.redactions if segment.first <= one.seq <= segment.last
        }
        if replace(derived.segment, seal=segment.seal, version=segment.version) != segment or redactions != {
            seq: event.workloads for seq, event in derived.redactions.items()
        }:
            raise DamagedArchiveError(catalog_path(self._pool), f"it misstates segment {segment.number}")
        differing = [
            kind
            for kind, table in derived.tables.items()
            if not table.equals(tables.read_table(self._archive, self._pool, segment, kind))
        ]
        if not self._is_alike(segment, derived.checkpoint, checkpoint):
            differing.append("checkpoints")
        for kind in differing:
            raise DamagedArchiveError(path_of(self._pool, kind, segment.first), "it is not what the entries give")

    def _is_alike(self, segment: Segment, derived: checkpoints.Parts, data: bytes) -> bool:
        """But for payloads that are being erased, which either may have lost first."""
        if segment.version != checkpoints.VERSION:
            is_of_its_version = bool(segment.version) and checkpoints.version_of(data) == segment.version
            return is_of_its_version or data == checkpoints.emptied(segment)
        if (stored := checkpoints.parts_in(data, self._pool, segment, derived)) == derived:
            return True
        later = [each for each in self._archive.catalog(self._pool).redactions if each.seq > segment.last]
        done = [each for each in later if each.seq <= self._catalog.erased_seq]
        try:
            if checkpoints.after_redactions(stored, done) != stored:
                return False
            return checkpoints.after_redactions(stored, later) == checkpoints.after_redactions(derived, later)
        except (SnapshotError, ValueError, LookupError):
            return False
