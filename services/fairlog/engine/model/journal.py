"""Three records of what has just changed: for the views, for the follow-up decisions, and for the index."""

from dataclasses import dataclass, field

from fairlog.engine.model.allowances import Owner
from fairlog.engine.model.nodes import Node
from fairlog.engine.model.recent_usage import UsageKey
from fairlog.engine.model.routes import Destination, Route
from fairlog.engine.model.tree import Queue, QueueId
from fairlog.engine.model.workloads import Claim, Workload
from fairlog_schemas.events import ConfigEvent, WorkloadChecked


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
    budgets: set[str] = field(default_factory=set)
    windows: set[str] = field(default_factory=set)
    recent_usage: set[UsageKey] = field(default_factory=set)


class Agenda:
    """What the entry at hand has left to decide. Workloads are listed by uid."""

    def __init__(self) -> None:
        self.workloads: dict[int, Workload] = {}  # that may have to be evicted, released or ended
        self.stopped: dict[int, str] = {}  # attempts that the executor says are over, and how
        self.reasons: dict[int, str] = {}  # for which they finished
        self.evictions: dict[int, str] = {}
        self.adopted: dict[int, None] = {}
        self.displaced: dict[int, frozenset[str]] = {}  # the nodes that each must leave
        self.refusals: dict[int, WorkloadChecked] = {}  # by admission checks
        self.to_route: dict[int, Workload] = {}  # that may belong in another line
        self.routes: dict[Route, Destination | None] = {}  # that may lead elsewhere, with where they led if known
        self.left: dict[int, Queue] = {}  # the line that each has left since lines were last decided
        self.submitted: list[Workload] = []  # or updated
        self.relieved: list[Queue] = []  # ClusterQueues whose work ended unpreempted
        self.configured: list[Queue] = []
        self.retimed: list[Workload] = []  # whose next deadline may have changed
        self.doomed: list[Workload] = []  # what they came after has ended in the wrong way
        self.actor: str | None = None  # of the batch
        self.ticked = False
        self.is_a_tick = True  # and nothing else

    def clear(self) -> None:
        if self.workloads or self.stopped or self.reasons or self.evictions or self.adopted:
            self.workloads, self.stopped, self.reasons, self.evictions, self.adopted = {}, {}, {}, {}, {}
        if self.displaced or self.refusals:
            self.displaced, self.refusals = {}, {}
        if self.to_route or self.routes:
            self.to_route, self.routes = {}, {}
        self.left.clear()
        self.submitted.clear()
        self.relieved.clear()
        self.configured.clear()
        if self.doomed:
            self.doomed = []
        self.actor = None
        self.ticked, self.is_a_tick = False, True


class Booking:
    """A claim as it was when it was charged or credited."""

    def __init__(self, claim: Claim, *, is_credit: bool) -> None:
        self.claim = claim
        self.is_credit = is_credit
        self.kind = claim.kind
        self.path = claim.queue.path
        self.charges = claim.charges
        self.group = claim.group
        self.nodes: list[Node] = []


class Journal:
    """What the index has yet to hear of. A pool that only follows a ledger keeps none."""

    def __init__(self) -> None:
        self.is_blank = True
        self.workloads: list[Workload] = []  # whose line, or anything that a rule reads of them, has changed
        self.bookings: list[Booking] = []
        self.eased_budgets: list[str] = []
        self.used: list[UsageKey] = []  # the owners whose recent usage has risen
        self.is_reconfigured = False  # the rest is empty unless this is set
        self.improved_nodes: list[Node] = []  # that may now take pods that they could not
        self.changed_nodes: list[Node] = []
        self.trees: list[Queue] = []  # whose quota or shares have changed
        self.subtrees: list[Queue] = []  # whose policy has changed
        self.removed: list[Queue] = []
        self.is_reweighed = False  # shares or recent usage are measured against something that has changed

    def reconfigured(self) -> "Journal":
        self.is_blank, self.is_reconfigured = False, True
        return self

    def clear(self) -> None:
        self.workloads.clear()
        self.bookings.clear()
        if self.eased_budgets or self.used:
            self.eased_budgets, self.used = [], []
        if self.is_reconfigured:
            self.improved_nodes, self.changed_nodes, self.trees, self.subtrees, self.removed = [], [], [], [], []
        self.is_blank, self.is_reconfigured, self.is_reweighed = True, False, False
