"""What a rule answers when it keeps a workload waiting."""

from typing import Final

from fairlog.engine.model.allowances import Owner
from fairlog.engine.model.budgets import Budget
from fairlog.engine.model.node_filters import NodeFilter
from fairlog.engine.model.shapes import WORKLOADS, Amounts, FlavorResource, Pods
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Claim
from fairlog_schemas.decisions import NO_FLAVOR

# The reasons.
LIMIT: Final = "limit"
BUDGET: Final = "budget"
CAP: Final = "cap"
QUOTA: Final = "quota"
NO_FLAVOR_LEFT: Final = "no_flavor_left"  # the queue has none that the pod set may take
NODES: Final = "nodes"
NO_SUCH_NODE: Final = "no_such_node"  # none would hold the pod even if it were empty
RESERVABLE_NODES: Final = "reservable_nodes"
RESERVATION_TAKEN: Final = "reservation_taken"  # by a better workload of its queue
BACKFILL: Final = "backfill"  # it could delay the first in line
TOO_LARGE: Final = "too_large"  # for an empty pool
UNCLEAR: Final = "unclear"
OUT_OF_LINE: Final = (LIMIT, BUDGET)

# A wake key is one of these, followed by what it is about. The index signals each when it may have helped someone.
WakeKey = tuple[object, ...]
QUOTA_FREED: Final = "quota_freed"  # in a root's tree, of a flavor
USAGE_FELL: Final = "usage_fell"  # below a queue
USAGE_CHANGED: Final = "usage_changed"  # in a root's tree
OWNER_RELEASED: Final = "owner_released"
BUDGET_EASED: Final = "budget_eased"  # by its name
NODE_FREED: Final = "node_freed"  # with a label, or any node
NODE_IMPROVED: Final = "node_improved"  # likewise: it was added, enlarged, relabelled or made schedulable
NODE_VACATED: Final = "node_vacated"  # likewise: it was improved or unreserved
RESERVATION_ENDED: Final = "reservation_ended"  # in a ClusterQueue
CONFIGURATION: Final[WakeKey] = ("configuration",)
OWN_CONFIGURATION: Final[WakeKey] = ("own_configuration",)  # never signalled: a changed queue retries all its work
ANYTHING: Final[WakeKey] = ()

_NOTHING: Final[Amounts] = {}


class Blocked:
    """Another try must fail in the same way until `wakes_on` is signalled. `ANYTHING` is slow, but never wrong.

    Rules give a list of these where there are several ways in, such as flavors. Any one of them may clear.
    """

    def __init__(self, reason: str, wakes_on: WakeKey = ANYTHING, needs: Amounts = _NOTHING) -> None:
        self.reason = reason
        self.wakes_on = wakes_on
        self.needs = needs  # the least that must be free there
        self.is_certain = reason != UNCLEAR  # false if other choices for its earlier pod sets might have avoided it

        self.resource = ""  # the one that is short, or WORKLOADS
        self.needed = 0
        self.free = 0
        self.limit = 0
        self.level: Queue | None = None  # that has the limit or the cap
        self.owner: Owner | None = None
        self.budget: Budget | None = None

        self.pods: Pods | None = None  # a pod set, or a whole group
        self.member: Pods | None = None  # the one pod set that `wanted` is for
        self.flavor: str | None = None
        self.resources: tuple[str, ...] = ()  # that would take the flavor
        self.wanted: NodeFilter | None = None

    @property
    def flavor_resource(self) -> FlavorResource:
        return (self.flavor or NO_FLAVOR, self.resource)

    def short_of(self, resource: str, needed: int, free: int) -> "Blocked":
        self.resource, self.needed, self.free = resource, needed, free
        return self

    def held_by(self, claim: Claim) -> int:
        """How much of the short resource a claim has."""
        if self.flavor is not None:
            return claim.charges.get(self.flavor_resource, 0)
        return 1 if self.resource == WORKLOADS else claim.shape.total.get(self.resource, 0)


def are_certain(blockers: list[Blocked]) -> bool:
    for blocked in blockers:  # noqa: SIM110 - compiled, a generator would cost more than the loop
        if not blocked.is_certain:
            return False
    return True
