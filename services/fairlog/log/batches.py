"""From the bytes of a fetch to its committed records.

aiokafka's consumer stops for good at a record whose header name is not UTF-8, and unpacks a batch of any size,
so the batches are opened here.
"""

import gzip
import mmap
import struct
from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from typing import Any, NamedTuple, Protocol

import cramjam
from aiokafka import codec
from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import DefaultRecordBatch
from aiokafka.record.util import decode_varint_py

_SIZE = struct.Struct(">8xI")  # after the first offset: how many bytes follow
_HEADER_BYTES = 61
_ABORT_KEY = b"\0\0\0\0"
_CODEC_BYTE = 22
_COUNT_BYTES = slice(57, 61)
MOST_UNPACKED_BYTES = 64 * 1024 * 1024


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
    for raw in _whole_batches(data):
        batch = DefaultRecordBatch(raw)
        if not batch.validate_crc():
            raise CorruptRecordException(f"the batch at offset {batch.base_offset} fails its checksum")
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
        body = _DECOMPRESS[batch.compression_type](raw[_HEADER_BYTES:])
        try:
            records = list(DefaultRecordBatch(_plain_header(raw, len(body)) + body))
        except UnicodeDecodeError:
            records = list(_without_headers(batch, body))
        return _numbered(records, batch, int.from_bytes(raw[_COUNT_BYTES])), len(body)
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


def _plain_header(raw: bytes, body_bytes: int) -> bytes:
    header = bytearray(raw[:_HEADER_BYTES])
    header[8:12] = (_HEADER_BYTES - _SIZE.size + body_bytes).to_bytes(4)
    header[_CODEC_BYTE] &= ~0b111
    return bytes(header)


def _gunzip(data: bytes) -> bytes:
    with gzip.open(BytesIO(data)) as stream:
        body = stream.read(MOST_UNPACKED_BYTES + 1)
    if len(body) > MOST_UNPACKED_BYTES:
        raise ValueError("the batch is too large")
    return body


def _unzstd(data: bytes) -> bytes:
    with mmap.mmap(-1, MOST_UNPACKED_BYTES) as room:  # only the pages that are written cost anything
        return room[: cramjam.zstd.decompress_into(data, room)]


# Snappy and LZ4 cannot pack enough into one batch to exhaust memory. Gzip and Zstandard can.
_DECOMPRESS: dict[int, Callable[[bytes], bytes]] = {
    0: bytes,
    1: _gunzip,
    2: lambda data: bytes(codec.snappy_decode(data)),
    3: lambda data: bytes(codec.lz4_decode(data)),
    4: _unzstd,
}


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
