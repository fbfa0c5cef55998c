"""From the file that a person names to a trace. Its content says which format it is in."""

import csv
from collections.abc import Iterator
from contextlib import ExitStack
from io import TextIOWrapper
from itertools import chain, islice
from json import detect_encoding

from fairlog.errors import InputError
from fairlog.formats.files import explained, name_of_file, open_file
from fairlog.formats.traces import sacct_json
from fairlog.formats.traces.jobs import Trace
from fairlog.formats.traces.layouts import find_layout
from fairlog.formats.traces.swf import is_swf, read_swf
from fairlog.formats.traces.tables import NAME_THE_COLUMNS, read_table

_HEAD_LINES = 200
_LONGEST_LINE = 1_000_000


class LedgerGivenError(InputError):
    """The file holds JSON that is not sacct's, so it is a ledger or events, which are read elsewhere."""


def read_trace(path: str, *, columns: str | None = None) -> Trace:
    """Its jobs in order of arrival. `-` is standard input, and `columns` takes the place of a header."""
    trace = Trace(name_of_file(path))
    with explained(path), ExitStack() as stack:
        stream = open_file(path, stack)
        # Stray bytes in a column that is not read, such as a job's name, do no harm.
        text = TextIOWrapper(stream, detect_encoding(stream.peek(4)[:4]), "surrogateescape")
        try:
            _read_text(text, columns, trace)
        except csv.Error as error:
            raise InputError(f"{trace.name}: {error}; save it as text in UTF-8") from None
    if not trace.jobs:
        with_bad_values_first = sorted(trace.left_out.listed(), key=lambda omission: ":" not in omission.first)
        causes = "; ".join(f"{each.cause} ({each.first})" for each in with_bad_values_first[:3])
        raise InputError(f"{trace.name} holds no job that can be run: {causes or 'it has no rows'}")
    trace.jobs.sort(key=lambda job: job.submit_ms)
    return trace


def _read_text(text: TextIOWrapper, columns: str | None, trace: Trace) -> None:
    lines = iter(lambda: text.readline(_LONGEST_LINE), "")
    head = list(islice(lines, _HEAD_LINES))
    start, bounded = "".join(head), _bounded(chain(head, lines), trace.name)
    if sacct_json.START.match(start):
        sacct_json.read_sacct_json(start + text.read(), trace)
    elif start.lstrip().startswith("{"):
        raise LedgerGivenError(f"{trace.name} holds JSON, but not sacct's; give a ledger or events with --from")
    elif columns is None and is_swf(head):
        read_swf(bounded, trace)
    elif layout := find_layout(list(_bounded(iter(head), trace.name)), columns):
        read_table(bounded, layout, trace)
    else:
        raise InputError(
            f"{trace.name} is no trace: give the Standard Workload Format, the output of sacct, or CSV with the "
            f"columns submit, runtime and cpu or gpu. If it has other titles or none, {NAME_THE_COLUMNS}"
        )


def _bounded(lines: Iterator[str], file: str) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if len(line) == _LONGEST_LINE:
            raise InputError(
                f"{file}, line {number}: it reaches {_LONGEST_LINE:,} characters; a trace has a job a line"
            )
        yield line
