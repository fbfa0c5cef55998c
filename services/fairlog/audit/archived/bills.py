"""The archive's part of a bill, from the tables of those segments that have attempts in its period."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from fairlog.archive.catalog import Segment
from fairlog.archive.tables import read_table
from fairlog.audit.charges import Charge
from fairlog.audit.periods import pieces, read_zone
from fairlog.audit.usage import TAG, UsageQuery
from fairlog.log.archived import ArchivedPool

_MOST_PERIODS_SUMMED = 64  # with more in one segment, going through its rows is quicker
_ALWAYS = ("flavor", "resource", "milli", "reason", "started")
_COLUMNS = {"group": ["charged_group"], "cohort": ["cohorts"], "queue": ["queue", "cohorts"], TAG: ["tags"]}
_BLANK = Charge(0, "", 0, 0, "", "", "", "", (), {}, "", "", 0, 0, 0, "", False)


def archived_charges(pool: ArchivedPool, end: Segment, query: UsageQuery, named_at: int) -> Iterator[Charge]:
    """Alike ones come as one, which holds their whole sum for a millisecond.

    Charges before and from the seq `named_at` are not alike.
    """
    dimensions = [TAG if each.startswith(TAG) else each for each in (*query.by, *query.only)]
    keys = list(dict.fromkeys([*_ALWAYS, *(name for each in dimensions for name in _COLUMNS.get(each, [each]))]))
    for segment in pool.catalog.segments[: end.number]:
        if segment.billed_from_ms is None:
            continue
        since_ms, until_ms = query.clipped(segment.billed_from_ms, segment.last_ms)
        if since_ms >= until_ms:
            continue
        table = read_table(pool.archive, pool.catalog.pool, segment, "attempts")
        table = (
            table.select(["seq", *keys])
            .append_column("began", table["began"].cast(pa.int64()))
            .append_column("ended", table["ended"].cast(pa.int64()))
        )
        periods = _periods(query, since_ms, until_ms)
        if len(periods) > _MOST_PERIODS_SUMMED or segment.first < named_at <= segment.last:
            yield from map(_charge, table.to_pylist())
        else:
            for period in periods:
                yield from _summed(table, keys, segment.first, *period)


def _periods(query: UsageQuery, since_ms: int, until_ms: int) -> list[tuple[int, int]]:
    if query.every is None:
        return [(since_ms, until_ms)]
    cut = islice(pieces(since_ms, until_ms, query.every, read_zone(query.time_zone)), _MOST_PERIODS_SUMMED + 1)
    return [(max(start_ms, since_ms), max(start_ms, since_ms) + length_ms) for start_ms, length_ms in cut]


def _summed(table: Any, keys: list[str], seq: int, since_ms: int, until_ms: int) -> Iterator[Charge]:
    length = pc.subtract(pc.min_element_wise(table["ended"], until_ms), pc.max_element_wise(table["began"], since_ms))
    within = table.append_column("length", length.cast(pa.decimal128(38, 0))).filter(pc.greater(length, 0))
    for row in within.group_by(keys, use_threads=False).aggregate([("length", "sum")]).to_pylist():
        milli = int(row.pop("length_sum")) * int(row["milli"])
        yield _charge(row | {"seq": seq, "milli": milli, "began": since_ms, "ended": since_ms + 1})


def _charge(row: dict[str, Any]) -> Charge:
    row.update({name: msgspec.json.decode(row[name]) for name in ("cohorts", "tags") if name in row})
    row["milli"] = int(row["milli"])
    return _BLANK._replace(**row)
