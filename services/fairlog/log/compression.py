"""Compressing and unpacking a batch of records, with each of Kafka's codecs."""

import gzip
import mmap
from collections.abc import Callable
from io import BytesIO
from typing import Any, NamedTuple

import cramjam

from fairlog.log.internals import calc_crc32c, lz4_decode, lz4_encode, snappy_decode, snappy_encode

HEADER_BYTES = 61
MOST_UNPACKED_BYTES = 64 * 1024 * 1024
_LENGTH = slice(8, 12)  # of all that follows it
_CHECKSUM = slice(17, 21)  # likewise
_CODEC_BYTE, _CODEC_BITS = 22, 0b111


class _Codec(NamedTuple):
    compress: Callable[[bytes], Any]
    unpack: Callable[[bytes], Any]


def _gunzip(data: bytes) -> bytes:
    with gzip.open(BytesIO(data)) as stream:
        body = stream.read(MOST_UNPACKED_BYTES + 1)
    if len(body) > MOST_UNPACKED_BYTES:
        raise ValueError("the batch is too large")
    return body


def _unzstd(data: bytes) -> bytes:
    with mmap.mmap(-1, MOST_UNPACKED_BYTES) as room:  # only the pages that are written cost anything
        return room[: cramjam.zstd.decompress_into(data, room)]


# In the order of Kafka's numbers for them. The levels are low, as higher ones take several times as long for little.
# Snappy and LZ4 cannot pack enough into one batch to exhaust memory. Gzip and Zstandard can.
_CODECS = {
    "none": _Codec(bytes, bytes),
    "gzip": _Codec(lambda data: cramjam.gzip.compress(data, level=1), _gunzip),
    "snappy": _Codec(snappy_encode, snappy_decode),
    "lz4": _Codec(lambda data: lz4_encode(data, level=2), lz4_decode),
    "zstd": _Codec(lambda data: cramjam.zstd.compress(data, level=3), _unzstd),
}
_NAMES = list(_CODECS)


def compressed(codec: str, batch: bytes) -> bytes:
    """A batch that would not shrink is left as it is."""
    body = bytes(_CODECS[codec].compress(batch[HEADER_BYTES:]))
    if HEADER_BYTES + len(body) >= len(batch):
        return batch
    packed = _with_body(batch, codec, body)
    checksum: int = calc_crc32c(checked := packed[_CHECKSUM.stop :])
    return packed[: _CHECKSUM.start] + checksum.to_bytes(4) + checked


def unpacked(batch: bytes) -> bytes:
    """Its checksum no longer holds. Each codec has errors of its own."""
    codec = _CODECS[_NAMES[batch[_CODEC_BYTE] & _CODEC_BITS]]
    return _with_body(batch, "none", bytes(codec.unpack(batch[HEADER_BYTES:])))


def _with_body(batch: bytes, codec: str, body: bytes) -> bytes:
    header = bytearray(batch[:HEADER_BYTES])
    header[_LENGTH] = (HEADER_BYTES - _LENGTH.stop + len(body)).to_bytes(4)
    header[_CODEC_BYTE] = header[_CODEC_BYTE] & ~_CODEC_BITS | _NAMES.index(codec)
    return bytes(header) + body
