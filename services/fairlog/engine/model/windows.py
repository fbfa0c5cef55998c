"""Times for which nodes are kept for some users and groups, or for nobody."""

from fairlog.engine.model.allowances import EVERYONE
from fairlog.engine.model.labels import has_all
from fairlog.engine.model.workloads import Workload
from fairlog_schemas.events import NodeSet, WindowSet
from fairlog_schemas.times import parse_time


class Window:
    def __init__(self, spec: WindowSet) -> None:
        self.name = spec.name
        self.spec = spec
        self.from_ms = parse_time(spec.start)
        self.until_ms = parse_time(spec.until)
        self.is_open = False  # a tick has found it begun
        self._nodes = frozenset(spec.nodes)
        self._users = frozenset(spec.users)
        self._groups = frozenset(spec.groups)

    def covers(self, node: NodeSet) -> bool:
        selector = self.spec.node_selector
        return node.name in self._nodes if selector is None else has_all(node.labels, selector.items())

    def is_for(self, workload: Workload) -> bool:
        if EVERYONE in self._users or EVERYONE in self._groups:
            return True
        return workload.user in self._users or not self._groups.isdisjoint(workload.groups)

    def closes_ms(self, workload: Workload) -> int:
        """From when its nodes no longer take the workload, if it is not for that."""
        if workload.max_runtime_s is None:
            return self.from_ms - self.spec.notice_s * 1000
        return self.from_ms - workload.max_runtime_s * 1000 + 1
