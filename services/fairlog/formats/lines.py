"""Events as JSON lines, streamed. Each keeps its own bytes."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import msgspec
from msgspec import Raw

from fairlog.errors import InputError
from fairlog.formats.statements import Statement
from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.events import DEFAULT_POOL
from fairlog_schemas.records import Record, UnreadableRecordError, read_record

_FIELDS = msgspec.json.Decoder(dict[str, Raw])
NOT_AN_EVENT = (
    "this is a ledger's entry, not an event; give a ledger, in a file of its own, to --from or to `fairlog restore`"
)
_UTF8_MARK = b"\xef\xbb\xbf"  # also in mid-file, where files were joined


def is_event_line(line: bytes) -> bool:
    """Whether a file that starts with this line holds an event on each."""
    line = line.partition(b"\r")[0].rstrip()
    try:
        keys = _FIELDS.decode(line).keys()
    except (ValueError, RecursionError):
        return line.startswith(b"{") and line.endswith(b"}")  # a broken one, which is reported with its line
    return "type" in keys or not keys & {"apiVersion", "kind", "partitions"}


def is_entry(line: bytes) -> bool:
    """Whether it is a line of a ledger, even a damaged one."""
    try:
        keys = _FIELDS.decode(line).keys()
    except (ValueError, RecursionError):
        return line.startswith(b'{"pool":') and b',"seq":' in line
    return "type" not in keys and bool(keys & {"decisions", "prev"})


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
        record = _record_in_pool(json, pool)
    except UnreadableRecordError as error:
        hint = ", or end the file's name with .json if events span lines or are in a list" * _opens_json(json)
        raise InputError(f"{file}, line {line}: {error}{hint}") from None
    if isinstance(record.event, Rejected) and is_entry(json):
        raise InputError(f"{file}, line {line}: {NOT_AN_EVENT}")
    return Statement(record, file, line)


def _opens_json(line: bytes) -> bool:
    return line == b"{" or line.startswith(b"[")


def _record_in_pool(json: bytes, pool: str | None) -> Record:
    """An event that names no pool gets `pool`, in its bytes too, because they are what is sent and recorded."""
    record = read_record(json)
    if pool is None or pool == DEFAULT_POOL or record.pool != DEFAULT_POOL:
        return record
    if bytes(_FIELDS.decode(record.json).get("pool", b"null")) != b"null":
        return record
    return read_record(with_field(record.json, "pool", pool))


def with_field(json: bytes, name: str, value: str) -> bytes:
    """The other fields keep their bytes."""
    return encode({**_FIELDS.decode(json), name: value})
