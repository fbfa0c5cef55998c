"""All the nodes of a pool, indexed so that a search looks at few of them."""

from __future__ import annotations

from collections.abc import Iterator
from heapq import heapify, heappop, heapreplace

from fairlog.engine.accounts import UNLIMITED
from fairlog.engine.fit_index import FitIndex, Key
from fairlog.engine.nodes import Node
from fairlog.engine.predicates import NodeFilter
from fairlog.engine.shapes import Amounts, add_amounts
from fairlog.engine.vectors import all_most, extended
from fairlog_schemas.events import NodeSet
from fairlog_schemas.parts import Taint

_MOST_INDEXES = 16
_MOST_FILTERS = 1024
_LabelValues = tuple[str | None, ...]


class Cluster:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.capacity: Amounts = {}
        self.spread = False
        self.with_evictions: dict[Node, None] = {}
        self.resources: tuple[str, ...] = ()
        self._all_most = 0
        self._asked: Amounts | None = None  # pods come in runs of one shape
        self._asked_lack = 0
        self._precision = 0
        self._indexes: dict[tuple[bool, tuple[str, ...]], _Index] = {}

    def configure(self, name: str, spec: NodeSet | None, *, cordoned: bool) -> Node:
        node = self.node(name)
        add_amounts(self.capacity, node.capacity, -1)
        node.configure(spec, cordoned=cordoned)
        add_amounts(self.capacity, node.capacity, 1)
        # Two different fractions differ by at least 1 / (d1 * d2), so at this scale they round to different ints.
        precision = 2 * node.denominator.bit_length()
        if precision > self._precision or not node.capacity.keys() <= set(self.resources):
            self._precision = max(self._precision, precision + 32)
            self.resources = tuple(sorted(self.capacity))
            self._all_most, self._asked = all_most(len(self.resources)), None
            self._indexes.clear()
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

    def note_change(self, node: Node) -> None:
        for index in self._indexes.values():
            index.changed[node] = None
        if node.spec is None:  # an index that nobody asks any more must not keep every node that ever was
            most = 2 * len(self.nodes) + 64
            self._indexes = {key: index for key, index in self._indexes.items() if len(index.changed) <= most}
        if node.leaving:
            self.with_evictions[node] = None
        elif self.with_evictions:
            self.with_evictions.pop(node, None)
        if node.spec is None and not node.claims and node.reservation is None:
            del self.nodes[node.name]

    def placing_key(self, node: Node, room: Amounts) -> Key:
        load = node.load(room, self._precision)
        return load if self.spread else -load, node.name

    def reserving_key(self, node: Node) -> Key:
        """Soonest empty, then least held, then by name."""
        empty_ms = max((claim.end_ms or UNLIMITED for claim in node.claims), default=0)
        not_held = dict(node.capacity)
        add_amounts(not_held, node.allocatable, -1)
        add_amounts(not_held, node.room(), 1)
        return empty_ms, node.load(not_held, self._precision), node.name

    def with_room(self, wanted: NodeFilter, each: Amounts) -> Iterator[tuple[Key, Node]]:
        """The nodes on which one pod fits now, in `node_order`."""
        return self._search(wanted, each, emptied=False)

    def first_with_room(self, wanted: NodeFilter, each: Amounts) -> Node | None:
        if each is not self._asked:
            self._asked, self._asked_lack = each, self.lack(each)
        best, need = None, self._asked_lack
        for group in self._groups(wanted, each, False):
            found = group.first(need)
            if found is not None and (best is None or found[0] < best[0]):
                best = found
        return None if best is None else best[1]

    def large_enough(self, wanted: NodeFilter, each: Amounts) -> Iterator[tuple[Key, Node]]:
        """The nodes on which one pod would fit once our work has left, in the order of `reserving_key`."""
        return self._search(wanted, each, emptied=True)

    def lack(self, amounts: Amounts) -> int:
        """A `FitIndex` finds small vectors, so it is given the complements of room and of need."""
        vector = 0
        for name in self.resources:
            vector = extended(vector, amounts.get(name, 0))
        return vector ^ self._all_most

    def _groups(self, wanted: NodeFilter, each: Amounts, emptied: bool) -> list[FitIndex[Node]]:
        for resource in each:
            if resource not in self.capacity:
                return []
        index = self._indexes.get((emptied, wanted.label_keys))
        if index is None:
            if len(self._indexes) == _MOST_INDEXES:
                del self._indexes[next(iter(self._indexes))]
            index = self._indexes[emptied, wanted.label_keys] = _Index(self, wanted.label_keys, emptied=emptied)
        return index.groups_for(wanted) if each else []

    def _search(self, wanted: NodeFilter, each: Amounts, *, emptied: bool) -> Iterator[tuple[Key, Node]]:
        need = self.lack(each)
        firsts = [(*found, group) for group in self._groups(wanted, each, emptied) if (found := group.first(need))]
        heapify(firsts)
        while firsts:
            key, node, group = firsts[0]
            yield key, node
            if following := group.first(need, key):
                heapreplace(firsts, (*following, group))
            else:
                heappop(firsts)


class _Index:
    """Schedulable nodes, grouped by their taints and some labels, so that a filter is tested once per group."""

    def __init__(self, cluster: Cluster, label_keys: tuple[str, ...], *, emptied: bool) -> None:
        self._cluster = cluster
        self._label_keys = label_keys
        self._emptied = emptied
        self.changed = dict.fromkeys(cluster.nodes.values())
        self._groups: dict[_LabelValues, dict[tuple[Taint, ...], FitIndex[Node]]] = {}
        self._filed: dict[Node, tuple[FitIndex[Node], Key, NodeSet]] = {}
        self._matching: dict[NodeFilter, list[FitIndex[Node]]] = {}

    def groups_for(self, wanted: NodeFilter) -> list[FitIndex[Node]]:
        if self.changed:
            for node in self.changed:
                self._refile(node)
            self.changed.clear()
        groups = self._matching.get(wanted)
        if groups is None:
            if len(self._matching) == _MOST_FILTERS:
                self._matching.clear()
            groups = self._matching[wanted] = self._match(wanted)
        return groups

    def _match(self, wanted: NodeFilter) -> list[FitIndex[Node]]:
        required = dict((*wanted.selector, *wanted.flavor_labels))
        fully_named = len(required) == len(self._label_keys)
        matching = []
        for values in [tuple(required[key] for key in self._label_keys)] if fully_named else self._groups:
            labels = {key: value for key, value in zip(self._label_keys, values, strict=True) if value is not None}
            for taints, group in self._groups.get(values, {}).items():
                if wanted.failed_predicate(labels, taints) is None:
                    matching.append(group)
        return matching

    def _refile(self, node: Node) -> None:
        cluster, spec = self._cluster, node.spec if node.schedulable else None
        group = None
        if filed := self._filed.get(node):
            group, key, filed_spec = filed
            group.remove(key)
            if filed_spec is not spec:
                if not group.size:
                    self._drop_group(filed_spec)
                group = None
        if spec is None:
            self._filed.pop(node, None)
            return
        if group is None:
            group = self._group(spec)
        room = node.allocatable if self._emptied else node.room()
        key = cluster.reserving_key(node) if self._emptied else cluster.placing_key(node, room)
        group.add(key, cluster.lack(room), node)
        self._filed[node] = (group, key, spec)

    def _values(self, spec: NodeSet) -> _LabelValues:
        return tuple(spec.labels.get(key) for key in self._label_keys)

    def _group(self, spec: NodeSet) -> FitIndex[Node]:
        by_taints = self._groups.setdefault(self._values(spec), {})
        if spec.taints not in by_taints:
            by_taints[spec.taints] = FitIndex(len(self._cluster.resources))
            self._matching.clear()
        return by_taints[spec.taints]

    def _drop_group(self, spec: NodeSet) -> None:
        values = self._values(spec)
        del self._groups[values][spec.taints]
        if not self._groups[values]:
            del self._groups[values]
        self._matching.clear()
