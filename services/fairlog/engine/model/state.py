"""Everything that a pool knows."""

from collections import OrderedDict, deque
from typing import Final

from fairlog.engine.model.budgets import Budgets
from fairlog.engine.model.catalog import Catalog
from fairlog.engine.model.claims import QueueClaims, ReservationSums
from fairlog.engine.model.cluster import Cluster
from fairlog.engine.model.journal import Agenda, Changes, Journal
from fairlog.engine.model.node_filters import NodeFilter
from fairlog.engine.model.owners import Owners
from fairlog.engine.model.recent_usage import RecentUsage
from fairlog.engine.model.routes import Route, RouteKey
from fairlog.engine.model.shapes import Pods, metering
from fairlog.engine.model.timers import Timers
from fairlog.engine.model.tree import Queue, QueueId
from fairlog.engine.model.versions import Rules
from fairlog.engine.model.windows import Window
from fairlog.engine.model.workloads import RESERVED, Attempt, Checking, Claim, Workload
from fairlog_schemas.events import NO_PAYLOAD
from fairlog_schemas.parts import Outcome

REMEMBERED_IDS = 100_000
REMEMBERED_OUTCOMES = 100_000
_MOST_CACHED: Final = 4096


class State:
    def __init__(self, rules: int, *, track_changes: bool = False) -> None:
        self.rules = Rules(rules)
        self.seq = 0
        self.time_ms = 0
        self.tick_ms: int | None = None  # the time of the latest `clock.ticked`
        self.ticks = 0
        self.idle_ticks = 0  # since the last entry that changed anything
        self.late = False  # the entry at hand waited out a scheduler's absence
        self.late_from: int | None = None
        self.redacted_seq = 0  # of the last redaction since the pool was restored
        self.last_uid = 0
        self.admissions = 0
        self.seq_of_id: dict[str, int] = {}
        self.ids: deque[str] = deque()

        self.catalog = Catalog()
        self.setters: dict[tuple[str, str, str, str], tuple[str, int, int]] = {}  # by queue and owner: actor, time, seq
        self.metering = metering(False, False, ())
        self.queues: dict[QueueId, Queue] = {}
        self.claims: dict[Queue, QueueClaims] = {}
        self.empty_since_ms: dict[QueueId, int] = {}  # of created queues
        self.cluster = Cluster()
        self.owners = Owners()
        self.workloads: dict[str, Workload] = {}  # by namespace/name
        self.by_uid: dict[int, Workload] = {}
        self.holds: dict[Claim, None] = {}
        self.checking: dict[Claim, None] = {}
        self.reservations: dict[Claim, None] = {}
        self.reserved_priorities: dict[int, int] = {}
        self.touched_reservations: dict[Claim, None] = {}  # whose expected start is out of date
        self.reservation_sums: dict[tuple[Claim, ...], ReservationSums | None] = {}
        self.attempts = 0
        self.in_transit = 0  # evicting and held claims; without any, the planned and present views are the same

        self.budgets = Budgets()
        self.windows: dict[str, Window] = {}
        self.recent_usage: RecentUsage | None = None
        self.outcomes: OrderedDict[str, Outcome] = OrderedDict()  # of the latest to end, by namespace/name
        self.dependents: dict[int, dict[int, None]] = {}  # by uid, those that come after it

        self.routes: dict[RouteKey, Route] = {}
        self.routes_to: dict[str, dict[Route, None]] = {}  # by the name of the ClusterQueue
        self.workload_timers: Timers[int] = Timers()
        self.queue_timers: Timers[tuple[str, str]] = Timers()
        self.config_version = 0  # counts every change of configuration
        self.quota_version = 0  # counts those that can change a share
        self.node_filters: dict[tuple[bytes, tuple[str, ...]], NodeFilter] = {}
        self._preempting: list[Queue] | None = None
        self._has_nested_cohorts: bool | None = None
        self.agenda = Agenda()
        self.journal: Journal | None = None
        self.changes = Changes() if track_changes else None

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes or Changes(), Changes()
        return changes

    def remember_id(self, event_id: str, seq: int) -> None:
        self.seq_of_id[event_id] = seq
        self.ids.append(event_id)
        if len(self.ids) > REMEMBERED_IDS:
            self.seq_of_id.pop(self.ids.popleft(), None)

    def free_name(self, workload: Workload, outcome: Outcome) -> None:
        del self.workloads[workload.key]
        outcomes = self.outcomes
        if workload.key in outcomes:
            outcomes.move_to_end(workload.key)
        elif len(outcomes) >= REMEMBERED_OUTCOMES:
            outcomes.popitem(last=False)
        outcomes[workload.key] = outcome

    def forget_payloads(self, last_uids: dict[str, int]) -> None:
        for key, last_uid in last_uids.items():
            if (workload := self.workloads.get(key)) is not None and workload.uid <= last_uid:
                workload.payload = NO_PAYLOAD
                if self.changes is not None:
                    self.changes.workloads[workload.uid] = workload

    def note_queues_changed(self) -> None:
        self.config_version += 1
        self.quota_version += 1
        self._preempting = self._has_nested_cohorts = None
        self.reservation_sums.clear()

    def preempting_queues(self) -> list[Queue]:
        """The active ClusterQueues whose policy allows any preemption, by name."""
        if self._preempting is None:
            self._preempting = [queue for _, queue in sorted(self.queues.items()) if queue.active and queue.preempts]
        return self._preempting

    def has_nested_cohorts(self) -> bool:
        if self._has_nested_cohorts is None:
            self._has_nested_cohorts = any(queue.height > 1 for queue in self.queues.values())
        return self._has_nested_cohorts

    def sums_of_reservations(self, claims: tuple[Claim, ...]) -> ReservationSums | None:
        """None unless they are all reservations whose charges reach the root whole, under no cap."""
        if claims not in self.reservation_sums:
            is_linear = all(
                c.kind == RESERVED and not (c.queue.has_quota_limits or c.queue.capped_path) for c in claims
            )
            if len(self.reservation_sums) == _MOST_CACHED:
                self.reservation_sums.clear()
            self.reservation_sums[claims] = ReservationSums(claims) if is_linear else None
        return self.reservation_sums[claims]

    def claims_below(self, top: Queue) -> list[Claim]:
        return [claim for queue in top.subtree() for claim in self.claims[queue].own]

    def waiting_in(self, queue: Queue) -> list[Workload]:
        """The workloads in a ClusterQueue's line, in no order."""
        on_routes = [self.by_uid[uid] for route in self.routes_to.get(queue.name, {}) for uid in route.uids]
        return [workload for workload in on_routes if workload.queued_in is queue]

    def node_filter(self, pods: Pods, flavors: tuple[str, ...]) -> NodeFilter:
        wanted = self.node_filters.get((pods.constraints, flavors))
        if wanted is None:
            if len(self.node_filters) == _MOST_CACHED:
                self.node_filters.clear()
            specs = [self.catalog.flavors[name] for name in flavors if name in self.catalog.flavors]
            topologies = [self.catalog.levels_of(name) for name in flavors]
            wanted = self.node_filters[pods.constraints, flavors] = NodeFilter(pods.spec, specs, topologies)
        return wanted

    def reserves_from_ms(self, workload: Workload) -> int:
        return workload.submitted_ms + self.catalog.settings.reservation_delay_s * 1000

    def has_waited_long(self, workload: Workload) -> bool:
        """Whether it was `reservation_delay_s` past its submission at the latest tick."""
        return self.tick_ms is not None and self.tick_ms >= self.reserves_from_ms(workload)

    def is_protected(self, claim: Claim) -> bool:
        """Whether no tick has yet found it past its minimum run time. A preemptor's room counts as just admitted."""
        if not claim.queue.min_runtime_ms or isinstance(claim, Checking):
            return False
        return not isinstance(claim, Attempt) or self.tick_ms is None or self.tick_ms < claim.protected_until_ms
