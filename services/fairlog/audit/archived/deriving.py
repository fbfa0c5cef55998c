"""All that follows from a segment's entries and the checkpoint before it. Sealing writes it, and `verify` compares."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from fairlog.archive import checkpoints, tables
from fairlog.archive.catalog import Catalog, Segment
from fairlog.archive.checkpoints import Parts
from fairlog.archive.files import Archive
from fairlog.archive.payloads import next_bare
from fairlog.audit.archived.index import Indexer
from fairlog.audit.charges import Bookkeeper, Charge
from fairlog.audit.replica import ViewedReplica
from fairlog.audit.subjects import CONFIG, Subjects
from fairlog.audit.told import Told, tell
from fairlog.configuration.changes import FieldChange, changed_fields
from fairlog.readmodel.snapshot import pack_pool
from fairlog_schemas.codec import encode
from fairlog_schemas.events import LedgerRedacted
from fairlog_schemas.times import parse_time

_ENTRIES_PER_TURN = 200


class Derived(NamedTuple):
    """`segment` lacks only its seal. `tables` are Arrow's, by kind, and `redactions` are by seq."""

    segment: Segment
    checkpoint: Parts
    tables: dict[str, Any]
    redactions: dict[int, LedgerRedacted]


class Deriver:
    """It stands at the end of one segment, and derives each next one."""

    def __init__(self, archive: Archive, catalog: Catalog, after: Segment) -> None:
        self._archive, self._catalog, self._end = archive, catalog, checkpoints.last_readable(catalog, after)
        self.replica, self._subjects, self._books = ViewedReplica(catalog.pool), Subjects(), Bookkeeper()
        if self._end.number:
            parts = checkpoints.read_parts(archive, catalog, self._end, *checkpoints.PARTS)
            self.replica.load(catalog.pool, checkpoints.packed_pool(parts))
            self._subjects, self._books = Subjects.restore(parts["subjects"]), Bookkeeper.restore(parts["books"])
        for segment in catalog.segments[self._end.number : after.number]:
            self.derive(archive.lines(catalog, segment))

    def derive(self, lines: list[bytes]) -> Derived:
        before, pool, indexer = self._end, self.replica.pool, Indexer(self._end.number + 1)
        rows: dict[str, list[Any]] = {"attempts": [], "waits": [], "changes": []}
        redactions, billed_from_ms, bare, first_ms = {}, None, before.bare, None
        for told in self._told(lines):
            time_ms = parse_time(told.entry.time)
            first_ms = time_ms if first_ms is None else first_ms
            indexer.note(told, time_ms)
            rows["changes"] += _changes(told, time_ms)
            for row in self._books.note(told.entry, told.accepted, time_ms):
                if isinstance(row, Charge):
                    billed_from_ms = row.began if billed_from_ms is None else min(billed_from_ms, row.began)
                    rows["attempts"].append((*row[:8], _json(row.cohorts), _json(row.tags), *row[10:]))
                else:
                    rows["waits"].append(row)
            if told.accepted and type(event := told.accepted[0]) is LedgerRedacted:
                redactions[told.entry.seq] = event
        for line in lines:
            bare = next_bare(bare, line)
        segment = self._end = Segment(
            number=before.number + 1,
            first=before.last + 1,
            last=pool.seq,
            head=pool.head,
            bare=bare,
            first_ms=first_ms or 0,
            last_ms=pool.time_ms,
            billed_from_ms=billed_from_ms,
            version=checkpoints.VERSION,
            objects=len(pool.state.workloads) + len(pool.state.catalog.nodes),
        )
        rows["index"] = list(indexer.rows())
        made = {kind: tables.table_of(self._archive, self._catalog, segment, kind, rows[kind]) for kind in rows}
        return Derived(segment, self._checkpoint(), made, redactions)

    def _told(self, lines: list[bytes]) -> Iterator[Told]:
        for start in range(0, len(lines), _ENTRIES_PER_TURN):
            entries: list[Any] = []
            self.replica.apply(lines[start : start + _ENTRIES_PER_TURN], observe=entries.append)
            yield from [tell(self._subjects, entry) for entry in entries]

    def _checkpoint(self) -> Parts:
        packed, books = pack_pool(self.replica.viewed), encode(self._books)
        return {"engine": packed.engine, "ended": packed.ended, "subjects": self._subjects.save(), "books": books}


def _changes(told: Told, time_ms: int) -> Iterator[tuple[object, ...]]:
    """A row for each field, or one for an event that has none to show."""
    for touch in told.touches:
        if CONFIG in touch.subjects:
            said = (told.entry.seq, time_ms, touch.type, touch.target, touch.actor, touch.comment)
            for each in changed_fields(touch.before, touch.after, touch.identity) or [FieldChange("", None, None)]:
                yield *said, each.field or None, each.before, each.after, told.entry.refusal is not None


def _json(value: object) -> str:
    return encode(value).decode()
