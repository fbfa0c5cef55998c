"""The one way to read the past: from the live log or from files, as lines or as a pool at some moment."""

import re
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, TypeVar

from fairlog.audit.files import file_lines
from fairlog.audit.moments import Moment
from fairlog.audit.replica import Observer, Replica, ViewedReplica
from fairlog.engine.pool import Pool
from fairlog.errors import FairlogError, InputError
from fairlog.formats.fields import Warn
from fairlog.log.connection import connect
from fairlog.log.entries import Chain, DamagedLedgerError, read_link
from fairlog.log.ledger import read_ledger
from fairlog.readmodel.reader import NotFoundError
from fairlog.readmodel.viewed import ViewedPool
from fairlog.settings import Settings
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

    Standard input can be read only once. `advance` is told how many entries have been read.
    """

    files: tuple[str, ...] = ()
    settings: Settings | None = None
    download: Callable[[str | None], AsyncGenerator[list[PoolLine], None]] | None = None
    warn: Warn = field(default=lambda _: None)
    advance: Callable[[int], object] = field(default=lambda _: None)

    @property
    def live(self) -> Settings:
        return self.settings or Settings.from_environment()

    def present_ms(self) -> int:
        """A pool's time stands still between events. Files have no present but their last entry."""
        return 0 if self.files else time.time_ns() // 1_000_000


async def read_lines(origin: Origin, pool: str | None = None) -> AsyncGenerator[list[PoolLine], None]:
    """Every entry of one pool or of all, a list at a time, with the chain checked. Close it if you stop early."""
    check_pool_name(pool)
    source = _from_files if origin.files else _from_kafka
    async with aclosing(origin.download(pool) if origin.download else source(origin, pool)) as batches:
        async for lines in batches:
            origin.advance(len(lines))
            yield lines


async def pool_at(origin: Origin, name: str, at: Moment | None = None) -> Pool:
    """The pool's engine at that moment, or at the ledger's end. Raise NotFoundError if it had no entry by then."""
    return (await _replica_at(Replica, origin, name, at)).pool


async def view_at(origin: Origin, name: str, at: Moment | None = None) -> ViewedPool:
    """As `pool_at`, with the workloads that ended last. A MemoryReader can answer from it."""
    return (await _replica_at(ViewedReplica, origin, name, at)).viewed


async def views_at(origin: Origin, at: Moment | None = None) -> list[ViewedPool]:
    """Every pool that had an entry by then. It reads the whole ledger."""
    replicas: dict[str, ViewedReplica] = {}
    async for lines in read_lines(origin):
        for name, own in groupby(lines, attrgetter("pool")):
            replica = replicas.get(name) or replicas.setdefault(name, ViewedReplica(name))
            if not replica.is_cut:
                replica.apply([each.line for each in own], at)
    return [replica.viewed for _, replica in sorted(replicas.items()) if replica.pool.seq]


async def read_into(origin: Origin, replica: Replica, at: Moment | None, observe: Observer | None = None) -> None:
    """Every entry up to the moment, into a new replica. Raise NotFoundError if there is none."""
    async with aclosing(read_lines(origin, replica.pool.name)) as batches:
        async for lines in batches:
            replica.apply([each.line for each in lines], at, observe)
            if replica.is_cut:
                break
    _require_reached(replica, at)


async def _replica_at(kind: type[R], origin: Origin, name: str, at: Moment | None) -> R:
    check_pool_name(name)
    if origin.files or origin.download:
        await read_into(origin, replica := kind(name), at)
        return replica
    async with connect(origin.live) as kafka:
        replica = await kind.from_snapshot(kafka, name, at)
        await replica.advance(kafka, at, origin.advance)
    _require_reached(replica, at)
    return replica


def _require_reached(replica: Replica, at: Moment | None) -> None:
    if not replica.has_reached(at):
        raise no_pool(replica.pool.name)


def no_pool(name: str) -> NotFoundError:
    return NotFoundError(f'pool "{name}" has no entries; choose another with --pool (`fairlog get pools` lists them)')


def check_pool_name(name: str | None) -> None:
    if name is not None and not re.fullmatch(NAME_PATTERN, name):
        raise InputError(f"{name!a} is no pool's name; write one that matches {NAME_PATTERN}")


async def _from_kafka(origin: Origin, pool: str | None) -> AsyncGenerator[list[PoolLine], None]:
    async with aclosing(read_ledger(origin.live, pool=pool)) as batches:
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
