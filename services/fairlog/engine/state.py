"""Everything that a pool knows."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field

from fairlog.engine.catalog import Catalog
from fairlog.engine.cluster import Cluster
from fairlog.engine.limits import Owner, Owners
from fairlog.engine.predicates import NodeFilter
from fairlog.engine.routes import Route, RouteKey
from fairlog.engine.shapes import Pods
from fairlog.engine.timers import Timers
from fairlog.engine.tree import Queue, QueueId
from fairlog.engine.waiting.lines import Line
from fairlog.engine.waiting.wakeups import Wakeups
from fairlog.engine.workloads import Claim, Workload
from fairlog_schemas.events import ConfigEvent

REMEMBERED_IDS = 100_000
_MOST_FILTERS = 4096


@dataclass(slots=True)
class Changes:
    """What entries have touched, for a reader that keeps a copy. Any of it may be gone by now.

    A queue's ancestors are not listed when only its usage changed. `workloads` includes those that ended.
    """

    workloads: dict[int, Workload] = field(default_factory=dict)
    queues: set[QueueId] = field(default_factory=set)
    local_queues: set[tuple[str, str]] = field(default_factory=set)
    nodes: set[str] = field(default_factory=set)
    owners: set[Owner] = field(default_factory=set)
    config: list[ConfigEvent] = field(default_factory=list)


class Agenda:
    """What the entry at hand has left to decide. It is cleared when the entry is complete."""

    __slots__ = ("adopted", "evictions", "joined", "reasons", "retimed", "stopped", "ticked", "workloads")

    def __init__(self) -> None:
        self.workloads: dict[int, Workload] = {}
        self.stopped: dict[int, str] = {}  # attempts that the executor says are over, and how
        self.reasons: dict[int, str] = {}  # for which they finished
        self.evictions: dict[int, str] = {}
        self.adopted: dict[int, None] = {}
        self.joined: dict[int, tuple[Workload, Line | None]] = {}  # with the line that it was in before
        self.retimed: list[Workload] = []  # whose next deadline may have changed
        self.ticked = False

    def clear(self) -> None:
        if self.workloads or self.stopped or self.reasons or self.evictions or self.adopted:
            self.workloads, self.stopped, self.reasons, self.evictions, self.adopted = {}, {}, {}, {}, {}
        self.joined.clear()
        self.ticked = False


class State:
    def __init__(self, *, track_changes: bool = False) -> None:
        self.seq = 0
        self.time_ms = 0
        self.tick_ms: int | None = None  # the time of the latest `clock.ticked`
        self.late = False  # the entry at hand waited out a scheduler's absence
        self.late_from: int | None = None
        self.last_uid = 0
        self.admissions = 0
        self.seq_of_id: dict[str, int] = {}
        self.ids: deque[str] = deque()

        self.catalog = Catalog()
        self.queues: dict[QueueId, Queue] = {}
        self.empty_since_ms: dict[QueueId, int] = {}  # of created queues
        self.cluster = Cluster()
        self.owners = Owners()
        self.workloads: dict[str, Workload] = {}  # by namespace/name
        self.by_uid: dict[int, Workload] = {}
        self.holds: dict[Claim, None] = {}
        self.reservations: dict[Claim, None] = {}
        self.reserved_priorities: dict[int, int] = {}
        self.attempts = 0
        self.in_transit = 0  # evicting and held claims; without any, the planned and present views are the same

        self.routes: dict[RouteKey, Route] = {}
        self.routes_to: dict[str, dict[Route, None]] = {}  # by the name of the ClusterQueue
        self.workload_timers: Timers[int] = Timers()
        self.queue_timers: Timers[tuple[str, str]] = Timers()
        self.config_version = 0
        self.node_filters: dict[tuple[bytes, tuple[str, ...]], NodeFilter] = {}
        self.wakeups = Wakeups()
        self.agenda = Agenda()
        self.changes = Changes() if track_changes else None

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes or Changes(), Changes()
        return changes

    def remember_id(self, event_id: str, seq: int) -> None:
        self.seq_of_id[event_id] = seq
        self.ids.append(event_id)
        if len(self.ids) > REMEMBERED_IDS:
            self.seq_of_id.pop(self.ids.popleft(), None)

    def node_filter(self, pods: Pods, flavors: tuple[str, ...]) -> NodeFilter:
        wanted = self.node_filters.get((pods.constraints, flavors))
        if wanted is None:
            if len(self.node_filters) == _MOST_FILTERS:
                self.node_filters.clear()
            specs = [self.catalog.flavors[name] for name in flavors if name in self.catalog.flavors]
            wanted = self.node_filters[pods.constraints, flavors] = NodeFilter(pods.spec, specs)
        return wanted

    def has_waited_long(self, workload: Workload) -> bool:
        """Whether it was `reservation_delay_s` past its submission at the latest tick."""
        delay_ms = self.catalog.settings.reservation_delay_s * 1000
        return self.tick_ms is not None and self.tick_ms >= workload.submitted_ms + delay_ms
