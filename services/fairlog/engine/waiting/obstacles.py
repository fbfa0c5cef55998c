"""What can be in a workload's way, and how needs and rooms are written as vectors.

A vector holds the amounts of the obstacle's `resources`, then one more number (workloads for a cap or a limit, run time
elsewhere), then a priority. The last two let a room say "only for short work" or "only above this priority".
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Final, NamedTuple

from fairlog.engine.accounts import UNLIMITED
from fairlog.engine.tallies import Ladder
from fairlog.engine.vectors import MOST, pack
from fairlog.engine.workloads import Cell

if TYPE_CHECKING:
    from fairlog.engine.limits import Owner
    from fairlog.engine.predicates import NodeFilter
    from fairlog.engine.tree import Queue

UNTRIED: Final = "untried"
UNCLEAR: Final = "unclear"  # no single shortage explains it
LIMIT: Final = "limit"
CAP: Final = "cap"
QUOTA: Final = "quota"
ENTITLEMENT: Final = "entitlement"  # it could reclaim only within its nominal quota
SHARE: Final = "share"  # under fair sharing, no other queue's is high enough to preempt it
NODES: Final = "nodes"
VACANCY: Final = "vacancy"  # it would reserve, but no nodes can be had
TURN: Final = "turn"  # it would reserve, but a better workload of its queue does
TOO_LARGE: Final = "too_large"  # for its tree or the nodes as they are configured
NEVER: Final = "never"  # for its queue as that is configured

RESERVING_HEIGHT: Final = 1 << 800  # above every height and standing: any queue's admission goes before a reservation

# Whose running work counts as room, because it might be evicted.
NOBODY: Final = 0
OWN_QUEUE: Final = 1
WHOLE_TREE: Final = 2


class Obstacle(NamedTuple):
    kind: str
    resources: tuple[str, ...]
    reach: int = NOBODY
    priority: int = 0  # the preemptor's, where it has a reach
    flavor: str = ""
    level: Queue | None = None
    owner: Owner | None = None
    wanted: NodeFilter | None = None


def need_vector(amounts: Iterable[int], extra: int, priority: int) -> int:
    return pack([*amounts, extra, 2**63 - priority])


def room_vector(amounts: Iterable[int], extra: int = MOST, above_priority: int | None = None) -> int:
    return pack([*amounts, extra, MOST if above_priority is None else 2**63 - above_priority - 1])


def victims_within(queue: Queue, reach: int, priority: int) -> tuple[Ladder, int] | None:
    """The running work that the queue's policy might let it evict: those of a ladder that are below a priority."""
    policy = queue.policy.preemption
    below = priority + (policy.within_queue == "LowerOrNewerEqualPriority")
    if reach == WHOLE_TREE:
        return queue.root.running(), UNLIMITED if policy.reclaim == "Any" else below
    return (queue.running(), below) if reach == OWN_QUEUE and policy.within_queue != "Never" else None


def evictable(queue: Queue, reach: int, priority: int, key: Cell | str) -> int:
    victims = victims_within(queue, reach, priority) if reach else None
    return 0 if victims is None else victims[0].total_below(victims[1], key)
