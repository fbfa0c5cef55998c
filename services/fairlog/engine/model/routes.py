"""The ways from a namespace into a ClusterQueue."""

from fairlog.engine.model.lifecycle import Phase
from fairlog.engine.model.tree import Queue
from fairlog_schemas.parts import Acl

RouteKey = tuple[str, str, bool]  # namespace, queue, and whether that is a ClusterQueue rather than a LocalQueue


class Destination:
    """The ClusterQueue that a route leads to and the ACLs on the way, or the `obstacle` that closes the route."""

    def __init__(self, queue: Queue | None, obstacle: str | None, acls: tuple[Acl, ...] = ()) -> None:
        self.queue = queue
        self.obstacle = obstacle
        self.acls = acls


class Route:
    """The live workloads of one namespace that name one LocalQueue, or were placed in one ClusterQueue."""

    def __init__(self, key: RouteKey) -> None:
        self.key = key
        self.uids: dict[int, None] = {}
        self.phases = dict.fromkeys(Phase, 0)
        self.target: str | None = None  # the name of its ClusterQueue
        self.destination: Destination | None = None  # as the routing rule last worked it out, while that holds
