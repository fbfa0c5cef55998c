"""What a projector's snapshot holds: each pool's engine, and its workloads that ended lately."""

from msgspec import Struct

from fairlog.engine.pool import Pool
from fairlog.readmodel.keys import LAYOUT
from fairlog.readmodel.viewed import ViewedPool
from fairlog.readmodel.views import WorkloadView
from fairlog_schemas.codec import decoder, encode

SNAPSHOT_VERSION = f"view-{LAYOUT}"
_ENDED = decoder(list[WorkloadView])


class PackedPool(Struct, frozen=True):
    engine: bytes
    ended: bytes


class PartitionSnapshot(Struct, frozen=True):
    ended_after_ms: int
    pools: dict[str, PackedPool]


def pack_pool(viewed: ViewedPool) -> PackedPool:
    return PackedPool(viewed.pool.snapshot(), encode(list(viewed.ended.values())))


def unpack_pool(packed: PackedPool) -> ViewedPool:
    return ViewedPool(Pool.restore(packed.engine, track_changes=True), _ENDED.decode(packed.ended))
