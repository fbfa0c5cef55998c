"""The ledger's present end, for callers that must not act on an older state. Unlike the readers, this needs Kafka."""

from contextlib import suppress

import msgspec

from fairlog.engine.pool import Pool, SnapshotError
from fairlog.log.connection import Kafka, connect
from fairlog.log.ledger import LedgerReader
from fairlog.log.names import home_partition
from fairlog.log.snapshots import SnapshotStore
from fairlog.log.topics import Log, count_partitions, open_log
from fairlog.readmodel.reader import Freshness, NoSuchPoolError
from fairlog.readmodel.redis_reader import RedisReader
from fairlog.readmodel.snapshot import SNAPSHOT_VERSION, PartitionSnapshot
from fairlog.settings import Settings


async def wait_for_ledger_end(settings: Settings, reader: RedisReader, pool: str | None, timeout_s: float) -> None:
    """Return once the view shows every entry, of one pool or of all, that was committed before this call."""
    async with connect(settings) as kafka:
        log = await _existing_log(kafka)
        partitions = range(log.partitions) if pool is None else [home_partition(pool, log.partitions)]
        # The high watermarks, as a commit returns before the committed ends have moved.
        ends = await kafka.end_offsets(kafka.names.ledger, partitions)
    await reader.wait_for_offsets(log.id, ends, timeout_s)
    if pool is not None and all(each.name != pool for each in (await reader.pools()).items):
        # A reader says that there is no such pool only when it sees every partition.
        await reader.wait_for_offsets(log.id, dict.fromkeys(range(log.partitions), 0), timeout_s)


async def current_pool(settings: Settings, name: str) -> Pool:
    """The pool's engine at the ledger's end, from the projectors' latest snapshot and the entries after it."""
    async with connect(settings) as kafka:
        log = await _existing_log(kafka)
        partition = home_partition(name, log.partitions)
        pool, offset = Pool(name), 0
        if snapshot := await SnapshotStore(kafka, "projector", partition, log.id, SNAPSHOT_VERSION).load():
            packed = msgspec.msgpack.decode(snapshot.data, type=PartitionSnapshot).pools.get(name)
            with suppress(SnapshotError):  # of another version: the ledger has it all
                pool, offset = Pool.restore(packed.engine) if packed else pool, snapshot.offset
        async for lines in LedgerReader(kafka, {partition: offset}, pool=name).read_to_end():
            for line in lines:
                pool.apply(line.line)
    if not pool.seq:
        raise NoSuchPoolError(name, Freshness())
    return pool


async def _existing_log(kafka: Kafka) -> Log:
    await count_partitions(kafka, kafka.names.ledger)  # looking must not make a log
    return await open_log(kafka)
