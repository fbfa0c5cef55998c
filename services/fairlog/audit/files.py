"""Ledger lines from files: an export as it stands, and events as they are decided."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from json import detect_encoding
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, cast

import msgspec
from msgspec import Raw

from fairlog.engine.pool import Pool
from fairlog.errors import InputError
from fairlog.formats.fields import Warn
from fairlog.formats.files import name_of_file, read_files
from fairlog.log.entries import read_link
from fairlog_schemas.decisions import Rejected

_GZIP_MARK = b"\x1f\x8b"
_FIELDS = msgspec.json.Decoder(dict[str, Raw])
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
    with _explained(path):
        stream = cast("io.BufferedReader", sys.stdin.buffer) if path == "-" else stack.enter_context(_file(path))
        if is_packed := stream.peek(2).startswith(_GZIP_MARK):
            stream = stack.enter_context(io.BufferedReader(gzip.GzipFile(fileobj=stream)))
        lines: Iterator[bytes] = stream
        if not (encoding := detect_encoding(stream.peek(4)[:4])).startswith("utf-8"):
            lines = map(str.encode, io.TextIOWrapper(stream, encoding, newline="\n"))
        first = _first_lines(lines)
        is_ledger = any(is_entry(_bare(line)) for line in first)
        is_plain_file = path != "-" and not is_packed and Path(path).is_file()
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


def _file(path: str) -> io.BufferedReader:
    return Path(path).open("rb")


def is_entry(line: bytes) -> bool:
    try:
        keys = _FIELDS.decode(line).keys()
    except (ValueError, RecursionError):
        return line.startswith(b'{"pool":') and b',"seq":' in line
    return "type" not in keys and bool(keys & {"decisions", "prev"})


def _bare(line: bytes) -> bytes:
    """An editor's byte order mark and line ends are no part of an entry."""
    return line.removeprefix(codecs.BOM_UTF8).strip()


def _exported(file: _Opened) -> Iterator[FileLine]:
    name = name_of_file(file.path)
    with _explained(file.path):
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
            for record in read_files(paths, pool=pool, warn=lambda message: warn(as_given(message)), live=False):
                if isinstance(record.event, Rejected) and is_entry(record.json):
                    raise InputError("a file holds both events and ledger entries; keep them in separate files")
                yield FileLine(engine(record.pool).decide(record, None)[1], "", None)
        except InputError as error:
            raise InputError(as_given(str(error))) from None


def _plain_copy(file: _Opened, stack: ExitStack) -> str:
    """Of a pipe, which cannot be opened again, or of a gzipped file."""
    folder = stack.enter_context(TemporaryDirectory(prefix="fairlog-"))
    copy = Path(folder, Path(file.path).name.removesuffix(".gz") or "events")
    with _explained(file.path), copy.open("wb") as stream:
        stream.writelines(file.lines)
    return str(copy)


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeError) as error:
        raise InputError(f"{name_of_file(path)} is damaged or cut short ({error}); give a whole copy") from None
    except OSError as error:
        raise InputError(
            f"{name_of_file(path)}: {error.strerror}; name a file that can be read, or - for standard input"
        ) from None
