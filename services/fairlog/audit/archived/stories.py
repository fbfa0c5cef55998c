"""The archive's part of a story. The index counts it, and only the segments whose entries are shown are read."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from fairlog.archive import checkpoints
from fairlog.archive.catalog import Segment
from fairlog.archive.tables import IndexRow, look_up
from fairlog.audit.ancestry import Tie
from fairlog.audit.archived.index import QUEUES, key_of, outline_in, tie_in
from fairlog.audit.moments import Moment
from fairlog.audit.storyteller import Storyteller
from fairlog.audit.subjects import Subject, Subjects
from fairlog.audit.told import Told, tell
from fairlog.log.archived import ArchivedPool
from fairlog_schemas.ledger import decode_entry


class ArchivedStory:
    """Of the segments up to `end`. Making one tells the teller's ancestry of them. `recall` when that has settled."""

    def __init__(self, pool: ArchivedPool, end: Segment, teller: Storyteller) -> None:
        self._pool, self._end, self._teller = pool, end, teller
        rows = [row for row in look_up(pool.archive, pool.catalog, key_of(teller.subject)) if row.seq <= end.last]
        self._counted = [row for row in rows if row.note is None]
        self._outlines = {}
        if teller.ancestry:
            outlined = (row for row in look_up(pool.archive, pool.catalog, QUEUES) if row.seq <= end.last)
            self._outlines = {row.seq: (row.segment, outline_in(row)) for row in outlined}
            ties: defaultdict[int, list[Tie]] = defaultdict(list)
            for row in (row for row in rows if row.note is not None):
                ties[row.seq].append(tie_in(row))
            for seq in sorted({*ties, *self._outlines}):
                teller.ancestry.note(seq, self._outlines[seq][1].moves if seq in self._outlines else [], ties[seq])

    def recall(self) -> None:
        teller, query, counts, last_seqs = self._teller, self._teller.query, Counter[int](), dict[int, int]()
        for row in self._counted:
            counts[row.segment], last_seqs[row.segment] = row.changes if query.changes_only else row.entries, row.seq
        for seq, (number, outline) in self._outlines.items():
            if teller.own_touches(seq, outline.touches, [set(each) for each in outline.about]) is not None:
                counts[number] += 1
                last_seqs[number] = max(seq, last_seqs.get(number, 0))
        for number in sorted(+counts, reverse=True):
            segment = self._pool.catalog.segments[number - 1]
            if query.ends_before(segment.first, segment.first_ms) or query.begins_after(segment.last_ms):
                continue
            is_within = query.covers(segment.first, segment.first_ms) and query.covers(segment.last, segment.last_ms)
            if teller.is_full and is_within and not (query.type_prefix or query.actor):
                teller.total += counts[number]
            else:
                for told in self._told(segment, last_seqs[number]):
                    teller.recall(told)

    def _told(self, segment: Segment, last_seq: int) -> Iterator[Told]:
        archive, catalog = self._pool.archive, self._pool.catalog
        start = checkpoints.last_readable(catalog, catalog.before(segment))
        subjects = subjects_at(self._pool, start)
        for lines in archive.lines_between(catalog, start.last, last_seq):
            yield from (
                told for line in lines if (told := tell(subjects, decode_entry(line))).entry.seq >= segment.first
            )


def subjects_at(pool: ArchivedPool, segment: Segment) -> Subjects:
    if not segment.number:
        return Subjects()
    return Subjects.restore(checkpoints.read_parts(pool.archive, pool.catalog, segment, "subjects")["subjects"])


def segments_about(pool: ArchivedPool, subject: Subject) -> list[Segment]:
    """Of a workload or a node."""
    return [pool.catalog.segments[row.segment - 1] for row in look_up(pool.archive, pool.catalog, key_of(subject))]


def mentions_of_last_lives(pool: ArchivedPool, name: str, at: Moment | None) -> dict[int, int]:
    """By segment, the last seq that concerns a workload of that name, from each namespace's last arrival by then on."""
    rows: defaultdict[str, list[IndexRow]] = defaultdict(list)
    for row in look_up(pool.archive, pool.catalog, f"workload {name}/", is_prefix=True):
        segment = pool.catalog.segments[row.segment - 1]
        if row.arrivals and segment.last <= pool.seq and (at is None or at.includes(segment.last, segment.last_ms)):
            rows[row.subject].clear()
        rows[row.subject].append(row)
    return dict(sorted((row.segment, row.seq) for some in rows.values() for row in some))
