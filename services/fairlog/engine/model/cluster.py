"""All the nodes of a pool, and searches among them."""

from __future__ import annotations

from collections.abc import Collection
from typing import Final

from fairlog.engine.model.accounts import UNLIMITED
from fairlog.engine.model.fit_index import FitIndex, Key
from fairlog.engine.model.node_filters import Label, NodeFilter
from fairlog.engine.model.node_index import NodeIndex
from fairlog.engine.model.nodes import Counting, Node, pods_that_fit
from fairlog.engine.model.shapes import PODS, Amounts, Pods, add_amounts
from fairlog.engine.model.topologies import Topologies
from fairlog.engine.model.vectors import all_most, extended
from fairlog_schemas.events import NodeSet

# What a search counts as a node's free capacity, and the order in which it takes nodes.
AS_THEY_ARE: Final = 0  # what is free now, in `node_order`
EMPTIED: Final = 1  # what would be free if none of our work ran, in `node_order`
RESERVABLE: Final = 2  # the same, but soonest empty, then least held, then by name
_MOST_ANSWERS: Final = 16_384


class NodeSearch:
    """Gives the nodes on which one pod fits, in order. It merges the groups of an index with some `listed` nodes."""

    def __init__(self, wanted: NodeFilter | None, need: int) -> None:
        self._wanted = wanted  # if the groups may hold nodes that it does not pass
        self._need = need
        self._groups: list[FitIndex[Node]] = []
        self._firsts: list[tuple[Key, Node]] = []
        self._taken = -1  # the group whose first was given last
        self._skipped: Collection[Node] = ()
        self.listed: list[tuple[Key, Node]] = []  # the first at the end
        self.key: Key = ()  # of the node that was given last

    def include(self, group: FitIndex[Node]) -> None:
        first = group.first(self._need)
        if first is not None:
            self._groups.append(group)
            self._firsts.append(first)

    def replace(self, changed: Collection[Node], fitting: list[tuple[Key, Node]]) -> None:
        """Of nodes that differ from what the index knows, give only those `fitting`, each by its new key."""
        self._skipped = changed
        self.listed = sorted([each for each in self.listed if each[1] not in changed] + fitting, reverse=True)

    def next(self) -> Node | None:
        firsts = self._firsts
        while True:
            self._advance()
            best = -1
            for index in range(len(firsts)):
                if best < 0 or firsts[index][0] < firsts[best][0]:
                    best = index
            if self.listed and (best < 0 or self.listed[-1][0] < firsts[best][0]):
                self.key, node = self.listed.pop()
                return node
            if best < 0:
                return None
            self._taken = best
            self.key, node = firsts[best]
            if node not in self._skipped and (self._wanted is None or node.passes(self._wanted)):
                return node

    def _advance(self) -> None:
        taken, self._taken = self._taken, -1
        if taken >= 0:
            following = self._groups[taken].first(self._need, self._firsts[taken][0])
            if following is None:
                del self._groups[taken], self._firsts[taken]
            else:
                self._firsts[taken] = following


class Cluster:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.capacity: Amounts = {}
        self.spread = False
        self.counting = Counting(False, ())
        self.topologies = Topologies(self.nodes)
        self.with_evictions: dict[Node, None] = {}
        self.resources: tuple[str, ...] = ()
        self._labelled: dict[Label, dict[Node, None]] = {}
        self._could_hold: dict[tuple[NodeFilter, Pods], bool] = {}
        self._all_most = 0
        self._asked: Amounts | None = None  # pods come in runs of one shape
        self._asked_lack = 0
        self._precision = 0
        self._indexes: dict[int, NodeIndex] = {}

    def configure(self, name: str, spec: NodeSet | None, *, cordoned: bool) -> Node:
        node = self.node(name)
        self._count(node, -1)
        node.configure(spec, cordoned=cordoned, counting=self.counting)
        self._count(node, 1)
        self._could_hold.clear()
        # Two different fractions differ by at least 1 / (d1 * d2), so at this scale they round to different ints.
        precision = 2 * node.denominator.bit_length()
        always = {PODS} if self.counting.pods else set()
        if precision > self._precision or not always.union(node.capacity) <= set(self.resources):
            self._precision = max(self._precision, precision + 32)
            self.resources = tuple(sorted(always.union(self.capacity)))
            self._all_most, self._asked = all_most(len(self.resources)), None
            self._indexes.clear()
        if EMPTIED in self._indexes:
            self._indexes[EMPTIED].changed[node] = None
        self.note_change(node)
        return node

    def node(self, name: str) -> Node:
        node = self.nodes.get(name)
        if node is None:
            node = self.nodes[name] = Node(name)
        return node

    def set_order(self, *, spread: bool) -> None:
        self.spread = spread
        self._indexes.clear()

    def set_counting(self, counting: Counting) -> None:
        if (counting.pods, counting.scarce) != (self.counting.pods, self.counting.scarce):
            self.counting = counting
            self._indexes.clear()
            for node in list(self.nodes.values()):
                self.configure(node.name, node.spec, cordoned=node.cordoned)

    def note_change(self, node: Node) -> None:
        if self.topologies.has_rooms:
            self.topologies.note_change(node)
        for view, index in self._indexes.items():
            if view != EMPTIED:
                index.changed[node] = None
        if node.spec is None:  # an index that nobody asks any more must not keep every node that ever was
            most = 2 * len(self.nodes) + 64
            self._indexes = {view: index for view, index in self._indexes.items() if len(index.changed) <= most}
        if node.leaving:
            self.with_evictions[node] = None
        elif self.with_evictions:
            self.with_evictions.pop(node, None)
        if node.spec is None and not node.claims and node.reservation is None:
            del self.nodes[node.name]

    def placing_key(self, node: Node, free: Amounts) -> Key:
        load = node.load(free, self._precision)
        return load if self.spread else -load, node.name

    def search(self, wanted: NodeFilter, each: Amounts, view: int) -> NodeSearch:
        if each is not self._asked:
            self._asked, self._asked_lack = each, self._lack(each)
        for resource in each:
            if resource not in self.capacity and not (resource == PODS and self.counting.pods):
                return NodeSearch(None, 0)
        index = self._indexes.get(view)
        if index is None:
            describe = _View(self, view).describe
            index = self._indexes[view] = NodeIndex(self.nodes, len(self.resources), describe, self.counting.scarce)
        match = index.match(wanted)
        search = NodeSearch(None if match.is_exact else wanted, self._asked_lack)
        few = None if match.is_exact else self._few_that_may_pass(wanted)
        if few is None:
            for group in match.groups:
                search.include(group)
        else:
            fitting = [node for node in few if pods_that_fit(_free(node, view), each) and node.passes(wanted)]
            search.listed = sorted([(self._key(node, view), node) for node in fitting], reverse=True)
        return search

    def shuns_scarce_nodes(self, pods: Pods) -> bool:
        scarce = self.counting.scarce
        return bool(scarce) and not any(name in pods.each for name in scarce)

    def could_hold(self, wanted: NodeFilter, pods: Pods) -> bool:
        """Whether any node would hold one such pod if it were empty."""
        answer = self._could_hold.get((wanted, pods))
        if answer is None:
            if len(self._could_hold) == _MOST_ANSWERS:
                self._could_hold.clear()
            answer = self._could_hold[wanted, pods] = self.search(wanted, pods.each, EMPTIED).next() is not None
        return answer

    def is_known_not_to_hold(self, wanted: NodeFilter, pods: Pods) -> bool:
        return bool(self._could_hold) and self._could_hold.get((wanted, pods)) is False

    def _few_that_may_pass(self, wanted: NodeFilter) -> dict[Node, None] | None:
        """The nodes with a rare label that the filter asks for, such as a host name, if there is one."""
        fewest, most = None, 8 + len(self.nodes) // 16
        for labels in wanted.label_choices():
            tables = [self._labelled[label] for label in labels if label in self._labelled]
            if (count := sum(len(table) for table in tables)) <= most:
                fewest, most = tables, count
        return None if fewest is None else {node: None for table in fewest for node in table}

    def _key(self, node: Node, view: int) -> Key:
        if view != RESERVABLE:
            return self.placing_key(node, _free(node, view))
        empty_ms = max([claim.end_ms or UNLIMITED for claim in node.claims], default=0)
        not_held = dict(node.capacity)
        add_amounts(not_held, node.allocatable, -1)
        add_amounts(not_held, node.free_capacity(), 1)
        return empty_ms, node.load(not_held, self._precision), node.name

    def _lack(self, amounts: Amounts) -> int:
        """A `FitIndex` finds small vectors, so it is given the complements of free capacity and of need."""
        vector = 0
        for name in self.resources:
            vector = extended(vector, amounts.get(name, 0))
        return vector ^ self._all_most

    def _count(self, node: Node, sign: int) -> None:
        add_amounts(self.capacity, node.capacity, sign)
        self.topologies.count(node, sign)
        for label in node.labels:
            if sign > 0:
                self._labelled.setdefault(label, {})[node] = None
            elif len(self._labelled[label]) > 1:
                del self._labelled[label][node]
            else:
                del self._labelled[label]


class _View:
    def __init__(self, cluster: Cluster, view: int) -> None:
        self._cluster = cluster
        self._view = view

    def describe(self, node: Node) -> tuple[Key, int]:
        return self._cluster._key(node, self._view), self._cluster._lack(_free(node, self._view))


def _free(node: Node, view: int) -> Amounts:
    return node.free_capacity() if view == AS_THEY_ARE else node.allocatable
