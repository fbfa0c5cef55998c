"""Carrying out a redaction in the archive. It can be repeated, by any number of archivers at once."""

from collections.abc import Callable
from functools import partial
from hashlib import sha256

import structlog
from msgspec.structs import replace

from fairlog.archive import checkpoints
from fairlog.archive.catalog import Catalog, Redaction, Segment
from fairlog.archive.files import Archive, DamagedArchiveError, attestation_in, lines_in, pack_lines, path_of
from fairlog.archive.payloads import redaction_in, stand_in
from fairlog.audit.archived.stories import segments_about
from fairlog.log.archived import ArchivedPool
from fairlog.readmodel.snapshot import unpack_pool
from fairlog_schemas.ledger import decode_entry

logger = structlog.get_logger()


class Erasure:
    """`rewritten` has the hash of each file that is no longer as it was sealed."""

    def __init__(self, archive: Archive, catalog: Catalog, redaction: Redaction) -> None:
        self.rewritten: dict[str, str] = {}
        self.redaction = redaction
        self._archive, self._catalog = archive, catalog
        self._emptied: set[int] = set()  # the segments whose checkpoints were of another release
        self._is_remembered = False  # the last checkpoint knew one of the workloads, so the next one may

    def rewrite_files(self) -> None:
        archive, catalog, redaction = self._archive, self._catalog, self.redaction
        event = redaction_in(decode_entry(archive.line(catalog, redaction.seq)))
        vouched = {each.seq: each.sha256 for each in (event.entries if event else ()) if each.seq < redaction.seq}
        pool = ArchivedPool(archive, catalog, redaction.seq)
        concerned = {each.number for key in redaction.workloads for each in segments_about(pool, ("workload", key))}
        for segment in catalog.segments:
            if segment.number in concerned and any(segment.first <= seq <= segment.last for seq in vouched):
                self._rewrite(segment, "ledger", partial(self._with_stand_ins, segment, vouched))
            if segment.last < redaction.seq and (self._is_remembered or segment.number in concerned):
                self._rewrite(segment, "checkpoints", partial(self._without_payloads, segment))

    def record(self) -> Catalog:
        def erased(now: Catalog) -> Catalog:
            if now.erased_seq >= self.redaction.seq:
                return now
            segments = tuple(replace(one, version="") if one.number in self._emptied else one for one in now.segments)
            rewritten = now.rewritten | self.rewritten
            return replace(now, segments=segments, erased_seq=self.redaction.seq, rewritten=rewritten)

        return self._archive.change_catalog(self._catalog.pool, erased)

    def _rewrite(self, segment: Segment, kind: str, change: Callable[[bytes], bytes]) -> None:
        archive, pool = self._archive, self._catalog.pool
        path, seal_path = path_of(pool, kind, segment.first), path_of(pool, "seals", segment.first)
        while True:
            if (found := archive.store.read(path)) is None:
                raise DamagedArchiveError(path, "it is missing")
            if (data := change(found.data)) == found.data or archive.store.write(path, data, found):
                break
        digest = sha256(data).hexdigest()
        if digest != attestation_in(archive.read(seal_path), seal_path, pool).files.get(path):
            self.rewritten[path] = digest

    def _with_stand_ins(self, segment: Segment, vouched: dict[int, str], data: bytes) -> bytes:
        """A stand-in is worked out here and never taken from the event, so only payloads can go."""
        lines, has_changed = lines_in(data, self._catalog, segment), False
        for place, seq in enumerate(range(segment.first, segment.last + 1)):
            if seq in vouched and (line := stand_in(lines[place], self.redaction.workloads)):
                if sha256(line).hexdigest() == vouched[seq]:
                    lines[place], has_changed = line, True
                else:
                    logger.warning("an entry stays, as its redaction vouches for something else", seq=seq)
        return pack_lines(lines) if has_changed else data

    def _without_payloads(self, segment: Segment, data: bytes) -> bytes:
        if checkpoints.is_of_another_release(data) or data == checkpoints.emptied(segment):
            self._is_remembered = True  # it cannot be read, so all of it must go
            self._emptied.add(segment.number)
            return checkpoints.emptied(segment)
        parts = checkpoints.parts_in(data, self._catalog.pool, segment, checkpoints.PARTS)
        viewed = unpack_pool(checkpoints.packed_pool(parts))
        self._is_remembered = any(viewed.workload(key) for key in self.redaction.workloads)
        erased = checkpoints.after_redactions(parts, [self.redaction])
        return data if erased == parts else checkpoints.pack_checkpoint(segment, erased)
