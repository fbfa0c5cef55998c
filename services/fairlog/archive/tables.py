"""A segment's Parquet files. Arrow is slow to import, so import this only where it is used."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from fairlog.archive.catalog import Catalog, Segment
from fairlog.archive.files import Archive, DamagedArchiveError, path_of

_TEXT, _WHOLE, _FLAG, _TIME = pa.string(), pa.int64(), pa.bool_(), pa.timestamp("ms", "UTC")
_WORKLOAD = {"seq": _WHOLE, "workload": _TEXT, "uid": _WHOLE, "attempt": _WHOLE, "user": _TEXT, "account": _TEXT}
# In the order of the rows' own fields. Each table but the index also has `pool`.
_COLUMNS = {
    "attempts": _WORKLOAD
    | dict.fromkeys(("charged_group", "queue", "cohorts", "tags", "flavor", "resource"), _TEXT)
    | {"milli": pa.decimal128(38, 0), "began": _TIME, "ended": _TIME, "reason": _TEXT, "started": _FLAG},
    "waits": _WORKLOAD | {"queue": _TEXT, "began": _TIME, "ended": _TIME, "outcome": _TEXT},
    "changes": {"seq": _WHOLE, "time": _TIME}
    | dict.fromkeys(("type", "target", "actor", "comment", "field", "before", "after"), _TEXT)
    | {"rejected": _FLAG},
    "index": {"subject": _TEXT}
    | dict.fromkeys(("segment", "seq", "entries", "changes", "arrivals"), _WHOLE)
    | {"note": _TEXT},
}
_FAN_IN = 16
_INDEX_ROWS_PER_GROUP = 8192


class IndexRow(NamedTuple):
    """How many of a segment's entries concern a subject, up to `seq`; or else a `note` about the entry at `seq`."""

    subject: str
    segment: int
    seq: int
    entries: int = 0
    changes: int = 0  # those that change the configuration
    arrivals: int = 0
    note: str | None = None


def table_of(archive: Archive, catalog: Catalog, segment: Segment, kind: str, rows: Sequence[tuple[Any, ...]]) -> Any:
    """Each 16th segment's index takes in those of the 15 before it, each 256th's those of the 255, and so on."""
    columns = _COLUMNS[kind]
    values = zip(*rows, strict=True) if rows else [()] * len(columns)
    table = pa.table([pa.array(each, of) for each, of in zip(values, columns.values(), strict=True)], list(columns))
    if kind == "index":
        since = segment.number - _span(segment.number)
        earlier = (
            read_table(archive, catalog.pool, each, kind) for each in _covering(catalog, segment.number - 1, since)
        )
        table = pa.concat_tables([*earlier, table]).sort_by([("subject", "ascending"), ("seq", "ascending")])
    else:
        table = table.append_column("pool", pa.array([catalog.pool] * len(rows), _TEXT))
    return table.replace_schema_metadata(_label(segment, kind))


def pack_table(table: Any, kind: str) -> bytes:
    sink = pa.BufferOutputStream()
    rows_per_group = _INDEX_ROWS_PER_GROUP if kind == "index" else None
    pq.write_table(table, sink, row_group_size=rows_per_group, compression="zstd", write_page_checksum=True)
    return bytes(sink.getvalue())


def read_table(archive: Archive, pool: str, segment: Segment, kind: str) -> Any:
    return table_in(archive.read(path_of(pool, kind, segment.first)), pool, segment, kind)


def table_in(data: bytes, pool: str, segment: Segment, kind: str) -> Any:
    with _opened(pa.BufferReader(data), path_of(pool, kind, segment.first), segment, kind) as file:
        return file.read(use_threads=False)


def look_up(archive: Archive, catalog: Catalog, subject: str, *, is_prefix: bool = False) -> list[IndexRow]:
    """In the order of their entries. It reads a few parts of a few files, however long the history is."""
    beyond, found = subject + ("\U0010ffff" if is_prefix else "\0"), []
    for segment in _covering(catalog, len(catalog.segments)):
        path = path_of(catalog.pool, "index", segment.first)
        if (stream := archive.store.open(path)) is None:
            raise DamagedArchiveError(path, "it is missing")
        with stream, _opened(stream, path, segment, "index") as file:
            for group in range(file.num_row_groups):
                bounds = file.metadata.row_group(group).column(0).statistics
                if not (bounds and bounds.has_min_max) or (bounds.min < beyond and bounds.max >= subject):
                    rows = file.read_row_group(group, use_threads=False)
                    start, end = (bisect_left(rows["subject"], each, key=str) for each in (subject, beyond))
                    found += [IndexRow(**row) for row in rows[start:end].to_pylist()]
    return sorted(found, key=lambda row: row.seq)


def _span(number: int) -> int:
    return 1 if number % _FAN_IN else _FAN_IN * _span(number // _FAN_IN)


def _covering(catalog: Catalog, number: int, since: int = 0) -> Iterable[Segment]:
    """The segments whose indexes together cover those after `since`, up to `number`."""
    found = []
    while number > since:
        found.append(catalog.segments[number - 1])
        number -= _span(number)
    return reversed(found)


def _label(segment: Segment, kind: str) -> dict[bytes, bytes]:
    return {b"fairlog": f"{kind} up to {segment.head}".encode()}


@contextmanager
def _opened(stream: BinaryIO, path: str, segment: Segment, kind: str) -> Iterator[Any]:
    try:
        file = pq.ParquetFile(stream, page_checksum_verification=True)
        if file.schema_arrow.metadata != _label(segment, kind):
            raise DamagedArchiveError(path, "it is that of another segment or table")
        yield file
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DamagedArchiveError(path, error) from None
