"""Holds the view in Redis against the pools that verifying rebuilds.

Redis moves on while the ledger is read. So it is copied first, and each answer is compared when its pool reaches the
entry that the answer was as of.
"""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from itertools import zip_longest
from typing import Any

from msgspec.structs import replace

from fairlog.audit.auditor import PoolAuditor
from fairlog.audit.findings import DifferenceError, first_difference
from fairlog.engine.queries import State
from fairlog.errors import UnavailableError
from fairlog.log.names import home_partition
from fairlog.log.topics import Log
from fairlog.readmodel.memory import MemoryReader
from fairlog.readmodel.reader import ENDED_STATES, MAX_PAGE_SIZE, STATES, NoSuchPoolError, Page, Table, WorkloadQuery
from fairlog.readmodel.redis_reader import RedisReader
from fairlog.readmodel.render.held_back import is_held_back
from fairlog.readmodel.render.workloads import workload_view
from fairlog.readmodel.viewed import TABLES, ViewedPool
from fairlog.readmodel.views import PoolView, WorkloadView
from fairlog.settings import Settings
from fairlog_schemas.codec import encode

_LIVE_STATES = tuple(state for state in STATES if state not in ENDED_STATES)
_Comparison = Callable[[ViewedPool], Awaitable[str | None]]  # it says what differs


class ViewCheck:
    """For each partition: `copy`, `check` after every entry, and `finish`."""

    def __init__(self, settings: Settings, log: Log, only: str | None, unchecked: list[str]) -> None:
        self._settings = settings
        self._log = log
        self._only = only
        self._unchecked = unchecked
        self._is_reachable = True
        self._offset = 0  # Redis claims to show the partition up to here
        self._seqs: dict[str, int] = {}
        self._due: defaultdict[tuple[str, int], list[_Comparison]] = defaultdict(list)

    async def copy(self, partition: int) -> None:
        self._forget()
        if not self._is_reachable:
            return
        try:
            async with RedisReader.open(self._settings) as reader:
                await self._copy(reader, partition)
        except (UnavailableError, NoSuchPoolError) as error:
            self._forget()
            self._is_reachable = False
            self._unchecked.append(f"Redis was not compared: {error}")
        except ValueError as error:
            raise _differs(f"it holds something that is no view ({error})", self._only, None) from None

    async def begin_at(self, checked: PoolAuditor) -> None:
        """For a pool whose earlier entries were verified in the archive."""
        pool = checked.pool
        for name, seq in [each for each in self._due if each[0] == pool.name and each[1] < pool.seq]:
            del self._due[name, seq]
            self._unchecked.append(f"Redis was not compared for pool {name}, where it is behind the archive")
        await self.check(checked, self._offset + 1)

    async def check(self, checked: PoolAuditor, next_offset: int) -> None:
        pool = checked.pool
        if next_offset <= self._offset and self._seqs.get(pool.name, 0) < pool.seq:
            raise _differs("it has passed this entry, and does not show it", pool.name, pool.seq)
        if comparisons := self._due.pop((pool.name, pool.seq), None):
            viewed = ViewedPool(pool)
            for compare in comparisons:
                if difference := await compare(viewed):
                    raise _differs(difference, pool.name, pool.seq)
            checked.report.redis_seq = pool.seq

    def finish(self) -> None:
        for pool, seq in self._due:
            raise _differs("it shows this entry, which the ledger lacks", pool, seq)

    def _forget(self) -> None:
        self._offset = 0
        self._seqs.clear()
        self._due.clear()

    async def _copy(self, reader: RedisReader, partition: int) -> None:
        progress = await reader.progress()
        if progress.log != self._log.id or partition not in progress.ready:
            self._unchecked.append("Redis was not compared where no projector has built its view yet")
            return
        self._offset = progress.positions[partition].offset
        for summary in (await reader.pools()).items:
            name = summary.name
            if self._only in (None, name) and home_partition(name, self._log.partitions) == partition:
                self._seqs[name] = summary.seq
                self._due[name, summary.seq].append(partial(_compare_summary, summary))
                await self._copy_pool(reader, name)

    async def _copy_pool(self, reader: RedisReader, name: str) -> None:
        for table in TABLES:
            rows = await reader.rows(name, table)
            self._due[name, rows.view.seq or 0].append(partial(_compare_rows, table, rows))
        after = None
        while True:
            page = await reader.workloads(name, WorkloadQuery(states=_LIVE_STATES, limit=MAX_PAGE_SIZE, after=after))
            self._due[name, page.view.seq or 0].append(partial(_compare_workloads, page))
            if (after := page.next) is None:
                return


async def _compare_summary(found: PoolView, viewed: ViewedPool) -> str | None:
    """How many ended workloads it keeps is the projector's choice."""
    state = viewed.pool.state
    counts = Counter(workload_view(state, workload).state for workload in state.workloads.values())
    counts.update({ended: found.workloads.get(ended, 0) for ended in ENDED_STATES})
    return _compare("the pool's summary", [found], [viewed.summary(counts)])


async def _compare_rows(table: Table[Any], found: Page[Any], viewed: ViewedPool) -> str | None:
    expected = await MemoryReader([viewed]).rows(viewed.pool.name, table)
    return _compare(table.name, found.items, expected.items)


async def _compare_workloads(found: Page[WorkloadView], viewed: ViewedPool) -> str | None:
    state = viewed.pool.state
    if found.total != len(state.workloads):
        return f"it lists {found.total:,} live workloads, but the ledger gives {len(state.workloads):,}"
    places = _places(state)
    expected = (viewed.workload(f"{view.namespace}/{view.name}") for view in found.items)
    return _compare("workloads", found.items, (view and replace(view, place=places.get(view.uid)) for view in expected))


def _places(state: State) -> dict[int, int]:
    lengths: Counter[object] = Counter()
    places = {}
    in_line = (each for each in state.workloads.values() if each.queued_in and not is_held_back(state, each))
    for workload in sorted(in_line, key=lambda each: each.rank):
        lengths[workload.queued_in] += 1
        places[workload.uid] = lengths[workload.queued_in]
    return places


def _compare(title: str, found: Iterable[Any], expected: Iterable[Any]) -> str | None:
    for ours, theirs in zip_longest(found, expected):
        if ours != theirs and (difference := first_difference(encode(ours), encode(theirs))):
            path, shown, due = difference
            where = " ".join(filter(None, (title, getattr(ours or theirs, "name", None), path and f"at {path}")))
            return f"in {where} it has {shown}, but the ledger gives {due}"
    return None


def _differs(message: str, pool: str | None, seq: int | None) -> DifferenceError:
    cure = "delete fairlog's keys there, and a projector builds them again"
    return DifferenceError("redis", f"Redis disagrees: {message}; if the ledger is right, {cure}", pool, seq)
