"""From the bytes of a fetch to its committed records.

aiokafka's consumer stops for good at a record whose header name is not UTF-8, and unpacks a batch of any size,
so the batches are opened here.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from fairlog.log.compression import HEADER_BYTES, MOST_UNPACKED_BYTES, unpacked
from fairlog.log.internals import DefaultRecordBatch, decode_varint_py

_SIZE = struct.Struct(">8xI")  # after the first offset: how many bytes follow
_ABORT_KEY = b"\0\0\0\0"
_COUNT_BYTES = slice(57, 61)


class ChecksumError(Exception):
    """The first batch is not as it was written."""


class Stored(Protocol):
    """A record in a partition."""

    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int: ...
    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def headers(self) -> Sequence[tuple[str, bytes | None]]: ...


class PlainRecord(NamedTuple):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]] = ()


def committed_records(
    data: bytes, aborted: Sequence[tuple[int, int]], offset: int, most_bytes: int
) -> tuple[list[Stored], int]:
    """The records from `offset` on, to the end of the batch that makes them `most_bytes`, and the offset after those.

    `aborted` holds the producer and the first offset of each aborted transaction.
    """
    upcoming = sorted(aborted, key=lambda transaction: -transaction[1])
    aborting: set[int] = set()
    records: list[Stored] = []
    first = offset
    for raw in _whole_batches(data):
        batch = DefaultRecordBatch(raw)
        if not batch.validate_crc():
            if offset == first:
                raise ChecksumError
            break
        while upcoming and upcoming[-1][1] < batch.next_offset:
            aborting.add(upcoming.pop()[0])
        if batch.is_control_batch:
            if batch.producer_id in aborting and any(marker.key == _ABORT_KEY for marker in batch):
                aborting.remove(batch.producer_id)
        elif not (batch.is_transactional and batch.producer_id in aborting):
            found, size_bytes = _records(batch, raw)
            most_bytes -= size_bytes
            records += found if batch.base_offset >= offset else [one for one in found if one.offset >= offset]
        offset = max(offset, batch.next_offset)
        if most_bytes <= 0:
            break
    return records, offset


def _whole_batches(data: bytes) -> Iterator[bytes]:
    start = 0
    while start + _SIZE.size <= len(data):
        end = start + _SIZE.size + _SIZE.unpack_from(data, start)[0]
        if end > len(data):
            return
        yield data[start:end]
        start = end


def _records(batch: Any, raw: bytes) -> tuple[list[Stored], int]:
    """The records, and their size in bytes. Those that cannot be had come without a value."""
    try:
        plain = unpacked(raw)
        try:
            records = list(DefaultRecordBatch(plain))
        except UnicodeDecodeError:
            records = list(_without_headers(batch, plain[HEADER_BYTES:]))
        return _numbered(records, batch, int.from_bytes(raw[_COUNT_BYTES])), len(plain) - HEADER_BYTES
    except Exception:  # each codec has errors of its own
        offsets = range(batch.base_offset, batch.next_offset)
        return [PlainRecord(offset, batch.max_timestamp, None, None) for offset in offsets], MOST_UNPACKED_BYTES


def _numbered(records: list[Stored], batch: Any, count: int) -> list[Stored]:
    """A producer numbers the records within its batch. A wrong number would move our position past other events."""
    if len(records) != count:
        raise ValueError("the batch does not hold as many records as it says")
    offsets = range(batch.base_offset, batch.next_offset)
    is_compacted = count < len(offsets)
    if is_compacted or [record.offset for record in records] == list(offsets):
        return records
    pairs = zip(offsets, records, strict=True)
    return [PlainRecord(offset, one.timestamp, one.key, one.value, one.headers) for offset, one in pairs]


def _without_headers(batch: Any, body: bytes) -> Iterator[Stored]:
    start = 0
    while start < len(body):
        size, start = decode_varint_py(body, start)
        _, at = decode_varint_py(body, start + 1)  # after the attributes comes a time, which the broker's replaces
        offset_delta, at = decode_varint_py(body, at)
        key, at = _sized(body, at)
        value, at = _sized(body, at)
        yield PlainRecord(batch.base_offset + offset_delta, batch.max_timestamp, key, value)
        start = max(start + size, at)


def _sized(body: bytes, at: int) -> tuple[bytes | None, int]:
    size, at = decode_varint_py(body, at)
    return (None, at) if size < 0 else (body[at : at + size], at + size)
