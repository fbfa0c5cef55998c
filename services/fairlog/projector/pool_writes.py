"""From what changed in one pool to the writes that bring Redis up to date."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from fairlog.readmodel.keys import WORKLOADS, Keys, rank_text, stored_workload
from fairlog.readmodel.reader import BUDGETS, HOLDING_STATES, QUEUES, Table
from fairlog.readmodel.store import Writes
from fairlog.readmodel.viewed import TABLES, ViewedPool
from fairlog.readmodel.views import QueueView, StoredBudget, WorkloadState, WorkloadView
from fairlog_schemas.codec import encode

_VIEWS_PER_WRITE = 2000


class _Shelf(NamedTuple):
    """What decides which indexes list a workload. Many workloads share one, and are moved together."""

    state: WorkloadState
    queue: str | None
    cluster_queue: str | None
    user: str
    group: str | None
    line: str | None


_Shelves = dict[_Shelf, dict[str, str]]  # the rank of each workload, by its key
_shelf = lru_cache(maxsize=16_384)(_Shelf)  # so that equal shelves are mostly one object


class PoolWriter:
    """Remembers what Redis holds of the pool, so that only differences are written."""

    def __init__(self, keys: Keys, viewed: ViewedPool) -> None:
        self.viewed = viewed
        self.queues: dict[str, QueueView] = {}
        self.budgets: dict[str, StoredBudget] = {}
        self._keys = keys
        self._pool = viewed.pool.name
        self._rows: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._listed: dict[str, tuple[_Shelf, str]] = {}  # with its rank, if it is in a line
        self._counts: Counter[WorkloadState] = Counter()

    def everything(self) -> Iterator[Writes]:
        """The whole pool, in steps of bounded size. Call it once, before `changes`."""
        self.viewed.take_changes()
        for table in TABLES:
            for keys in _chunks(self.viewed.keys(table)):
                self._write_rows(writes := Writes(), table, keys)
                yield writes
        for keys in _chunks(self.viewed.workload_keys()):
            self._write_workloads(writes := Writes(), keys)
            yield writes
        self._write_summary(writes := Writes())
        yield writes

    def changes(self, writes: Writes) -> None:
        workloads, rows = self.viewed.take_changes()
        self._write_workloads(writes, workloads)
        for table, keys in rows.items():
            self._write_rows(
                writes, table, {*self.viewed.keys(table), *self._rows[table.name]} if keys is None else keys
            )
        self._write_summary(writes)

    def _write_summary(self, writes: Writes) -> None:
        writes.pools[self._pool] = encode(self.viewed.summary(self._counts)).decode()

    def _write_rows(self, writes: Writes, table: Table[Any], keys: Iterable[str]) -> None:
        written = self._rows[table.name]
        measured: dict[str, Any] | None = self.queues if table is QUEUES else self.budgets if table is BUDGETS else None
        changed, gone = {}, []
        for key in keys:
            view = self.viewed.row(table, key)
            if view is None:
                if written.pop(key, None):
                    gone.append(key)
            elif (json := encode(view).decode()) != written.get(key):
                written[key] = changed[key] = json
            if measured is not None and view is not None:
                measured[key] = view
            elif measured is not None:
                measured.pop(key, None)
        writes.put(self._keys.table(self._pool, table.name), changed)
        writes.drop(self._keys.table(self._pool, table.name), gone)

    def _write_workloads(self, writes: Writes, keys: Iterable[str]) -> None:
        changed, gone = {}, []
        leaving: defaultdict[_Shelf, dict[str, str]] = defaultdict(dict)
        joining: defaultdict[_Shelf, dict[str, str]] = defaultdict(dict)
        for key in keys:
            view, before = self.viewed.workload(key), self._listed.pop(key, None)
            after = None
            if view is not None:
                shelf, rank = self._listed[key] = after = _listing(view)
                changed[key] = stored_workload(encode(view).decode(), shelf.line, rank)
            elif before:
                gone.append(key)
            if before != after:
                if before:
                    leaving[before[0]][key] = before[1]
                if after:
                    joining[after[0]][key] = after[1]
        writes.put(self._keys.table(self._pool, WORKLOADS), changed)
        writes.drop(self._keys.table(self._pool, WORKLOADS), gone)
        self._move(writes.remove, -1, leaving)
        self._move(writes.add, 1, joining)

    def _move(self, move: Callable[[Sequence[str], list[str]], None], step: int, shelves: _Shelves) -> None:
        """Redis is quickest when it gets an index's members at once and in order."""
        wide: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        for shelf, ranks in shelves.items():
            self._counts[shelf.state] += step * len(ranks)
            of_pool, of_queues = _indexes(self._keys, self._pool, shelf)
            members = sorted(ranks)
            wide[of_pool] += members
            if of_queues:
                move(of_queues, members)
            if shelf.line is not None:
                move((self._keys.line(self._pool, shelf.line),), [rank + key for key, rank in ranks.items()])
        for indexes, members in wide.items():
            move(indexes, sorted(members))


def _listing(view: WorkloadView) -> tuple[_Shelf, str]:
    line = view.cluster_queue if view.state == "waiting" and view.waits_for is None else None
    group = view.charged_group if view.state in HOLDING_STATES else None
    shelf = _shelf(view.state, view.queue, view.cluster_queue, view.user or "", group, line)
    return shelf, "" if line is None else rank_text(view.priority, view.uid)


@lru_cache(maxsize=16_384)
def _indexes(keys: Keys, pool: str, shelf: _Shelf) -> tuple[tuple[str, ...], list[str]]:
    """Those that all queues share, and those of its own queues."""
    users, queues = (None, shelf.user), dict.fromkeys((shelf.queue, shelf.cluster_queue))
    of_pool = [keys.index(pool, shelf.state, user=user) for user in users]
    if shelf.group is not None:
        of_pool.append(keys.index(pool, shelf.state, group=shelf.group))
    of_queues = [keys.index(pool, shelf.state, queue, user) for queue in queues if queue is not None for user in users]
    return tuple(of_pool), of_queues


def _chunks(keys: Collection[str]) -> Iterator[list[str]]:
    listed = list(keys)
    return (listed[start : start + _VIEWS_PER_WRITE] for start in range(0, len(listed), _VIEWS_PER_WRITE))
