"""The ways from a namespace into a ClusterQueue."""

from fairlog.engine.model.bounds import Bounds
from fairlog.engine.model.lifecycle import Phase
from fairlog.engine.model.tree import Queue
from fairlog_schemas.parts import Acl

RouteKey = tuple[str, str, bool]  # namespace, queue, and whether that is a ClusterQueue rather than a LocalQueue


class Destination:
    """The ClusterQueue that a route leads to, with the ACLs and bounds on the way, or the `obstacle` that closes it."""

    def __init__(
        self, queue: Queue | None, obstacle: str | None, acls: tuple[Acl, ...] = (), bounds: Bounds | None = None
    ) -> None:
        self.queue = queue
        self.obstacle = obstacle
        self.acls = acls
        self.bounds = bounds

    def is_like(self, other: "Destination") -> bool:
        is_the_same_way = self.queue is other.queue and self.obstacle == other.obstacle
        return is_the_same_way and self.acls == other.acls and self.bounds == other.bounds


class Headcount:
    """Waiting workloads, by their user and by the groups that limits see."""

    def __init__(self) -> None:
        self.by_user: dict[str, int] = {}
        self.by_groups: dict[tuple[str, ...], int] = {}

    def add(self, user: str, groups: tuple[str, ...], sign: int) -> None:
        if count := self.by_user.pop(user, 0) + sign:
            self.by_user[user] = count
        if count := self.by_groups.pop(groups, 0) + sign:
            self.by_groups[groups] = count


class Route:
    """The live workloads of one namespace that name one LocalQueue, or were placed in one ClusterQueue."""

    def __init__(self, key: RouteKey) -> None:
        self.key = key
        self.uids: dict[int, None] = {}
        self.phases = dict.fromkeys(Phase, 0)
        self.headcount: Headcount | None = None  # counted when first asked for, and kept up from then on
        self.target: str | None = None  # the name of its ClusterQueue
        self.destination: Destination | None = None  # as the routing rule last worked it out, while that holds
