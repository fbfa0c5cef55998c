"""From the files that a person names to records, in order."""

import gzip
import re
import secrets
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader, BytesIO
from itertools import chain, count
from json import detect_encoding
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from fairlog.errors import InputError
from fairlog.formats.amendments import Queues
from fairlog.formats.dispatch import read_documents
from fairlog.formats.documents import read_json, read_yaml
from fairlog.formats.exports import HeldWork
from fairlog.formats.fields import Warn
from fairlog.formats.kubernetes.surroundings import Surroundings
from fairlog.formats.lines import is_event_line, read_lines
from fairlog.formats.manifests import NODES_ON
from fairlog.formats.problems import Problems
from fairlog.formats.statements import Statement
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.diagnosis import show
from fairlog_schemas.events import Batch, PoolDeleted, PoolSet, events_in
from fairlog_schemas.parts import NAME_PATTERN
from fairlog_schemas.records import Record

Paths = Iterable[str | PathLike[str]]
Advance = Callable[[int], object]
SettingsOf = Callable[[str], PoolSet | None]

_GZIP_MARK = b"\x1f\x8b"
_LONGEST_PREFIX = 240
_START_OF_JSON = re.compile(rb'[\[{][\[{\s]*(["\]}]|$)')  # and not YAML's {key: value}


def read_files(
    paths: Paths,
    *,
    pool: str | None = None,
    warn: Warn = lambda _: None,
    live: bool = True,
    advance: Advance = lambda _: None,
    settings_of: SettingsOf = lambda _: None,
) -> Iterator[Record]:
    """The events in these files, or an InputError that names the file, the line and the cause.

    `-` is standard input. `pool` is for events that name none. `advance` is told of the bytes that are read.
    Records that are not `live` start from empty pools, and are the same each time, even with `generateName`.
    `settings_of` gives a pool's settings before these files, if they are known. It is asked only for a format that
    cannot express them all, which then keeps the others.
    """
    settings: dict[str, PoolSet] = {}
    queues: defaultdict[str, Queues] = defaultdict(Queues)
    for written in read_statements(paths, pool=pool, warn=warn, live=live, advance=advance, settings_of=settings_of):
        statement = queues[written.record.pool].completed(written)
        record = statement.record
        if statement.settings is not None:
            known = settings.get(record.pool) or settings_of(record.pool)
            if known is None and live:
                warn(f"{statement.place}: this resets the other settings of pool {record.pool}; apply keeps them")
            record = statement.keeping(known or PoolSet())
            if known and known.nodes and statement.settings == NODES_ON:
                continue
        for event in () if isinstance(record.event, Rejected) else events_in(record.event):
            if isinstance(event, PoolSet | PoolDeleted):
                settings[record.pool] = event if isinstance(event, PoolSet) else PoolSet()
        yield record


def read_statements(
    paths: Paths,
    *,
    pool: str | None,
    warn: Warn,
    live: bool = True,
    advance: Advance = lambda _: None,
    settings_of: SettingsOf = lambda _: None,
) -> Iterator[Statement]:
    """As `read_files`, for a caller that knows each pool's settings and wants to say where an event came from."""
    if pool is not None and not re.fullmatch(NAME_PATTERN, pool):
        raise InputError(f"{show(ascii(pool)[1:-1])} cannot name a pool; write a name that matches {NAME_PATTERN}")
    suffixes = iter(lambda: secrets.token_hex(4), None) if live else (f"{number:05}" for number in count(1))

    def name_after(prefix: str) -> str:
        return f"{prefix[:_LONGEST_PREFIX]}{next(suffixes)}"

    around, exported = Surroundings(name_after, live=live), HeldWork()
    problems, weighted, sharing = Problems(), dict[str, Statement](), set[str]()
    for path in map(str, paths):
        if problems and path == "-":  # it may never end
            continue
        with problems.noted(), explained(path), ExitStack() as stack:
            statements = read_stream(open_file(path, stack), name_of_file(path), pool, warn, around, advance)
            for statement in exported.passing(statements):
                if statement.has_weight:
                    weighted.setdefault(statement.record.pool, statement)
                elif _turns_on_fair_sharing(statement.record):
                    sharing.add(statement.record.pool)
                if not problems:
                    yield statement
    problems.raise_any()
    yield from exported.released()
    for name, statement in weighted.items():
        if name not in sharing and not (settings_of(name) or PoolSet()).fair_sharing:
            warn(f"{statement.place}: a weight counts only if pool {name} has fair_sharing: true in its pool.set")


def _turns_on_fair_sharing(record: Record) -> bool:
    events = record.event.events if type(record.event) is Batch else (record.event,)
    return any(type(event) is PoolSet and event.fair_sharing for event in events)


def open_file(path: str, stack: ExitStack) -> BufferedReader:
    """Its bytes, unpacked if they are gzipped."""
    stream = _standard_input() if path == "-" else stack.enter_context(Path(path).open("rb"))  # noqa: SIM115
    if stream.peek(2).startswith(_GZIP_MARK):
        return stack.enter_context(BufferedReader(gzip.GzipFile(fileobj=stream)))
    return stream


def _standard_input() -> BufferedReader:
    """A program that calls the commands itself may have put bytes in its place."""
    stream = sys.stdin.buffer
    return stream if isinstance(stream, BufferedReader) else BufferedReader(BytesIO(stream.read()))


@contextmanager
def explained(path: str) -> Iterator[None]:
    """Turns what goes wrong in reading this file into an InputError."""
    file = name_of_file(path)
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeDecodeError) as error:
        raise InputError(f"{file} is damaged or cut short ({error}); give a whole copy") from None
    except IsADirectoryError:
        raise InputError(f"{file} is a directory; name its files, as in {Path(path, '*.yaml')}") from None
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}; name a file that can be read, or - for standard input") from None


def name_of_file(path: str) -> str:
    return "standard input" if path == "-" else path


def read_stream(
    stream: BinaryIO, file: str, pool: str | None, warn: Warn, around: Surroundings, advance: Advance
) -> Iterable[Statement]:
    """The name's ending gives the format; without a known one, the first line does."""
    head = [stream.readline()]
    if not (encoding := detect_encoding(head[0])).startswith("utf-8"):
        stream, head = BytesIO(_decoded(head[0] + stream.read(), encoding, file).encode()), []
    while not (first := b"".join(head[-1:]).removeprefix(b"\xef\xbb\xbf").strip()) and (line := stream.readline()):
        head.append(line)
    if not first:
        warn(f"{file} is empty")
    suffix = Path(file.lower().removesuffix(".gz")).suffix
    is_yaml = suffix in (".yaml", ".yml") or (suffix != ".json" and not _START_OF_JSON.match(first))
    if suffix in (".jsonl", ".ndjson") or (not is_yaml and is_event_line(first)):
        return read_lines(chain(head, stream), file, pool, advance)
    data = b"".join(head) + stream.read()
    documents = (read_yaml if is_yaml else read_json)(_decoded(data, "utf-8-sig", file), file)
    warnings: list[str] = []
    statements = read_documents(documents, file, pool, warnings.append, around)
    for warning in dict.fromkeys(warnings):
        warn(warning)
    advance(len(data))
    return statements


def _decoded(data: bytes, encoding: str, file: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{file}, line {line}: it is not text in {error.encoding.upper()}; save it as UTF-8") from None
