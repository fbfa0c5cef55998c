"""Adding one segment to a pool's archive.

Its entries are written first, and only if that file is absent, which settles where the segment ends. Every other file
follows from them, and the catalog comes last. So whoever comes after a crash, or at the same time, finishes the very
same segment, and no file is ever left over.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256

from msgspec.structs import replace

from fairlog.archive import checkpoints, tables
from fairlog.archive.catalog import Catalog, Place, Redaction, Segment
from fairlog.archive.files import (
    Archive,
    DamagedArchiveError,
    attestation_in,
    head_path,
    pack_lines,
    path_of,
    unpack_lines,
)
from fairlog.archive.statements import Attestation, Signer, summed
from fairlog.audit.archived.deriving import Derived, Deriver
from fairlog.log.ledger_topic import LedgerLine
from fairlog_schemas.times import format_time

_NEVER_SEALED = "it is not what Kafka's entries give, and was never sealed, so delete each file of that name"


class BegunLongerError(Exception):
    """Another archiver has begun the segment with more entries than this one has read yet."""

    def __init__(self, entries: int) -> None:
        self.entries = entries


def seal(
    archive: Archive, catalog: Catalog, unsealed: Sequence[LedgerLine], log: str, signer: Signer | None
) -> Catalog:
    """The catalog as it is afterwards. Its new segment may be shorter than `unsealed`."""
    pool, first, partition = catalog.pool, catalog.end.last + 1, unsealed[0].partition
    if not catalog.segments or not catalog.continues_in(log):  # so that `verify` may expect both
        archive.change_marks(log, partition, lambda marks: marks)
        archive.change_catalog(pool, lambda now: now)
    try:
        derived, files = _write_files(archive, catalog, unsealed)
    except DamagedArchiveError:
        if (ahead := archive.catalog(pool)).end.last >= first:  # sealed by another, and an erasure may have followed
            return ahead
        raise
    segment = replace(derived.segment, version=checkpoints.version_of(files["checkpoints"]))
    segment = replace(segment, seal=_write_seal(archive, catalog, segment, files, signer))

    def after(seq: int) -> Place:
        return Place(log, partition, unsealed[seq - first].next_offset)

    def with_segment(now: Catalog) -> Catalog:
        if now.end.last != catalog.end.last:
            return now
        redactions = [Redaction(seq, event.workloads, after(seq)) for seq, event in derived.redactions.items()]
        segments = (*now.segments, segment)
        return replace(now, segments=segments, rest=after(segment.last), redactions=(*now.redactions, *redactions))

    return archive.change_catalog(pool, with_segment)


def attestation(pool: str, seq: int, head: str, bare: str) -> Attestation:
    return Attestation(pool=pool, seq=seq, head=head, bare=bare, time=format_time(time.time_ns() // 1_000_000))


def sign_head(archive: Archive, head: Attestation, signer: Signer) -> None:
    """Unless it or a later one has been."""
    path = head_path(head.pool)
    while not ((found := archive.store.read(path)) and attestation_in(found.data, path, head.pool).seq >= head.seq):
        if archive.store.write(path, signer.signed(head), found):
            return


def _write_files(
    archive: Archive, catalog: Catalog, unsealed: Sequence[LedgerLine]
) -> tuple[Derived, dict[str, bytes]]:
    """A file that is there already will be signed, so it must hold what this archiver would have written."""
    pool, first, ours = catalog.pool, catalog.end.last + 1, [each.line for each in unsealed]
    files = {"ledger": archive.keep(path := path_of(pool, "ledger", first), pack_lines(ours))}
    lines = unpack_lines(files["ledger"], path)
    if lines[: len(ours)] != ours[: len(lines)]:
        raise DamagedArchiveError(path, _NEVER_SEALED)
    if len(lines) > len(ours):
        raise BegunLongerError(len(lines))
    derived = Deriver(archive, catalog, catalog.end).derive(lines)
    made = {kind: tables.pack_table(table, kind) for kind, table in derived.tables.items()}
    made["checkpoints"] = checkpoints.pack_checkpoint(derived.segment, derived.checkpoint)
    for kind, data in made.items():
        files[kind] = archive.keep(path := path_of(pool, kind, first), data)
        if files[kind] != data and not _holds_the_same(files[kind], kind, pool, derived):
            raise DamagedArchiveError(path, _NEVER_SEALED)
    return derived, files


def _holds_the_same(data: bytes, kind: str, pool: str, derived: Derived) -> bool:
    """Another release may pack it in other bytes. Its checkpoint cannot be compared, but is not used either."""
    with suppress(DamagedArchiveError):
        if kind != "checkpoints":
            return bool(derived.tables[kind].equals(tables.table_in(data, pool, derived.segment, kind)))
        if checkpoints.is_of_another_release(data):
            return True
        return checkpoints.parts_in(data, pool, derived.segment, checkpoints.PARTS) == derived.checkpoint
    return False


def _write_seal(
    archive: Archive, catalog: Catalog, segment: Segment, files: dict[str, bytes], signer: Signer | None
) -> str:
    pool = catalog.pool
    head = attestation(pool, segment.last, segment.head, segment.bare)
    if signer:
        sign_head(archive, head, signer)
    digests = {path_of(pool, kind, segment.first): sha256(data).hexdigest() for kind, data in files.items()}
    sealed = replace(head, files=digests, previous=catalog.end.seal or None)
    data = archive.keep(path_of(pool, "seals", segment.first), signer.signed(sealed) if signer else summed(sealed))
    return sha256(data).hexdigest()
