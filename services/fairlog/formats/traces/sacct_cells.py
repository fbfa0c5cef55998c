"""What sacct does to its cells: it escapes no delimiter in them, or else cuts them to a width."""

import re
from collections.abc import Sequence

from fairlog.formats.traces.jobs import RowError, Trace
from fairlog.formats.traces.sacct import EXPORT, marks_of_a_job

_FREE_TEXT = {
    *("constraints", "jobname", "submitline", "workdir", "comment", "admincomment", "systemcomment", "extra"),
    *("licenses", "stdin", "stdout", "stderr"),
}
_SHAPES = {
    column: re.compile(rf"{pattern}|unknown|none|invalid|unlimited|partition_limit", re.IGNORECASE)
    for pattern, columns in (
        (r"\d{4}-\d\d-\d\d.*|\d{9,}", "submit eligible start end"),
        (r"[\d-]+:[\d:.]+|", "elapsed timelimit cputime totalcpu"),
        (r"[\d.]+[KMGTP]?[nc]?\??|", "elapsedraw timelimitraw nnodes allocnodes reqnodes ncpus alloccpus reqcpus"),
        (r"[\d.]+[KMGTP]?[nc]?\??|", "reqmem uid gid priority"),
        (r"\d\S*", "jobid jobidraw"),
        (r"\d+:\d+|", "exitcode"),
        (r"(?-i:[A-Z_]+)( by \d+)?", "state"),
        (r"\S+=\S+|", "alloctres reqtres"),
        (r"\S*", "user partition allocgres reqgres"),
    )
    for column in columns.split()
}
_NAMES = ("user", "account", "group", "partition")
_AMOUNTS = {"alloctres": "AllocTRES", "reqtres": "ReqTRES", "allocgres": "AllocGRES", "reqgres": "ReqGRES"}
_CUT_SECONDS = re.compile(r"^(\d+-\d\d:\d\d):?\d?\+$")


def named_cells(columns: list[str], cells: list[str], delimiter: str, trace: Trace) -> dict[str, str]:
    surplus = len(cells) - len(columns)
    if surplus < 0 and any(column and column not in _FREE_TEXT for column in columns[len(cells) :]):
        raise RowError("it has fewer cells than there are columns")
    if surplus <= 0 or (delimiter != "|" and not any(cells[len(columns) :])):  # a spreadsheet pads its rows
        return dict(zip(columns, cells, strict=False))
    is_list_split = delimiter == "," and not _AMOUNTS.keys().isdisjoint(columns)
    if is_list_split or (row := _aligned(columns, cells)) is None:
        if any(cells[len(columns) :]):
            raise RowError(f"it has more cells than there are columns; export it with {EXPORT}")
        return dict(zip(columns, cells, strict=False))
    other = _aligned(columns[::-1], cells[::-1]) or row
    if all(row[column] == other[column] for column in row if column in _SHAPES or column in _NAMES):
        return row
    if delimiter == "|" and "constraints" in columns:
        place = columns.index("constraints")
        if _fits(columns, kept := cells[:place] + cells[place + surplus :]):
            trace.note(
                f"Where a | could be in several columns, it is taken to be in Constraints. {EXPORT} avoids that."
            )
            return dict(zip(columns, kept, strict=True))
    raise RowError(f"its free text holds a {delimiter}, and it is not clear where; export it with {EXPORT}")


def _aligned(columns: list[str], cells: list[str]) -> dict[str, str] | None:
    """Each stretch of columns between two of free text takes the first cells that look right."""
    row: dict[str, str] = {}
    at, previous = 0, -1
    for free in (*(index for index, column in enumerate(columns) if column in _FREE_TEXT), len(columns)):
        stretch = columns[previous + 1 : free]
        earliest = len(cells) - len(stretch) if free == len(columns) else at
        latest = 0 if previous < 0 else len(cells) - len(columns) + previous + 1
        start = next((each for each in range(earliest, latest + 1) if _fits(stretch, cells[each:])), None)
        if start is None:
            return None
        row.update(zip(stretch, cells[start:], strict=False))
        at, previous = start + len(stretch) + 1, free
    return row


def _fits(columns: Sequence[str], cells: Sequence[str]) -> bool:
    pairs = zip(columns, cells, strict=False)
    return all(_SHAPES[column].fullmatch(cell) for column, cell in pairs if column in _SHAPES)


def uncut(row: dict[str, str], trace: Trace) -> dict[str, str]:
    """A cell that ends in + was too long for its column."""
    name = row.get("jobid") or row.get("jobidraw", "")
    if name.endswith("+") and "." not in name and not any(marks_of_a_job(row)):
        raise RowError(f"JobID is cut short, so it may be a step of a job; export it with {EXPORT}", name)
    for column, title in _AMOUNTS.items() if "." not in name else ():
        if row.get(column, "").endswith("+"):
            raise RowError(f"{title} is cut short; export it with {EXPORT}", row[column])
    if any(row.get(column, "").endswith("+") for column in _NAMES):
        trace.note(f"Names that end in + are cut short, and may stand for several. {EXPORT} gives them whole.")
    # The title TimelimitRaw is itself cut short, and a limit is whole minutes.
    titled = {"timelimitraw" if column == "timelimitr" else column: cell for column, cell in row.items()}
    if "timelimit" in row:
        titled["timelimit"] = _CUT_SECONDS.sub(r"\1:00", row["timelimit"])
    if row.get("elapsed", "").endswith("+") and {"start", "end"} <= row.keys():
        del titled["elapsed"]
    return titled
