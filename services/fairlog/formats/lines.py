"""Events as JSON lines, streamed. Each keeps its own bytes."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import msgspec
from msgspec import Raw

from fairlog.errors import InputError
from fairlog.formats.statements import Statement
from fairlog_schemas.codec import encode
from fairlog_schemas.events import DEFAULT_POOL
from fairlog_schemas.records import Record, UnreadableRecordError, read_record

_FIELDS = msgspec.json.Decoder(dict[str, Raw])
_UTF8_MARK = b"\xef\xbb\xbf"  # also in mid-file, where files were joined


def is_event_line(line: bytes) -> bool:
    """Whether a file that starts with this line holds an event on each."""
    line = line.partition(b"\r")[0].rstrip()
    try:
        keys = _FIELDS.decode(line).keys()
    except (ValueError, RecursionError):
        return line.startswith(b"{") and line.endswith(b"}")  # a broken one, which is reported with its line
    return "type" in keys or not keys & {"apiVersion", "kind", "partitions"}


def read_lines(
    lines: Iterable[bytes], file: str, pool: str | None, advance: Callable[[int], object]
) -> Iterator[Statement]:
    """Any line ending will do, and blank lines are skipped."""
    for number, line in enumerate(chain.from_iterable(map(bytes.splitlines, lines)), 1):
        advance(len(line) + 1)
        if json := line.removeprefix(_UTF8_MARK).strip():
            yield read_event(json, file, number, pool)


def read_event(json: bytes, file: str, line: int, pool: str | None) -> Statement:
    try:
        return Statement(_record_in_pool(json, pool), file, line)
    except UnreadableRecordError as error:
        raise InputError(f"{file}, line {line}: {error}") from None


def _record_in_pool(json: bytes, pool: str | None) -> Record:
    """An event that names no pool gets `pool`, in its bytes too, because they are what is sent and recorded."""
    record = read_record(json)
    if pool is None or pool == DEFAULT_POOL or record.pool != DEFAULT_POOL:
        return record
    fields = _FIELDS.decode(record.json)
    if bytes(fields.get("pool", b"null")) != b"null":
        return record
    return read_record(encode({**fields, "pool": pool}))
