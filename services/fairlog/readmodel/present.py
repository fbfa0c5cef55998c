"""The ledger's present end, for callers that must not act on an older state. Unlike the readers, this needs Kafka."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

import msgspec

from fairlog.engine.pool import Pool, SnapshotError
from fairlog.log.connection import connect
from fairlog.log.ledger import read_ledger
from fairlog.log.names import home_partition
from fairlog.log.snapshots import SnapshotStore
from fairlog.log.topics import count_partitions, open_log, read_log
from fairlog.readmodel.reader import Freshness, NoSuchPoolError
from fairlog.readmodel.snapshot import SNAPSHOT_VERSION, PackedPool, PartitionSnapshot
from fairlog.settings import Settings

if TYPE_CHECKING:
    from fairlog.readmodel.redis_reader import RedisReader

T = TypeVar("T")


class Restored(NamedTuple, Generic[T]):
    """`state` is None if the pool has no entry before `offsets`, from where the ledger is to be read on."""

    state: T | None
    offsets: dict[int, int]


async def wait_for_ledger_end(settings: Settings, reader: "RedisReader", pool: str | None, timeout_s: float) -> None:
    """Return once the view shows every entry, of one pool or of all, that was committed before this call."""
    async with connect(settings) as kafka:
        await count_partitions(kafka, kafka.names.ledger)  # looking must not make a log
        log = await open_log(kafka)
        partitions = range(log.partitions) if pool is None else [home_partition(pool, log.partitions)]
        # The high watermarks, as a commit returns before the committed ends have moved.
        ends = await kafka.end_offsets(kafka.names.ledger, partitions)
    await reader.wait_for_offsets(log.id, ends, timeout_s)
    if pool is not None and all(each.name != pool for each in (await reader.pools()).items):
        # A reader says that there is no such pool only when it sees every partition.
        await reader.wait_for_offsets(log.id, dict.fromkeys(range(log.partitions), 0), timeout_s)


async def current_pool(settings: Settings, name: str, advance: Callable[[int], object] = lambda _: None) -> Pool:
    """The pool's engine at the ledger's end. `advance` is told how many entries have been read after its snapshot."""
    restored = await latest_snapshot(settings, name, lambda packed: Pool.restore(packed.engine))
    pool = restored.state or Pool(name)
    async for lines in read_ledger(settings, pool=name, offsets=restored.offsets):
        advance(len(lines))
        for line in lines:
            pool.apply(line.line)
    if not pool.seq:
        raise NoSuchPoolError(name, Freshness())
    return pool


async def latest_snapshot(settings: Settings, name: str, unpack: Callable[[PackedPool], T]) -> Restored[T]:
    """The pool as the projectors last saved it."""
    async with connect(settings) as kafka:
        if (log := await read_log(kafka)) is None:
            return Restored(None, {})
        partition = home_partition(name, log.partitions)
        snapshot = await SnapshotStore(kafka, "projector", partition, log.id, SNAPSHOT_VERSION).load()
    if snapshot:
        packed = msgspec.msgpack.decode(snapshot.data, type=PartitionSnapshot).pools.get(name)
        with suppress(SnapshotError):  # of another version: the ledger has it all
            return Restored(unpack(packed) if packed else None, {partition: snapshot.offset})
    return Restored(None, {})
