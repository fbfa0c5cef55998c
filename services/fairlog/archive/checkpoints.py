"""A pool's state at the end of a segment. Each part is compressed apart, as a question needs only some."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, get_args

import msgspec
from msgspec import Struct

from fairlog.archive.catalog import Catalog, Redaction, Segment
from fairlog.archive.files import Archive, DamagedArchiveError, compress, decompress, path_of
from fairlog.engine.pool import STATE_VERSION
from fairlog.readmodel.snapshot import SNAPSHOT_VERSION, PackedPool, pack_pool, unpack_pool

VERSION = f"1.{STATE_VERSION}.{SNAPSHOT_VERSION}"  # checkpoints of another are passed over
Part = Literal["engine", "ended", "subjects", "books"]
Parts = dict[Part, bytes]
PARTS: tuple[Part, ...] = get_args(Part)


class _File(Struct):
    head: str
    version: str
    parts: dict[str, bytes]


def last_readable(catalog: Catalog, segment: Segment) -> Segment:
    """That segment or the nearest before it whose checkpoint this release can read, or else NO_SEGMENT."""
    while segment.number and segment.version != VERSION:
        segment = catalog.before(segment)
    return segment


def pack_checkpoint(segment: Segment, parts: Parts) -> bytes:
    compressed = {str(name): compress(data) for name, data in parts.items()}
    return msgspec.msgpack.encode(_File(segment.head, segment.version, compressed))


def emptied(segment: Segment) -> bytes:
    """It has no version, so that every release passes over it."""
    return msgspec.msgpack.encode(_File(segment.head, "", {}))


def version_of(data: bytes) -> str:
    """It is empty for what is no checkpoint."""
    with suppress(ValueError):
        return msgspec.msgpack.decode(data, type=_File).version
    return ""


def is_of_another_release(data: bytes) -> bool:
    """A damaged one is not."""
    return version_of(data) not in ("", VERSION)


def parts_in(data: bytes, pool: str, segment: Segment, wanted: Iterable[Part]) -> Parts:
    path = path_of(pool, "checkpoints", segment.first)
    try:
        file = msgspec.msgpack.decode(data, type=_File)
        if file.head != segment.head:
            raise ValueError("it is that of another segment")
        return {name: decompress(file.parts[name], path) for name in wanted}
    except (ValueError, KeyError) as error:
        raise DamagedArchiveError(path, error) from None


def read_parts(archive: Archive, catalog: Catalog, segment: Segment, *wanted: Part) -> Parts:
    return parts_in(archive.read(path_of(catalog.pool, "checkpoints", segment.first)), catalog.pool, segment, wanted)


def packed_pool(parts: Parts) -> PackedPool:
    return PackedPool(parts["engine"], parts["ended"])


def after_redactions(parts: Parts, redactions: Iterable[Redaction]) -> Parts:
    viewed = unpack_pool(packed_pool(parts))
    for redaction in redactions:
        viewed.forget_payloads(redaction.workloads)
    packed = pack_pool(viewed)
    return parts | {"engine": packed.engine, "ended": packed.ended}
