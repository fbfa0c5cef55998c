"""Finds a table's header, and cuts its lines into cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from fairlog.errors import InputError
from fairlog.formats.traces import plain, sacct

Rows = Iterator[tuple[int, list[str]]]  # each with its line

_DELIMITERS = "|,;\t"
_RULE = re.compile(r"--+( --+)+")  # what sacct draws below its titles
_SACCT_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d")
_STARTS_WITH_A_NUMBER = re.compile(r"[+-]?\.?\d")


class Layout(NamedTuple):
    """`titles` are as written, and the rows begin after `header_lines`. A table with `widths` has no delimiter."""

    titles: list[str]
    delimiter: str
    header_lines: int
    widths: tuple[int, ...] = ()


def key_of(title: str) -> str:
    """sacct's `--format` takes a width, as in `JobName%30`."""
    return re.sub(r"%-?\d+$|[\W_]", "", title.lower())


def find_layout(head: list[str], columns: str | None) -> Layout | None:
    """`columns` takes the place of the file's own header, if it has one."""
    for number, (above, line) in enumerate(pairwise(head), 2):
        if _RULE.fullmatch(line.strip()):
            widths = tuple(map(len, line.split()))
            titles = above.split() if columns is None else columns.split(",")
            if len(titles) == len(widths):
                return Layout(titles, "", number, widths)
    if columns is not None:
        return _with_titles(head, columns.split(","))
    for number, line in enumerate(head, 1):
        for delimiter in _DELIMITERS:
            titles = _cells(line, delimiter)
            if sum(plain.column_of(key_of(title)) is not None for title in titles) >= 2:
                return Layout(titles, delimiter, number)
    titles = sacct.XDMOD_COLUMNS.split(",")
    for number, line in enumerate(head):
        for delimiter in _DELIMITERS:
            cells = _cells(line, delimiter)
            if len(cells) >= len(titles) and _SACCT_TIME.match(cells[titles.index("submit")]):
                return Layout(titles, delimiter, 0 if delimiter == "|" else number)
    return None


def _with_titles(head: list[str], titles: list[str]) -> Layout:
    """The rows begin with the first line that has two figures, as any job has for its arrival and its length."""
    whole_rows = {each: sum(len(_cells(line, each)) >= len(titles) for line in head) for each in _DELIMITERS}
    delimiter = max(_DELIMITERS, key=lambda each: (whole_rows[each], sum(line.count(each) for line in head)))
    if not whole_rows[delimiter] and any(len(line.split()) == len(titles) for line in head):
        delimiter = " "
    rows = [_cells(line, delimiter) for line in head]
    first = next((number for number, row in enumerate(rows) if sum(map(_is_figure, row)) >= 2), 0)
    is_closed = all(len(row) > len(titles) and not row[-1] for row in rows[first:] if row)  # as by sacct --parsable
    return Layout([*titles, *[""] * is_closed], delimiter, first)


def _is_figure(cell: str) -> bool:
    return bool(_STARTS_WITH_A_NUMBER.match(cell))


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def rows_of(lines: Iterable[str], layout: Layout, file: str, *, is_sacct: bool) -> Rows:
    """Those that are not empty."""
    body, first = islice(lines, layout.header_lines, None), layout.header_lines + 1
    if layout.widths:
        rows = ((n, _by_width(text, layout.widths)) for n, text in enumerate(body, first) if text.strip("- \n"))
    elif is_sacct and layout.delimiter == "|":
        rows = ((number, _by_bars(text)) for number, text in enumerate(body, first))
    else:
        return _by_csv(body, layout.delimiter, first, file)
    return (row for row in rows if any(row[1]))


def _by_width(text: str, widths: tuple[int, ...]) -> list[str]:
    """sacct counts bytes, and lets a long number push the later cells to the right."""
    line, cells, start = text.rstrip().encode(errors="surrogateescape") + b" ", [], 0
    for width in widths:
        end = line.find(b" ", start + width) % len(line)
        cells.append(line[start:end].decode(errors="surrogateescape").strip())
        start = end + 1
    return cells


def _by_bars(text: str) -> list[str]:
    """sacct quotes nothing, so a quote in a job's name must not join lines."""
    cells = (cell.strip() for cell in text.split("|"))
    return [cell[1:-1] if cell[:1] == cell[-1:] == '"' else cell for cell in cells]


def _by_csv(body: Iterable[str], delimiter: str, first: int, file: str) -> Rows:
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = first
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield number, cells
            number = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"{file}, line {number}: {error}; check the quotes of this row") from None
