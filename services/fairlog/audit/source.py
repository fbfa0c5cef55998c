"""The one way to read the past: from the live log or from files, as lines or as a pool at some moment."""

import re
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from fairlog.audit.files import file_lines
from fairlog.audit.moments import Moment
from fairlog.engine.pool import Pool
from fairlog.errors import FairlogError, InputError
from fairlog.formats.fields import Warn
from fairlog.log.entries import Chain, DamagedLedgerError, read_link
from fairlog.readmodel.reader import NoSuchPoolError, NotFoundError
from fairlog.readmodel.snapshot import unpack_pool
from fairlog.readmodel.viewed import ViewedPool
from fairlog.settings import Settings
from fairlog_schemas.parts import NAME_PATTERN
from fairlog_schemas.times import parse_time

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

    @property
    def is_kafka(self) -> bool:
        return not self.files and self.download is None

    def present_ms(self) -> int:
        """A pool's time stands still between events. Files have no present but their last entry."""
        return 0 if self.files else time.time_ns() // 1_000_000


class _Timed(msgspec.Struct, gc=False):
    time: str


_TIMED = msgspec.json.Decoder(_Timed)


async def read_lines(origin: Origin, pool: str | None = None) -> AsyncGenerator[list[PoolLine], None]:
    """Every entry of one pool or of all, a list at a time, with the chain checked. Close it if you stop early."""
    async with aclosing(_lines_from(origin, pool, {})) as batches:
        async for lines in batches:
            yield lines


async def pool_at(origin: Origin, name: str, at: Moment | None = None) -> Pool:
    """The pool's engine at that moment, or at the ledger's end. Raise NotFoundError if it had no entry by then."""
    if at or not origin.is_kafka:
        pool = (await view_at(origin, name, at)).pool
        pool.state.changes = None
        return pool
    from fairlog.readmodel.present import current_pool

    check_pool_name(name)
    try:
        return await current_pool(origin.live, name, origin.advance)
    except NoSuchPoolError:
        raise no_pool(name) from None


async def view_at(origin: Origin, name: str, at: Moment | None = None) -> ViewedPool:
    """As `pool_at`, with the workloads that ended last. A MemoryReader can answer from it."""
    check_pool_name(name)
    viewed, offsets = _new(name), dict[int, int]()
    if origin.is_kafka:
        viewed, offsets = await from_snapshot(origin.live, name, at) or (viewed, offsets)
    is_cut = False
    async with aclosing(_lines_from(origin, name, offsets)) as batches:
        async for lines in batches:
            if is_cut := not _apply_until(viewed, lines, at):
                break
    require_reached(viewed.pool, at, is_cut=is_cut)
    return viewed


def require_reached(pool: Pool, at: Moment | None, *, is_cut: bool) -> None:
    """For a pool that has been read up to that moment. `is_cut` says that later entries were left out."""
    if not pool.seq and is_cut:
        raise NotFoundError(f'pool "{pool.name}" had no entry by {at}; ask about a later moment')
    if not pool.seq:
        raise no_pool(pool.name)
    if at and at.seq and at.seq > pool.seq:
        raise NotFoundError(f'pool "{pool.name}" ends at seq {pool.seq}; ask about that or an earlier one')


async def views_at(origin: Origin, at: Moment | None = None) -> list[ViewedPool]:
    """Every pool that had an entry by then. It reads the whole ledger."""
    pools: dict[str, ViewedPool] = {}
    async for lines in read_lines(origin):
        for line in lines:
            _apply_until(pools.get(line.pool) or pools.setdefault(line.pool, _new(line.pool)), [line], at)
    return [viewed for _, viewed in sorted(pools.items()) if viewed.pool.seq]


def no_pool(name: str) -> NotFoundError:
    return NotFoundError(f'pool "{name}" has no entries; choose another with --pool (`fairlog get pools` lists them)')


def check_pool_name(name: str | None) -> None:
    if name is not None and not re.fullmatch(NAME_PATTERN, name):
        raise InputError(f"{name!a} is no pool's name; write one that matches {NAME_PATTERN}")


def _new(name: str) -> ViewedPool:
    return ViewedPool(Pool(name, track_changes=True))


def _apply_until(viewed: ViewedPool, lines: list[PoolLine], at: Moment | None) -> bool:
    """Whether all of the lines were by that moment."""
    try:
        for line in lines:
            if at and not at.includes(line.seq, 0 if at.time_ms is None else time_ms_of(line)):
                return False
            viewed.apply(line.line)
    finally:
        viewed.take_changes()
    return True


def time_ms_of(line: PoolLine) -> int:
    try:
        return parse_time(_TIMED.decode(line.line).time)
    except ValueError as error:
        raise DamagedLedgerError(f"seq {line.seq} of pool {line.pool} has no usable time ({error})") from None


async def _lines_from(
    origin: Origin, pool: str | None, offsets: dict[int, int]
) -> AsyncGenerator[list[PoolLine], None]:
    check_pool_name(pool)
    if origin.files:
        for lines in _from_files(origin, pool):
            origin.advance(len(lines))
            yield lines
        return
    if origin.download:
        async with aclosing(origin.download(pool)) as downloaded:
            async for lines in downloaded:
                origin.advance(len(lines))
                yield lines
        return
    from fairlog.log.ledger import read_ledger

    async with aclosing(read_ledger(origin.live, pool=pool, offsets=offsets)) as batches:
        async for found in batches:
            origin.advance(len(found))
            yield [PoolLine(each.pool, each.seq, each.line) for each in found]


def _from_files(origin: Origin, pool: str | None) -> Iterator[list[PoolLine]]:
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


async def from_snapshot(settings: Settings, name: str, at: Moment | None) -> tuple[ViewedPool, dict[int, int]] | None:
    """The projectors' latest snapshot and where to read on, unless it is later than the moment."""
    from fairlog.readmodel.present import latest_snapshot

    restored, offsets = await latest_snapshot(settings, name, unpack_pool)
    viewed = restored or _new(name)
    return (viewed, offsets) if offsets and (at is None or at.includes(viewed.pool.seq, viewed.pool.time_ms)) else None
