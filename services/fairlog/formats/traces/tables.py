"""Finds a table's header and delimiter, and hands its rows to the reader of their kind."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from fairlog.errors import InputError
from fairlog.formats.traces import plain, sacct
from fairlog.formats.traces.jobs import Job, RowError, Trace

_DELIMITERS = "|,;\t"
_SPREADSHEET_DAYS_AS_MS = range(36_526_000, 54_789_000)  # the years 2000 to 2049
_SACCT_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d")


class Layout(NamedTuple):
    """`titles` are as written, and the rows begin after `header_lines`."""

    titles: list[str]
    delimiter: str
    header_lines: int


def find_layout(head: list[str], columns: str | None) -> Layout | None:
    """`columns` stands in for a header that the file lacks."""
    if columns is not None:
        titles = columns.split(",")
        return Layout(titles, max(_DELIMITERS, key=lambda each: sum(line.count(each) for line in head)), 0)
    for number, line in enumerate(head, 1):
        for delimiter in _DELIMITERS:
            titles = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if sum(plain.column_of(_key(title)) is not None for title in titles) >= 2:
                return Layout(titles, delimiter, number)
    titles = sacct.XDMOD_COLUMNS.split(",")
    for number, line in enumerate(head):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter), [])
            if len(cells) >= len(titles) and _SACCT_TIME.match(cells[titles.index("submit")].strip()):
                return Layout(titles, delimiter, 0 if delimiter == "|" else number)
    return None


def read_table(lines: Iterable[str], layout: Layout, trace: Trace) -> None:
    keys = [_key(title) for title in layout.titles]
    is_sacct = sacct.is_sacct(keys)
    columns = keys if is_sacct else _plain_columns(layout.titles, trace)
    if missing := (sacct if is_sacct else plain).missing_columns(columns):
        raise InputError(f"{trace.name}: there is no column {missing}; add it, or name the columns with --columns")
    for line, cells in _rows(lines, layout, trace, is_quoted=not (is_sacct and layout.delimiter == "|")):
        try:
            if cells[0] == layout.titles[0].strip() and [_key(cell) for cell in cells] == keys:
                raise RowError("it repeats the header")
            trace.jobs.append(_sacct_job(columns, cells, line) if is_sacct else _plain_job(columns, cells, line))
        except RowError as error:
            trace.leave_out(error, line)
    if trace.jobs and all(job.submit_ms in _SPREADSHEET_DAYS_AS_MS for job in trace.jobs):
        trace.notes.append(
            "submit is read as seconds. If it is a spreadsheet's days, save it like 2026-01-05T09:00:00."
        )


def _key(title: str) -> str:
    """sacct's `--format` takes a width, as in `JobName%30`."""
    return re.sub(r"%-?\d+$|[\W_]", "", title.lower())


def _plain_columns(titles: list[str], trace: Trace) -> list[str]:
    keys = [_key(title) for title in titles]
    columns = [plain.column_of(key) or "" for key in keys]
    for column in dict.fromkeys(filter(None, columns)):
        places = [index for index, each in enumerate(columns) if each == column]
        exact = [index for index in places if keys[index] == column]
        if len(places) > 1 and len(exact) != 1 and column != "name":
            both = " and ".join(repr(titles[index]) for index in places)
            raise InputError(f"{trace.name}: the columns {both} each give the {column}; rename or remove one")
        for index in set(places) - {(exact or places)[0]}:
            columns[index] = ""
    if unread := [title.strip() for title, column in zip(titles, columns, strict=True) if title.strip() and not column]:
        trace.notes.append(f"These columns are not read: {', '.join(unread)}.")
    return columns


def _rows(lines: Iterable[str], layout: Layout, trace: Trace, *, is_quoted: bool) -> Iterator[tuple[int, list[str]]]:
    body = islice(lines, layout.header_lines, None)
    if not is_quoted:  # sacct quotes nothing, so a quote in a job's name must not join lines
        for number, text in enumerate(body, layout.header_lines + 1):
            cells = [cell.strip() for cell in text.split("|")]
            if any(cells):
                yield number, [cell[1:-1] if cell[:1] == cell[-1:] == '"' else cell for cell in cells]
        return
    reader = csv.reader(body, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    number = layout.header_lines + 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield number, cells
            number = layout.header_lines + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{trace.name}, line {number}: {error}; check the quotes of this row") from None


def _plain_job(columns: list[str], cells: list[str], line: int) -> Job:
    if any(cells[len(columns) :]):
        raise RowError("it has more cells than the header; put quotes around a cell that holds the delimiter")
    return plain.read_row(dict(zip(columns, cells, strict=False)), line)


def _sacct_job(columns: list[str], cells: list[str], line: int) -> Job:
    surplus = len(cells) - len(columns)
    if surplus < 0 and any(column and column not in sacct.FREE_TEXT for column in columns[len(cells) :]):
        raise RowError("it has fewer cells than there are columns")
    if surplus <= 0:
        return sacct.read_row(dict(zip(columns, cells, strict=False)), line)
    # Some free text holds the delimiter. Whichever it is, the submit time must end up in its column.
    places = [index for index, column in enumerate(columns) if column in sacct.FREE_TEXT]
    for place in reversed(places if any(cells[len(columns) :]) else [*places, len(columns)]):
        row = dict(zip(columns, cells[:place] + cells[place + surplus :], strict=False))
        if _SACCT_TIME.match(row["submit"]):
            return sacct.read_row(row, line)
    raise RowError("it has more cells than there are columns")
