"""What can be in a workload's way, and how needs and rooms are written as vectors.

A vector holds the amounts of the obstacle's `resources`, then one more number (workloads for a cap or a limit, the
amount's complement for PLENTY, run time elsewhere), then a priority. The last two let a room say "only for short work"
or "only above this priority".
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Final

from fairlog.engine.accounts import UNLIMITED
from fairlog.engine.shapes import WORKLOADS, Cell
from fairlog.engine.tallies import Ladder
from fairlog.engine.vectors import MOST, extended, pack, with_two_most

if TYPE_CHECKING:
    from fairlog.engine.limits import Owner
    from fairlog.engine.predicates import NodeFilter
    from fairlog.engine.tree import Queue

UNTRIED: Final = "untried"
UNCLEAR: Final = "unclear"  # no single shortage explains it
LIMIT: Final = "limit"
CAP: Final = "cap"
QUOTA: Final = "quota"
FREE_QUOTA: Final = "free_quota"  # a gate for the QUOTA shelves that `must_fit_now`
ENTITLEMENT: Final = "entitlement"  # it could reclaim only within its nominal quota
PLENTY: Final = "plenty"  # it may evict nobody, because the evictions under way will leave it enough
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


class Obstacle:
    """Equal obstacles have an equal `key`. `priority` is the preemptor's, where it has a reach."""

    __slots__ = ("flavor", "key", "kind", "level", "owner", "priority", "reach", "resources", "wanted")

    def __init__(
        self,
        kind: str,
        resources: tuple[str, ...],
        reach: int = NOBODY,
        priority: int = 0,
        flavor: str = "",
        level: Queue | None = None,
        owner: Owner | None = None,
        wanted: NodeFilter | None = None,
    ) -> None:
        self.kind = kind
        self.resources = resources
        self.reach = reach
        self.priority = priority
        self.flavor = flavor
        self.level = level
        self.owner = owner
        self.wanted = wanted
        self.key: object = (kind, resources, reach, priority, flavor, level, owner, wanted)


def need_vector(amounts: Iterable[int], extra: int, priority: int) -> int:
    return pack([*amounts, extra, 2**63 - priority])


def plain_room(amounts: list[int]) -> int:
    """For work of any run time and priority."""
    vector = 0
    for amount in amounts:
        vector = extended(vector, amount)
    return with_two_most(vector)


def room_vector(amounts: Iterable[int], extra: int = MOST, above_priority: int | None = None) -> int:
    return pack([*amounts, extra, MOST if above_priority is None else 2**63 - above_priority - 1])


def victims_within(queue: Queue, reach: int, priority: int) -> tuple[Ladder, int] | None:
    """The running work that the queue's policy might let it evict: those of a ladder that are below a priority."""
    below = priority + queue.evicts_equals
    if reach == WHOLE_TREE:
        return queue.root.running(), UNLIMITED if queue.policy.preemption.reclaim == "Any" else below
    return (queue.running(), below) if reach == OWN_QUEUE and queue.evicts_own else None


def shortage_room(free: int) -> int:
    """For PLENTY: the needs that are greater than what is free."""
    return room_vector([MOST], MOST - free)


def must_fit_now(queue: Queue, obstacle: Obstacle) -> bool:
    """Only a preemptor may count on evictions that are under way, and without a possible victim it is none."""
    if obstacle.reach != OWN_QUEUE or obstacle.kind != QUOTA:
        return obstacle.reach == NOBODY
    return queue.evicts_own and not evictable(queue, OWN_QUEUE, obstacle.priority, WORKLOADS)


def evictable(queue: Queue, reach: int, priority: int, key: Cell | str) -> int:
    if reach == OWN_QUEUE:  # by far the commonest, and so spelt out
        return queue.running().total_below(priority + queue.evicts_equals, key) if queue.evicts_own else 0
    victims = victims_within(queue, reach, priority) if reach else None
    return 0 if victims is None else victims[0].total_below(victims[1], key)
