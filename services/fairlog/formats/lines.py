"""Events as JSON lines, streamed. Each keeps its own bytes."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Raw

from fairlog.errors import InputError
from fairlog_schemas.codec import encode
from fairlog_schemas.events import DEFAULT_POOL
from fairlog_schemas.records import Record, UnreadableRecordError, read_record

_FIELDS = msgspec.json.Decoder(dict[str, Raw])
_UTF8_MARK = b"\xef\xbb\xbf"  # also in mid-file, where files were joined


def read_lines(lines: Iterable[bytes], file: str, pool: str | None) -> Iterator[tuple[int, Record]]:
    """Each event with its line number. Blank lines are skipped."""
    for number, line in enumerate(lines, 1):
        if json := line.removeprefix(_UTF8_MARK).strip():
            try:
                yield number, record_in_pool(json, pool)
            except UnreadableRecordError as error:
                raise InputError(f"{file}, line {number}: {error}") from None


def record_in_pool(json: bytes, pool: str | None) -> Record:
    """An event that names no pool gets `pool`, in its bytes too, because they are what is sent and recorded."""
    record = read_record(json)
    if pool is None or pool == DEFAULT_POOL or record.pool != DEFAULT_POOL:
        return record
    fields = _FIELDS.decode(record.json)
    if bytes(fields.get("pool", b"null")) != b"null":
        return record
    return read_record(encode({**fields, "pool": pool}))
