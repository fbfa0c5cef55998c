"""An engine seen as views: any one of them by its key, and which of them recorded entries have changed."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from fairlog.engine.pool import Pool
from fairlog.engine.queries import Changes, State
from fairlog.readmodel.reader import (
    AWAITING,
    BUDGETS,
    CHECKS,
    CONFIG,
    GROUPS,
    LOCAL_QUEUES,
    NODES,
    QUEUES,
    RESERVATIONS,
    SHARES,
    STATES,
    TOPOLOGIES,
    USERS,
    WINDOWS,
    Table,
    V,
)
from fairlog.readmodel.render.checks import awaiting_view, check_view
from fairlog.readmodel.render.config import config_keys, config_view, keys_touched_by, queue_config_keys
from fairlog.readmodel.render.heads import Heads, is_strict
from fairlog.readmodel.render.held_back import HeldBack
from fairlog.readmodel.render.nodes import node_view, reservation_keys, reservation_view
from fairlog.readmodel.render.queues import local_queue_view, queue_view
from fairlog.readmodel.render.times import share_key, share_keys, stored_budget, stored_share, window_view
from fairlog.readmodel.render.trackers import tracker_view
from fairlog.readmodel.render.workloads import Ending, ended_view, workload_view
from fairlog.readmodel.views import PoolView, WorkloadState, WorkloadView
from fairlog_schemas import events as ev
from fairlog_schemas.decisions import Ended, QueueCreated, QueueRemoved, Released
from fairlog_schemas.ledger import Entry
from fairlog_schemas.records import read_recorded_event
from fairlog_schemas.times import format_time, parse_time

MOST_ENDED = 10_000  # so that memory and snapshots follow live state, however fast work ends
Touched = dict[Table[Any], set[str] | None]  # None: any of the table's rows
_KEYS: dict[Table[Any], Callable[[State], Collection[str]]] = {
    QUEUES: lambda state: ["/".join(key) for key in state.queues],
    LOCAL_QUEUES: lambda state: ["/".join(key) for key in state.catalog.local_queues],
    NODES: lambda state: list(state.catalog.nodes),
    USERS: lambda state: [name for kind, name in state.owners.trackers if kind == "user"],
    GROUPS: lambda state: [name for kind, name in state.owners.trackers if kind == "group"],
    RESERVATIONS: reservation_keys,
    CONFIG: config_keys,
    TOPOLOGIES: lambda state: list(state.catalog.topologies),
    CHECKS: lambda state: list(state.catalog.admission_checks),
    AWAITING: lambda state: [claim.workload.key for claim in state.checking],
    BUDGETS: lambda state: list(state.budgets.by_name),
    WINDOWS: lambda state: list(state.windows),
    SHARES: lambda state: [key for key in share_keys(state) if stored_share(state, key) is not None],
}
TABLES = tuple(_KEYS)
_RESHAPING = (
    ev.QueueSet,
    ev.CohortDeleted,
    ev.ClusterQueueDeleted,
    ev.FlavorSet,
    ev.FlavorDeleted,
    ev.TopologySet,
    ev.TopologyDeleted,
    ev.AdmissionCheckSet,
    ev.AdmissionCheckDeleted,
    ev.PoolSet,
    ev.PoolDeleted,
    ev.LimitsSet,
    ev.LimitsDeleted,
)


class ChangedViews(NamedTuple):
    """Keys of views that may differ or be gone."""

    workloads: Collection[str]
    rows: Touched


class ViewedPool:
    def __init__(self, pool: Pool, ended: Iterable[WorkloadView] = ()) -> None:
        self.pool = pool
        self._ended = OrderedDict((f"{view.namespace}/{view.name}", view) for view in ended)
        self._endings: OrderedDict[str, Ending] = OrderedDict()  # after those; rendered together, or never
        self._state = state = pool.state
        self._forgotten: dict[str, None] = {}  # keys in their order are quicker to look up than a set's
        self._queues_came_or_went: set[str] = set()
        self._seen = (state.catalog.settings.nodes, dict(state.cluster.capacity))
        self._had_claims = bool(state.holds or state.reservations or state.checking)
        self._held_back = HeldBack(state)
        self._heads = heads = Heads(state)
        self._rows: dict[Table[Any], Callable[[str], Any]] = {
            QUEUES: lambda key: queue_view(state, key, heads),
            LOCAL_QUEUES: lambda key: local_queue_view(state, key, heads),
            NODES: lambda key: node_view(state, key),
            USERS: lambda key: tracker_view(state, ("user", key)),
            GROUPS: lambda key: tracker_view(state, ("group", key)),
            RESERVATIONS: lambda key: reservation_view(state, key),
            CONFIG: lambda key: config_view(state, key),
            TOPOLOGIES: lambda key: state.catalog.topologies.get(key),
            CHECKS: lambda key: check_view(state, key),
            AWAITING: lambda key: awaiting_view(state, key),
            BUDGETS: lambda key: stored_budget(state, key),
            WINDOWS: lambda key: window_view(state, key),
            SHARES: lambda key: stored_share(state, key),
        }

    @property
    def ended(self) -> OrderedDict[str, WorkloadView]:
        """The workloads that ended last, oldest first. Each stays until its name is taken again."""
        if self._endings:
            self._ended.update([(key, ended_view(each)) for key, each in self._endings.items()])
            self._endings.clear()
        return self._ended

    def keys(self, table: Table[Any]) -> Collection[str]:
        return _KEYS[table](self._state)

    def row(self, table: Table[V], key: str) -> V | None:
        view: V | None = self._rows[table](key)
        return view

    def workload_keys(self) -> Collection[str]:
        return [*self._state.workloads, *self.ended]

    def workload(self, key: str) -> WorkloadView | None:
        workload = self._state.workloads.get(key)
        return self.ended.get(key) if workload is None else workload_view(self._state, workload)

    def summary(self, counts: Mapping[WorkloadState, int]) -> PoolView:
        pool, catalog = self.pool, self._state.catalog
        return PoolView(
            name=pool.name,
            seq=pool.seq,
            time=format_time(pool.time_ms),
            head=pool.head,
            cluster_queues=sum(kind == "cluster_queue" for kind, _ in catalog.queues),
            nodes=len(catalog.nodes),
            workloads={state: counts.get(state, 0) for state in STATES},
            rules=pool.rules,
        )

    def age_ms(self, key: str) -> int:
        """For how long a live workload has been in the pool."""
        workload = self._state.workloads.get(key)
        return 0 if workload is None else self._state.time_ms - workload.submitted_ms

    def size(self) -> int:
        state, ended = self._state, len(self._ended) + len(self._endings)
        return len(state.workloads) + ended + len(state.catalog.nodes) + len(state.queues)

    def apply(self, line: bytes) -> Entry:
        """What it changes is noted until `take_changes`, so call that now and then."""
        return next(self.apply_each([line]))

    def apply_each(self, lines: Sequence[bytes]) -> Iterator[Entry]:
        """`apply` for each in its turn, and quicker. Take no changes before the last."""
        state = self._state
        changes = state.changes = state.changes or Changes()
        last_uid = state.last_uid
        for entry in self.pool.apply_each(lines):
            while last_uid < state.last_uid:
                last_uid += 1
                key = changes.workloads[last_uid].key
                self._ended.pop(key, None)
                self._endings.pop(key, None)
            if state.redacted_seq == entry.seq:
                self.forget_payloads(cast("ev.LedgerRedacted", read_recorded_event(entry.event)).workloads)
            released: dict[int, Released] = {}
            for decision in entry.decisions:
                if type(decision) is Released:
                    released[decision.uid] = decision
                elif type(decision) is Ended and decision.workload not in state.workloads:
                    workload = changes.workloads[decision.uid]
                    self._endings[decision.workload] = Ending(state, workload, decision, released.get(decision.uid))
                    if len(self._ended) + len(self._endings) > MOST_ENDED:
                        self._forget_oldest()
                elif type(decision) is QueueCreated or type(decision) is QueueRemoved:
                    self._queues_came_or_went.update(queue_config_keys((decision.kind, decision.name)))
            yield entry

    def forget_payloads(self, last_uids: dict[str, int]) -> None:
        self.pool.forget_payloads(last_uids)
        for key, last_uid in last_uids.items():
            if (view := self.ended.get(key)) is not None and view.uid <= last_uid:
                self.ended[key], self._forgotten[key] = replace(view, payload=ev.NO_PAYLOAD), None

    def expire(self, ended_after_ms: int) -> bool:
        """Forget what ended no later than that, and say whether there was any."""
        before = len(self.ended)
        while self.ended and parse_time(next(iter(self.ended.values())).ended or "") <= ended_after_ms:
            self._forget_oldest()
        return len(self.ended) < before

    def _forget_oldest(self) -> None:
        self._forgotten[(self._ended or self._endings).popitem(last=False)[0]] = None

    def take_changes(self) -> ChangedViews:
        changes = self._state.take_changes()
        self._heads.note(changes.workloads.values())
        workloads, self._forgotten = self._forgotten, {}
        workloads.update({workload.key: None for workload in changes.workloads.values()})
        workloads.update({workload.key: None for workload in self._held_back.turned(changes)})
        return ChangedViews(workloads, {**self._touched_rows(changes), **dict.fromkeys(self._touched_tables(changes))})

    def _touched_rows(self, changes: Changes) -> Touched:
        state = self._state
        rows: defaultdict[Table[Any], set[str]] = defaultdict(set)
        rows[NODES] = changes.nodes
        if state.cluster.nodes:
            for workload in changes.workloads.values():
                if workload.attempt is not None:  # a start changes no total in the engine, but ends `allocating`
                    rows[NODES].update(workload.attempt.on_nodes)
        has_claims = bool(state.holds or state.reservations or state.checking)
        if has_claims or self._had_claims:
            rows[RESERVATIONS] = rows[AWAITING] = {workload.key for workload in changes.workloads.values()}
        self._had_claims = has_claims
        rows[LOCAL_QUEUES] = {"/".join(key) for key in changes.local_queues}
        rows[CONFIG] = self._queues_came_or_went.union(*map(keys_touched_by, changes.config))
        if changes.budgets or changes.windows or changes.recent_usage:
            rows[BUDGETS], rows[WINDOWS] = changes.budgets, changes.windows
            rows[SHARES] = {share_key(key) for key in changes.recent_usage}
        for kind, name in changes.owners:
            rows[USERS if kind == "user" else GROUPS].add(name)
        limited = self._heads.limited() if changes.owners or self._queues_came_or_went else []
        for key in changes.queues.union(queue.id for queue in limited):
            queue = state.queues.get(key)
            rows[QUEUES].update(["/".join(level.id) for level in queue.path] if queue else ["/".join(key)])
            if queue and is_strict(queue):  # its head may now be another LocalQueue's
                routes = state.routes_to.get(queue.name, ())
                rows[LOCAL_QUEUES].update(f"{route.key[0]}/{route.key[1]}" for route in routes)
        return {**rows}

    def _touched_tables(self, changes: Changes) -> list[Table[Any]]:
        """A share depends on the whole tree's quota and on the nodes, so a change of those touches every queue."""
        state, (had_nodes, capacity) = self._state, self._seen
        has_nodes = state.catalog.settings.nodes
        self._seen = (has_nodes, dict(state.cluster.capacity))
        guarantees_moved = bool(self._queues_came_or_went) and not has_nodes
        tables: list[Table[Any]] = [SHARES] if self._queues_came_or_went else []
        self._queues_came_or_went = set()
        if any(isinstance(event, _RESHAPING) for event in changes.config):
            tables += [QUEUES, LOCAL_QUEUES, TOPOLOGIES, CHECKS]
        if had_nodes != has_nodes:
            tables += [QUEUES, CONFIG]
        if capacity != state.cluster.capacity or guarantees_moved:
            tables.append(QUEUES)
        if QUEUES in tables:
            tables.append(SHARES)
        return tables
