"""From the bytes of a fetch to its committed records.

aiokafka's consumer stops for good at a record whose header name is not UTF-8, so the batches are opened here.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from aiokafka import codec
from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import DefaultRecordBatch
from aiokafka.record.util import decode_varint_py

_SIZE = struct.Struct(">8xI")  # after the first offset: how many bytes follow
_HEADER_BYTES = 61
_ABORT_KEY = b"\0\0\0\0"
_DECOMPRESS = {0: bytes, 1: codec.gzip_decode, 2: codec.snappy_decode, 3: codec.lz4_decode, 4: codec.zstd_decode}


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
    data: bytes, aborted: Sequence[tuple[int, int]], offset: int, most: int
) -> tuple[list[Stored], int]:
    """The records from `offset` on, to the end of the batch that makes them `most`, and the offset after those.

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
            found = _records(batch, raw)
            records += found if batch.base_offset >= offset else [one for one in found if one.offset >= offset]
        offset = max(offset, batch.next_offset)
        if len(records) >= most:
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


def _records(batch: Any, raw: bytes) -> list[Stored]:
    try:
        return list(batch)
    except Exception:  # each codec has errors of its own
        try:
            return list(_without_headers(batch, raw))
        except Exception:
            offsets = range(batch.base_offset, batch.next_offset)
            return [PlainRecord(offset, batch.max_timestamp, None, None) for offset in offsets]


def _without_headers(batch: Any, raw: bytes) -> Iterator[Stored]:
    body = bytes(_DECOMPRESS[batch.compression_type](raw[_HEADER_BYTES:]))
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
