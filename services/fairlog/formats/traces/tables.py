"""Hands the rows of a table to the reader of their kind."""

from collections.abc import Iterable
from itertools import chain, islice

from fairlog.errors import InputError
from fairlog.formats.traces import plain, sacct
from fairlog.formats.traces.jobs import Job, RowError, Trace
from fairlog.formats.traces.layouts import Layout, key_of, rows_of
from fairlog.formats.traces.sacct_cells import named_cells, uncut

NAME_THE_COLUMNS = "name all of its columns in their order, as in --columns name,submit,runtime,gpu"
_ROWS_THAT_TELL = 200
_TOTALS = ("total", "totals", "grand total")
_SPREADSHEET_DAYS_AS_MS = range(36_526_000, 54_789_000)  # the years 2000 to 2049


def read_table(lines: Iterable[str], layout: Layout, trace: Trace) -> None:
    keys = [key_of(title) for title in layout.titles]
    is_sacct = sacct.is_sacct(keys)
    rows = rows_of(lines, layout, trace.name, is_sacct=is_sacct)
    first = list(islice(rows, _ROWS_THAT_TELL))
    columns = keys if is_sacct else plain.columns_of(layout.titles, keys, [cells for _, cells in first], trace)
    if missing := (sacct if is_sacct else plain).missing_columns(columns):
        cure = (
            f"export it with {sacct.EXPORT}" if is_sacct else f"add it or, if it has another title, {NAME_THE_COLUMNS}"
        )
        raise InputError(f"{trace.name}: there is no column {missing}; {cure}")

    records, thousands = sacct.Records(trace), plain.Thousands(columns)

    def sacct_job(cells: list[str], line: int) -> Job:
        row = named_cells(columns, cells, layout.delimiter, trace)
        return records.read(uncut(row, trace) if layout.widths else row, line)

    def plain_job(cells: list[str], line: int) -> Job:
        if any(cells[len(columns) :]):
            raise RowError("it has more cells than there are titles; put quotes around a cell that holds the delimiter")
        thousands.see(cells)
        return plain.read_row(dict(zip(columns, cells, strict=False)), line, trace)

    for line, cells in chain(first, rows):
        try:
            if cells[0] == layout.titles[0].strip() and [key_of(cell) for cell in cells] == keys:
                raise RowError("it repeats the header")
            if cells[0].lower().removesuffix(":") in _TOTALS:
                raise RowError("it is a row of totals")
            trace.jobs.append(sacct_job(cells, line) if is_sacct else plain_job(cells, line))
        except RowError as error:
            trace.leave_out(error, line)
    trace.notes += thousands.notes(layout.titles)
    if trace.jobs and all(job.submit_ms in _SPREADSHEET_DAYS_AS_MS for job in trace.jobs):
        trace.note("submit is read as seconds. If it is a spreadsheet's days, save it like 2026-01-05T09:00:00.")
