"""Notes what has changed in a way that may help waiting work, for the next pass."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Final

from fairlog.engine.fit_index import FitIndex
from fairlog.engine.waiting.obstacles import PLENTY, SHARE

if TYPE_CHECKING:
    from fairlog.engine.limits import Owner
    from fairlog.engine.nodes import Node
    from fairlog.engine.tree import Queue
    from fairlog.engine.waiting.lines import Line, Shelf
    from fairlog.engine.workloads import Claim

MOST_NODES_TRACKED: Final = 64  # past this, all that waits for nodes is simply tried again


class Gate:
    """The shelves of any queue that wait for one shared thing, best first.

    That is a root's quota of a `flavor` or the end of plenty in it, a cohort's cap, room on nodes, nodes to reserve,
    or a higher share to preempt.
    """

    __slots__ = ("flavor", "home", "index", "key", "kind", "queue", "resources")

    def __init__(
        self, home: dict[Any, Gate], kind: str, queue: Queue | None, flavor: str, resources: tuple[str, ...]
    ) -> None:
        self.home = home
        self.key = (kind, flavor, resources)
        self.kind = kind
        self.queue = queue
        self.flavor = flavor
        self.resources = resources
        self.index: FitIndex[Shelf] = FitIndex(len(resources) + 2)


class Wakeups:
    def __init__(self) -> None:
        # Who waits for what.
        self.node_gates: dict[tuple[str, str, tuple[str, ...]], Gate] = {}
        self.node_shelves: dict[Shelf, None] = {}
        self.limit_shelves: dict[Owner, dict[Shelf, None]] = {}
        self.polled_by_nodes: dict[Line, None] = {}
        self.polled_by_config: dict[Line, None] = {}
        self.watchers: dict[Owner, dict[Line, None]] = {}  # lines whose first would drop out at the owner's limit
        self.shelves_made = 0
        self.configurations = 0
        self.choosy_holds: dict[Claim, None] = {}  # those that `has_linked_choices`, which even less room may help

        # What the pass has yet to look at.
        self.stirred: dict[Line, None] = {}
        self.joined: dict[Line, None] = {}  # have arrivals, which may be mere twins of some that wait
        self.open_gates: dict[Gate, None] = {}
        self.freed: dict[Node, None] = {}  # have more room
        self.vacated: dict[Node, None] = {}  # may newly be reserved
        self.touched_reservations: dict[Claim, None] = {}
        self.changed_trees: dict[Queue, None] = {}
        self.changed_subtrees: dict[Queue, None] = {}
        self.holds_due = False  # a preemptor's room may be ready
        self.holds_in_doubt = False  # or may never be
        self.eased_trees: dict[Queue, None] = {}  # where, as far as quota and caps go
        self.reweighed = False  # shares are measured against the nodes' capacity, and that has changed
        self.everything = False

    def usage_changed(self, queue: Queue, *, fell: bool) -> None:
        root = queue.root
        root.version += 1
        if root.shares is not None and root is not queue:
            root.reshared[queue.path[-2]] = None
            if (gate := root.gates.get((SHARE, "", ()))) is not None:
                self.open_gates[gate] = None
        if root.polled:
            self.stirred.update(root.polled)
            root.polled = {}
        line = queue.line
        if line is not None and line.size:
            self.stirred[line] = None
            line.moved = line.moved or fell or queue.preempts
        if fell or self.choosy_holds:
            self.holds_due = True
            self.eased_trees[root] = None
        if fell:
            for level in queue.path:
                for gate in level.gates.values():
                    self.open_gates[gate] = None
        else:
            for gate in root.gates.values():
                if gate.kind == PLENTY:
                    self.open_gates[gate] = None

    def owner_changed(self, owner: Owner, *, fell: bool) -> None:
        if fell:
            for shelf in self.limit_shelves.get(owner, ()):
                shelf.line.open_limit_shelves[shelf] = None
                self.stirred[shelf.line] = None
        elif owner in self.watchers:
            self.stirred.update(self.watchers.pop(owner))

    def watch(self, line: Line, owners: list[Owner]) -> None:
        for owner in line.watched:
            if owner in self.watchers:
                self.watchers[owner].pop(line, None)
                if not self.watchers[owner]:
                    del self.watchers[owner]
        line.watched = owners
        for owner in owners:
            self.watchers.setdefault(owner, {})[line] = None

    def node_changed(self, node: Node, *, freed: bool = False, vacated: bool = False) -> None:
        if self.polled_by_nodes:
            self.stirred.update(self.polled_by_nodes)
            self.polled_by_nodes = {}
        if node.reservation is not None:
            self.touched_reservations[node.reservation] = None
        if self.node_shelves and (freed or vacated):
            if freed:
                self.freed[node] = None
            if vacated:
                self.vacated[node] = None
            for gate in self.node_gates.values():
                self.open_gates[gate] = None

    def config_changed(self) -> None:
        self.configurations += 1
        self.holds_due = self.holds_in_doubt = True
        self.stirred.update(self.polled_by_config)
        self.polled_by_config = {}

    def forget(self, *, everything: bool) -> None:
        """End an entry. One that had no full pass leaves everything to be looked at by the next."""
        self.everything = everything
        self.holds_due = self.holds_in_doubt = False
        self.eased_trees.clear()
        if self.freed or self.vacated:
            self.freed, self.vacated = {}, {}
        if everything:
            self.stirred.clear()
            self.joined.clear()
            self.open_gates.clear()
            self.touched_reservations.clear()
            self.changed_trees.clear()
            self.changed_subtrees.clear()
