"""The one way to read the past: from the live log, an archive or files, as lines or as a pool at some moment."""

import re
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import count, groupby
from operator import attrgetter
from typing import NamedTuple, TypeVar

from fairlog.archive.files import Archive, is_archive, open_archive
from fairlog.audit.files import file_lines
from fairlog.audit.following import Observer
from fairlog.audit.moments import Moment
from fairlog.audit.replica import Replica, ViewedReplica
from fairlog.engine.pool import Pool
from fairlog.errors import FairlogError, InputError
from fairlog.formats.fields import Warn
from fairlog.log.archived import ArchivedPool, read_archived
from fairlog.log.connection import connect
from fairlog.log.entries import Chain, DamagedLedgerError, Head, read_link
from fairlog.log.ledger import read_ledger
from fairlog.log.ledger_topic import LedgerReader
from fairlog.log.names import home_partition
from fairlog.log.topics import count_partitions
from fairlog.readmodel.reader import NotFoundError
from fairlog.readmodel.viewed import ViewedPool
from fairlog.settings import ArchiveSettings, Settings
from fairlog_schemas.parts import NAME_PATTERN

R = TypeVar("R", bound=Replica)
_LINES_PER_BATCH = 256


class PoolLine(NamedTuple):
    pool: str
    seq: int
    line: bytes  # the entry as `fairlog ledger` prints it, without the newline


@dataclass(frozen=True)
class Origin:
    """Where the past is: in `files`, behind `download`, or else in the live log of `settings` or of the environment.

    `files` may also name one archive. Standard input can be read only once.
    `advance` is told how many entries have been read.
    """

    files: tuple[str, ...] = ()
    settings: Settings | None = None
    download: Callable[[str | None], AsyncGenerator[list[PoolLine], None]] | None = None
    warn: Warn = field(default=lambda _: None)
    advance: Callable[[int], object] = field(default=lambda _: None)

    @property
    def live(self) -> Settings:
        return self.settings or Settings.from_environment()

    @property
    def archive(self) -> Archive | None:
        """The one that `files` names."""
        if not any(map(is_archive, self.files)):
            return None
        if len(self.files) > 1:
            raise InputError("an archive cannot be read together with other files; name it alone")
        return open_archive(ArchiveSettings.at(self.files[0]))

    def present_ms(self) -> int:
        """A pool's time stands still between events. Files have no present but their last entry."""
        return 0 if self.files else time.time_ns() // 1_000_000


async def read_lines(
    origin: Origin, pool: str | None = None, after: Head | None = None
) -> AsyncGenerator[list[PoolLine], None]:
    """Every entry of all pools, or of one `after` some entry, a list at a time, with the chain checked.

    Close it if you stop early.
    """
    check_pool_name(pool)
    if origin.archive:
        source = _from_archive(origin.archive, pool, after.seq if after else 0)
    elif origin.files or origin.download:
        source = origin.download(pool) if origin.download else _from_files(origin, pool)
    else:
        source = _from_kafka(origin, pool, {pool: after} if pool and after else {})
    async with aclosing(source) as batches:
        async for lines in batches:
            origin.advance(len(lines))
            yield [each for each in lines if each.seq > after.seq] if after else lines


async def archived_pool(origin: Origin, name: str) -> ArchivedPool | None:
    """None unless there is an archive that holds some of it."""
    check_pool_name(name)
    if archive := origin.archive:
        catalog = archive.catalog(name)
        return ArchivedPool(archive, catalog, catalog.end.last) if catalog.segments else None
    if origin.files or origin.download or origin.live.archive is None:
        return None
    async with connect(origin.live) as kafka:
        partition = home_partition(name, await count_partitions(kafka, kafka.names.ledger))
        return next(iter((await read_archived(kafka, partition, name)).pools), None)


async def pool_at(origin: Origin, name: str, at: Moment | None = None) -> Pool:
    """The pool's engine at that moment, or at the ledger's end. Raise NotFoundError if it had no entry by then."""
    return (await _replica_at(Replica, origin, name, at)).pool


async def view_at(origin: Origin, name: str, at: Moment | None = None) -> ViewedPool:
    """As `pool_at`, with the workloads that ended last. A MemoryReader can answer from it."""
    return (await _replica_at(ViewedReplica, origin, name, at)).viewed


async def views_at(origin: Origin, at: Moment | None = None) -> list[ViewedPool]:
    """Every pool that had an entry by then."""
    replicas: dict[str, ViewedReplica] = {}
    archive = origin.archive
    if not (origin.files or origin.download) and origin.live.archive:
        return await _live_views_at(origin, at)
    if archive:
        return [
            each.viewed
            for name in archive.pools()
            if (each := await _advanced(ViewedReplica, origin, name, at)).pool.seq
        ]
    async for lines in read_lines(origin):
        for name, own in groupby(lines, attrgetter("pool")):
            replica = replicas.get(name) or replicas.setdefault(name, ViewedReplica(name))
            if not replica.is_cut:
                replica.apply([each.line for each in own], at)
    return [replica.viewed for _, replica in sorted(replicas.items()) if replica.pool.seq]


async def _live_views_at(origin: Origin, at: Moment | None) -> list[ViewedPool]:
    """Of Kafka it reads only the tail, to learn of pools that the archive has yet to hear of."""
    names: set[str] = set()
    async with connect(origin.live) as kafka:
        for partition in range(await count_partitions(kafka, kafka.names.ledger)):
            archived = await read_archived(kafka, partition, None, at_one_cut=True)
            names.update(archived.rest.seqs)
            async for lines in LedgerReader(kafka, {partition: archived.rest.offset}).read_to_end():
                names.update(each.pool for each in lines)
    replicas = [await _advanced(ViewedReplica, origin, name, at) for name in sorted(names)]
    return [each.viewed for each in replicas if each.pool.seq]


async def read_into(origin: Origin, replica: Replica, at: Moment | None, observe: Observer | None = None) -> None:
    """The replica's next entries, up to the moment. Raise NotFoundError if the pool has none by then."""
    await _read_into(origin, replica, at, observe)
    _require_reached(replica, at)


async def _read_into(origin: Origin, replica: Replica, at: Moment | None, observe: Observer | None = None) -> None:
    pool = replica.pool
    async with aclosing(read_lines(origin, pool.name, Head(pool.seq, pool.head))) as batches:
        async for lines in batches:
            replica.apply([each.line for each in lines], at, observe)
            if replica.is_cut:
                break


async def _replica_at(kind: type[R], origin: Origin, name: str, at: Moment | None) -> R:
    _require_reached(replica := await _advanced(kind, origin, name, at), at)
    return replica


async def _advanced(kind: type[R], origin: Origin, name: str, at: Moment | None) -> R:
    check_pool_name(name)
    replica = kind(name)
    if origin.archive:
        if pool := await archived_pool(origin, name):
            await replica.take_archived(pool, at)
    elif origin.files or origin.download:
        await _read_into(origin, replica, at)
    else:
        async with connect(origin.live) as kafka:
            replica = await kind.from_snapshot(kafka, name, at)
            await replica.advance(kafka, at, origin.advance)
    return replica


def _require_reached(replica: Replica, at: Moment | None) -> None:
    if not replica.has_reached(at):
        raise no_pool(replica.pool.name)


def no_pool(name: str) -> NotFoundError:
    return NotFoundError(f'pool "{name}" has no entries; choose another with --pool (`fairlog get pools` lists them)')


def check_pool_name(name: str | None) -> None:
    if name is not None and not re.fullmatch(NAME_PATTERN, name):
        raise InputError(f"{name!a} is no pool's name; write one that matches {NAME_PATTERN}")


async def _from_archive(archive: Archive, pool: str | None, after: int) -> AsyncGenerator[list[PoolLine], None]:
    for name in [pool] if pool else archive.pools():
        catalog, seqs = archive.catalog(name), count(after + 1)
        for lines in archive.lines_between(catalog, after, catalog.end.last):
            yield [PoolLine(name, next(seqs), line) for line in lines]


async def _from_kafka(origin: Origin, pool: str | None, after: dict[str, Head]) -> AsyncGenerator[list[PoolLine], None]:
    async with aclosing(read_ledger(origin.live, pool=pool, after=after)) as batches:
        async for found in batches:
            yield [PoolLine(each.pool, each.seq, each.line) for each in found]


async def _from_files(origin: Origin, pool: str | None) -> AsyncGenerator[list[PoolLine], None]:
    chain, lines = Chain(), []
    try:
        for line, file, number in file_lines(origin.files, pool=pool, warn=origin.warn):
            try:
                link = read_link(line)
                if pool in (None, link.pool):
                    chain.add(link, line)
                    lines.append(PoolLine(link.pool, link.seq, line))
            except DamagedLedgerError as error:
                raise InputError(f"{file}, line {number}: {error}; give a whole, unchanged ledger") from None
            if len(lines) == _LINES_PER_BATCH:
                yield lines
                lines = []
    except FairlogError:
        yield lines  # a question about an earlier moment still has its answer
        raise
    yield lines
