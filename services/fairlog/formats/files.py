"""From the files that a person names to records, in order."""

import sys
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path

from fairlog.errors import InputError
from fairlog.formats.lines import read_lines
from fairlog_schemas.records import Record


def read_files(
    paths: Iterable[str | PathLike[str]],
    *,
    pool: str | None = None,
    warn: Callable[[str], None] = lambda _: None,
    live: bool = True,
    advance: Callable[[int], object] = lambda _: None,
) -> Iterator[Record]:
    """The events in these files. `-` is standard input, and `pool` is for events that name none."""
    for path in map(str, paths):
        try:
            with sys.stdin.buffer if path == "-" else Path(path).open("rb") as stream:
                for _, record in read_lines(stream, path, pool):
                    advance(len(record.json) + 1)
                    yield record
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
