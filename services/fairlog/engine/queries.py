"""All that `explain`, the views and `simulate` may ask of a pool's state. Only `pool.Pool` changes it.

Code outside the engine imports this module and `pool`, and no other.
"""

from fractions import Fraction

from fairlog.engine.apply.attempts import spans_until_now
from fairlog.engine.apply.setters import CAP
from fairlog.engine.deadlines import next_deadline_ms
from fairlog.engine.diagnosis import Diagnosis, NearestDomain, could_ever_start
from fairlog.engine.model.allowances import EVERYONE, Owner
from fairlog.engine.model.budgets import HOUR_MS
from fairlog.engine.model.catalog import Catalog, limited_queue_id, queue_id
from fairlog.engine.model.journal import Changes
from fairlog.engine.model.labels import flavor_mismatch, selects, tolerates
from fairlog.engine.model.lifecycle import Phase
from fairlog.engine.model.node_filters import NodeFilter
from fairlog.engine.model.nodes import Node, pods_that_fit
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.periods import period_at
from fairlog.engine.model.recent_usage import UsageKey
from fairlog.engine.model.routes import RouteKey
from fairlog.engine.model.shapes import (
    PODS,
    WORKLOADS,
    Amounts,
    FlavorResource,
    Pods,
    Shape,
    add_amounts,
    count_step,
    members_of,
)
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue, QueueId
from fairlog.engine.model.windows import Window
from fairlog.engine.model.workloads import (
    CHECKING,
    EVICTING,
    HELD,
    RUNNING,
    Attempt,
    Checking,
    Claim,
    Rank,
    Workload,
    billed_account,
    grace_s,
)
from fairlog.engine.rules import blocked, fair_share, limits, turns, usage_order, windows
from fairlog.engine.rules.backfill import Backfill
from fairlog.engine.rules.blocked import Blocked
from fairlog.engine.rules.cooldown import PREEMPTIONS_BEFORE_COOLDOWN
from fairlog.engine.rules.large_pools import is_large
from fairlog.engine.rules.limits import is_bound_by_a_limit
from fairlog.engine.rules.routing import beyond_bounds, destination_of, is_listed, namespace_labels, why_out_of_line
from fairlog.engine.rules.topology import can_honour
from fairlog.engine.rules.victims import VictimSearch
from fairlog.engine.validation.additions import names_an_addition

# fmt: off
__all__ = [  # noqa: RUF022 - by subject
    # The state, to be read only.
    "State", "Changes", "Catalog", "Queue", "QueueId", "RouteKey", "Owner", "EVERYONE", "Node", "NodeFilter",
    "Workload", "Phase", "Rank", "Shape", "Pods", "Claim", "Attempt", "EVICTING", "HELD", "RUNNING",
    "Amounts", "FlavorResource", "WORKLOADS", "HOUR_MS", "Window", "UsageKey",
    "Checking", "CHECKING", "PODS",
    # Sums and matches.
    "add_amounts", "pods_that_fit", "spans_until_now", "share", "limited_queue_id", "queue_id",
    "flavor_mismatch", "selects", "tolerates", "is_listed", "namespace_labels", "period_at",
    "billed_account", "count_step", "members_of", "can_honour", "NearestDomain", "grace_s",
    # What the rules say.
    "Diagnosis", "Backfill", "Blocked", "blocked", "VictimSearch", "destination_of", "why_out_of_line",
    "could_ever_start", "setter_of", "is_at_a_limit", "is_bound_by_a_limit", "PREEMPTIONS_BEFORE_COOLDOWN", "turns",
    "is_large", "beyond_bounds", "usage_order", "windows", "names_an_addition", "next_deadline_ms",
]
# fmt: on


def share(state: State, queue: Queue, search: VictimSearch | None = None) -> Fraction | None:
    """A queue's fair share, with a search's request added if one is given. None if it borrows at weight 0."""
    return fair_share.share(Overlay(state, planned_only=True) if search is None else search.overlay, queue)


def setter_of(state: State, queue: Queue, owner: Owner | None) -> tuple[str, int, int] | None:
    """The actor, time and seq of the last change to the queue's cap, or to its limit that holds for the owner."""
    kind, name = CAP if owner is None else owner
    own = state.setters.get((queue.id[0], queue.id[1], kind, name))
    return own if own is not None else state.setters.get((queue.id[0], queue.id[1], kind, EVERYONE))


def is_at_a_limit(state: State, workload: Workload, queue: Queue) -> bool:
    """Such a workload is out of line. A preemptor is charged to its owners already."""
    return not workload.is_preempting and bool(limits.check(state, workload, queue))
