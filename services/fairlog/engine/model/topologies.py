"""A pool's nodes by domain, and trees of their room that follow the nodes as they change."""

from typing import Final

from fairlog.engine.model.domains import DomainTree, Path, Slices
from fairlog.engine.model.node_filters import NodeFilter
from fairlog.engine.model.nodes import Node, pods_that_fit
from fairlog.engine.model.shapes import Amounts

_MOST_TREES: Final = 128


class Room:
    """For one kind of pod. A node that is set aside counts as full, since who may use it depends on the workload."""

    def __init__(self, wanted: NodeFilter, each: Amounts, slices: Slices, *, emptied: bool) -> None:
        self.tree = DomainTree(wanted.levels, slices)
        self.set_aside: dict[Node, None] = {}  # those of them on which a pod would fit
        self.changes_seen = 0
        self._wanted = wanted
        self._each = each
        self._emptied = emptied

    def recount(self, node: Node) -> None:
        free = node.allocatable if self._emptied else node.free_capacity()
        pods = pods_that_fit(free, self._each) if node.passes(self._wanted) else 0
        if pods and (node.reservation is not None or node.windows) and not self._emptied:
            self.set_aside[node], pods = None, 0
        elif self.set_aside:
            self.set_aside.pop(node, None)
        self.tree.set(node, pods)


class Topologies:
    def __init__(self, nodes: dict[str, Node]) -> None:
        self._nodes = nodes
        self._members: dict[tuple[str, ...], dict[Path, dict[Node, None]]] = {}  # by levels, then by domain
        self._rooms: dict[object, Room] = {}
        self._changed: list[Node] = []
        self.has_rooms = False  # until then, nobody need note a change

    def nodes_in(self, levels: tuple[str, ...], path: Path) -> list[Node]:
        """In domain order."""
        if levels not in self._members:
            self._members[levels] = {}
            for node in self._nodes.values():
                self._list(levels, node, 1)
        return sorted(self._members[levels].get(path, ()), key=lambda node: node.path(levels))

    def room(self, wanted: NodeFilter, each: Amounts, slices: Slices, *, emptied: bool) -> Room:
        key = (wanted, tuple(each.items()), slices, emptied)
        room = self._rooms.pop(key, None)
        stale = list(self._nodes.values()) if room is None else self._changed[room.changes_seen :]
        if len(self._rooms) == _MOST_TREES:
            del self._rooms[next(iter(self._rooms))]
        room = self._rooms[key] = room or Room(wanted, each, slices, emptied=emptied)
        for node in dict.fromkeys(stale):
            room.recount(node)
        room.changes_seen, self.has_rooms = len(self._changed), True
        return room

    def note_change(self, node: Node) -> None:
        self._changed.append(node)
        if len(self._changed) > 4 * len(self._nodes) + 1024:  # a tree that is far behind is as quickly built anew
            dropped = len(self._changed) // 2
            self._rooms = {key: room for key, room in self._rooms.items() if room.changes_seen >= dropped}
            for room in self._rooms.values():
                room.changes_seen -= dropped
            del self._changed[:dropped]

    def count(self, node: Node, sign: int) -> None:
        """Call it before and after a node's labels may change."""
        for levels in self._members:
            self._list(levels, node, sign)
        for room in self._rooms.values() if sign < 0 else ():
            room.tree.forget(node)

    def _list(self, levels: tuple[str, ...], node: Node, sign: int) -> None:
        members, path = self._members[levels], node.path(levels)
        for length in range(len(path) + 1) if path else ():
            if sign > 0:
                members.setdefault(path[:length], {})[node] = None
            elif len(members[path[:length]]) > 1:
                del members[path[:length]][node]
            else:
                del members[path[:length]]
