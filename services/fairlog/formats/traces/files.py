"""From the file that a person names to a trace. Its content says which format it is in."""

import csv
import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import BufferedReader, TextIOWrapper
from itertools import chain, islice
from json import detect_encoding
from pathlib import Path
from typing import Any

from fairlog.errors import InputError
from fairlog.formats.files import name_of_file
from fairlog.formats.traces.jobs import Trace
from fairlog.formats.traces.swf import is_swf, read_swf
from fairlog.formats.traces.tables import find_layout, read_table

_GZIP_MARK = b"\x1f\x8b"
_HEAD_LINES = 200
_LONGEST_LINE = 1_000_000


class LedgerGivenError(InputError):
    """The file holds JSON, so it is a ledger or events, which are read elsewhere."""


def read_trace(path: str, *, columns: str | None = None) -> Trace:
    """Its jobs in order of arrival. `-` is standard input, and `columns` stands in for a missing header."""
    trace = Trace(name_of_file(path))
    with _lines(path) as lines:
        head = list(islice(lines, _HEAD_LINES))
        if "".join(head).lstrip().startswith("{"):
            raise LedgerGivenError(f"{trace.name} holds JSON; give a ledger or events with --from")
        if columns is None and is_swf(head):
            read_swf(chain(head, lines), trace)
        elif layout := find_layout(head, columns):
            read_table(chain(head, lines), layout, trace)
        else:
            raise InputError(
                f"{trace.name} is no trace: give the Standard Workload Format, the output of sacct --parsable2, or CSV "
                "with the columns submit, runtime and cpu or gpu. If it lacks a header, name its columns with --columns"
            )
    if not trace.jobs:
        with_bad_values_first = sorted(trace.left_out.listed(), key=lambda omission: ":" not in omission.first)
        causes = "; ".join(f"{each.cause} ({each.first})" for each in with_bad_values_first[:3])
        raise InputError(f"{trace.name} holds no job that can be run: {causes or 'it has no rows'}")
    trace.jobs.sort(key=lambda job: job.submit_ms)
    return trace


@contextmanager
def _lines(path: str) -> Iterator[Iterator[str]]:
    file = name_of_file(path)
    stream: Any
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as stream:
            stream = BufferedReader(stream)
            if stream.peek(2).startswith(_GZIP_MARK):
                stream = gzip.GzipFile(fileobj=stream)
            # Stray bytes in a column that is not read, such as a job's name, do no harm.
            yield _bounded(TextIOWrapper(stream, detect_encoding(stream.peek(4)[:4]), "surrogateescape"), file)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{file}: {error}; the archive is damaged, so copy it again") from None
    except (UnicodeError, csv.Error) as error:
        raise InputError(f"{file}: {error}; save it as text in UTF-8") from None
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}; name a file that can be read, or - for standard input") from None


def _bounded(text: TextIOWrapper, file: str) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
        if len(line) == _LONGEST_LINE:
            raise InputError(
                f"{file}, line {number}: it reaches {_LONGEST_LINE:,} characters; a trace has a job a line"
            )
        yield line
