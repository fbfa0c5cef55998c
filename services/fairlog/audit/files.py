"""Ledger lines from files: an export as it stands, and events as they are decided."""

import codecs
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from json import detect_encoding
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fairlog.engine.pool import Pool
from fairlog.errors import InputError, ProblemsError
from fairlog.formats.fields import Warn
from fairlog.formats.files import explained, name_of_file, open_file, read_files
from fairlog.formats.lines import is_entry
from fairlog.log.entries import read_link

_LINES_THAT_TELL = 4  # a damaged first line must not make a ledger pass for events


class FileLine(NamedTuple):
    """`number` is None for an entry that was decided just now."""

    line: bytes
    file: str
    number: int | None


class _Opened(NamedTuple):
    path: str
    lines: Iterable[bytes]
    is_ledger: bool
    is_plain_file: bool


def file_lines(paths: Sequence[str], *, pool: str | None, warn: Warn) -> Iterator[FileLine]:
    """Nothing is checked. Events go on from the ledgers before them, and `pool` is for those that name none."""
    with ExitStack() as stack:
        files = [_open(path, stack) for path in paths]
        ledgers, events = [file for file in files if file.is_ledger], [file for file in files if not file.is_ledger]
        if files != ledgers + events:
            raise InputError(f"{name_of_file(ledgers[-1].path)} is a ledger; name it before any file of events")
        pools: dict[str, Pool] = {}

        def engine(name: str) -> Pool:
            return pools.get(name) or pools.setdefault(name, Pool(name))

        for found in chain.from_iterable(map(_exported, ledgers)):
            yield found
            if events:
                engine(read_link(found.line).pool).apply(found.line)
        yield from _decided(events, engine, pool, warn)


def _open(path: str, stack: ExitStack) -> _Opened:
    with explained(path):
        stream = open_file(path, stack)
        lines: Iterator[bytes] = stream
        if not (encoding := detect_encoding(stream.peek(4)[:4])).startswith("utf-8"):
            lines = map(str.encode, io.TextIOWrapper(stream, encoding, newline="\n"))
        first = _first_lines(lines)
        is_ledger = any(is_entry(_bare(line)) for line in first)
        is_plain_file = path != "-" and Path(path).is_file()
        if is_plain_file and not is_ledger:
            stream.close()  # `read_files` opens it again, and a folder of manifests may be large
        return _Opened(path, chain(first, lines), is_ledger, is_plain_file)


def _first_lines(lines: Iterator[bytes]) -> list[bytes]:
    first, written = [], 0
    for line in lines:
        first.append(line)
        if (written := written + bool(_bare(line))) == _LINES_THAT_TELL:
            break
    return first


def _bare(line: bytes) -> bytes:
    """An editor's byte order mark and line ends are no part of an entry."""
    return line.removeprefix(codecs.BOM_UTF8).strip()


def _exported(file: _Opened) -> Iterator[FileLine]:
    name = name_of_file(file.path)
    with explained(file.path):
        for number, written in enumerate(file.lines, 1):
            if line := _bare(written):
                yield FileLine(line, name, number)


def _decided(files: list[_Opened], engine: Callable[[str], Pool], pool: str | None, warn: Warn) -> Iterator[FileLine]:
    with ExitStack() as stack:
        paths = [file.path if file.is_plain_file else _plain_copy(file, stack) for file in files]

        def as_given(message: str) -> str:
            for path, file in zip(paths, files, strict=True):
                message = message.replace(path, name_of_file(file.path))
            return message

        try:
            for record in read_files(
                paths,
                pool=pool,
                warn=lambda message: warn(as_given(message)),
                live=False,
                settings_of=lambda name: engine(name).state.catalog.settings,
            ):
                yield FileLine(engine(record.pool).decide(record, None)[1], "", None)
        except InputError as error:
            raise ProblemsError(*map(as_given, error.lines)) from None


def _plain_copy(file: _Opened, stack: ExitStack) -> str:
    """Of a pipe, which cannot be opened again."""
    folder = stack.enter_context(TemporaryDirectory(prefix="fairlog-"))
    copy = Path(folder, Path(file.path).name.removesuffix(".gz") or "events")
    with explained(file.path), copy.open("wb") as stream:
        stream.writelines(file.lines)
    return str(copy)
