"""Nodes for pods that are to start now: one pod at a time, on the first node in `node_order` that it fits."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from heapq import heappop, heappush
from typing import Final

from fairlog.engine.model.cluster import AS_THEY_ARE, EMPTIED, NodeSearch
from fairlog.engine.model.domains import DomainTree
from fairlog.engine.model.fit_index import Key
from fairlog.engine.model.node_filters import NodeFilter
from fairlog.engine.model.nodes import Node, pods_that_fit
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import Amounts, Pods, add_amounts, members_of
from fairlog.engine.model.state import State
from fairlog.engine.model.workloads import Workload
from fairlog.engine.rules import windows
from fairlog.engine.rules.blocked import NO_SUCH_NODE, NODE_FREED, NODE_IMPROVED, NODES, Blocked
from fairlog.engine.rules.topology import DomainPlacer, Site, Sites, corrected, in_domain_order, slices_of

_NOTHING: Final[Amounts] = {}


class Placer(ABC):
    """Chooses nodes for one workload's pod sets, each around those before it."""

    def find(self, unit: Pods, wanted: NodeFilter) -> Sites | None:
        if not wanted.needs_nodes:
            return {}
        if unit.level:
            return self.find_a_domain(unit, wanted)
        site = self.find_nodes(unit, wanted)
        return None if site is None else {unit.name: site}

    def blockers(self, state: State, unit: Pods, wanted: NodeFilter) -> list[Blocked]:
        """What it means that `find` has failed. Room for any member of a group may be what it needs."""
        blockers = []
        for pods in members_of(unit):
            own = wanted if pods is unit else state.node_filter(pods, wanted.flavors)
            could_hold = state.cluster.could_hold(own, pods)
            reason, signal = self.shortage() if could_hold else (NO_SUCH_NODE, NODE_IMPROVED)
            # Only a node with the filter's first label can help.
            blocked = Blocked(reason, (signal, own.required[0] if own.required else None), pods.each)
            blocked.member, blocked.wanted = pods, own
            if not could_hold:
                return [blocked]
            blockers.append(blocked)
        return blockers

    @abstractmethod
    def find_nodes(self, pods: Pods, wanted: NodeFilter) -> Site | None: ...

    @abstractmethod
    def find_a_domain(self, unit: Pods, wanted: NodeFilter) -> Sites | None: ...

    @abstractmethod
    def take(self, unit: Pods, wanted: NodeFilter, sites: Sites) -> None: ...

    @abstractmethod
    def afresh(self) -> Placer:
        """One like it that has taken nothing."""

    @abstractmethod
    def shortage(self) -> tuple[str, str]:
        """The reason for finding too few nodes, and the signal that may end it."""


class NodePlacer(Placer):
    def __init__(self, overlay: Overlay, workload: Workload, displaces: bool = False, backfills: bool = True) -> None:
        self._overlay = overlay
        self._workload = workload
        self._displaces = displaces  # may use nodes that are reserved for lower priority
        self._backfills = backfills

    def is_open(self, node: Node) -> bool:
        """Whether the workload may use the node without ending anyone's reservation."""
        workload, reservation = self._workload, node.reservation
        if (workload.avoid_nodes or node.windows) and self._is_barred(node):
            return False
        if reservation is None or reservation.workload is workload or self._overlay.empty:
            return True
        start_ms, runtime_s = reservation.expected_start_ms, workload.max_runtime_s
        if not self._backfills or start_ms is None or runtime_s is None:
            return False
        return self._overlay.state.time_ms + runtime_s * 1000 <= start_ms

    def is_usable(self, node: Node) -> bool:
        if self.is_open(node):
            return True
        outranks = node.reservation is not None and node.reservation.priority < self._workload.priority
        return self._displaces and outranks and not self._is_barred(node)

    def _is_barred(self, node: Node) -> bool:
        if node.name in self._workload.avoid_nodes:
            return True
        return not self._overlay.empty and windows.in_the_way(self._overlay.state, node, self._workload) is not None

    def open_capacity(self, node: Node) -> Amounts:
        return self._overlay.free_capacity(node) if self.is_open(node) else _NOTHING

    def usable_capacity(self, node: Node) -> Amounts:
        return self._overlay.free_capacity(node) if self.is_usable(node) else _NOTHING

    def find_nodes(self, pods: Pods, wanted: NodeFilter) -> Site | None:
        site: Site = {}
        if self.fill(site, pods, wanted, pods.count):
            return None
        return site if len(site) == 1 else in_domain_order(self._overlay.state, site, wanted.levels)

    def find_a_domain(self, unit: Pods, wanted: NodeFilter) -> Sites | None:
        """Like single pods, it goes on scarce nodes, and then on reserved ones, only if it must."""
        state = self._overlay.state
        filters = (
            [wanted.by_scarcity()[0], wanted] if state.cluster.shuns_scarce_nodes(members_of(unit)[0]) else [wanted]
        )
        placers = [DomainPlacer(state, unit, each, self.open_capacity) for each in filters]
        if self._displaces:
            placers.append(DomainPlacer(state, unit, wanted, self.usable_capacity))
        for placer in placers:
            with self.room_for(placer) as tree:
                if (sites := placer.place(tree)) is not None:
                    return sites
        return None

    def room_for(self, placer: DomainPlacer) -> AbstractContextManager[DomainTree]:
        """The pool's own tree, corrected meanwhile where this workload or this overlay sees a node differently."""
        overlay, cluster, main = self._overlay, self._overlay.state.cluster, placer.main
        slices = slices_of(main, placer.wanted.levels)
        room = cluster.topologies.room(placer.wanted, main.each, slices, emptied=overlay.empty)
        avoided = [cluster.nodes[name] for name in self._workload.avoid_nodes if name in cluster.nodes]
        nodes = [*room.set_aside, *overlay.on_nodes, *avoided]
        return corrected(room.tree, {node: placer.room_on(node) for node in nodes})

    def fill(self, site: Site, pods: Pods, wanted: NodeFilter, left: int) -> int:
        """Place up to `left` pods, on scarce and then reserved nodes last, and return how many found no node."""
        if self._overlay.state.cluster.shuns_scarce_nodes(pods):
            for each in wanted.by_scarcity():
                left = left and self._fill(site, pods, left, _Candidates(self, pods.each, each, True))
        else:
            left = self._fill(site, pods, left, _Candidates(self, pods.each, wanted, True))
        if left and self._displaces:
            left = self._fill(site, pods, left, _Candidates(self, pods.each, wanted, False))
        return left

    def take(self, unit: Pods, wanted: NodeFilter, sites: Sites) -> None:
        nodes = self._overlay.state.cluster.nodes
        for pods in members_of(unit):
            for name, count in sites[pods.name].items():
                self._overlay.add_to_node(nodes[name], pods.each, count)

    def afresh(self) -> Placer:
        overlay = Overlay(self._overlay.state, empty=self._overlay.empty).without(self._overlay.excluded)
        return NodePlacer(overlay, self._workload, self._displaces, self._backfills)

    def shortage(self) -> tuple[str, str]:
        return NODES, NODE_FREED

    def has_node_for(self, amounts: Amounts, wanted: NodeFilter) -> bool:
        return _Candidates(self, amounts, wanted, None).next() is not None

    def slots(self, pods: Pods, wanted: NodeFilter) -> dict[Node, int]:
        """How many pods each usable node has room for. It stops counting once there are enough."""
        slots, left = {}, pods.count
        candidates = _Candidates(self, pods.each, wanted, None)
        while left > 0 and (node := candidates.next()) is not None:
            slots[node] = pods_that_fit(self._overlay.free_capacity(node), pods.each)
            left -= slots[node]
        return slots

    def _fill(self, site: Site, pods: Pods, left: int, candidates: _Candidates) -> int:
        if left > 1 and self._overlay.state.cluster.spread:
            return self._spread(site, pods, left, candidates)
        # Under binpack a node that takes a pod only gets fuller, so it stays first until it is full.
        while left and (node := candidates.next()) is not None:
            count = 1 if left == 1 else min(left, pods_that_fit(self._overlay.free_capacity(node), pods.each))
            site[node.name] = count
            left -= count
        return left

    def _spread(self, site: Site, pods: Pods, left: int, candidates: _Candidates) -> int:
        # No more nodes than pods can be used. If they are too few, each is filled and the order is of no account.
        heap: list[tuple[Key, Node, Amounts]] = []
        while len(heap) < left and (found := candidates.next()) is not None:
            heap.append((candidates.search.key, found, self._overlay.free_capacity(found)))
        most = {node.name: pods_that_fit(free, pods.each) for _, node, free in heap}
        if sum(most.values()) <= left:
            site.update(most)
            return left - sum(most.values())
        for _ in range(left):
            _, node, free = heappop(heap)
            count = site[node.name] = site.get(node.name, 0) + 1
            if count < most[node.name]:
                free = dict(free)
                add_amounts(free, pods.each, -1)
                heappush(heap, (self._overlay.state.cluster.placing_key(node, free), node, free))
        return 0


class _Candidates:
    """The usable nodes on which one pod fits under the overlay, in order: the open ones, the others, or both."""

    def __init__(self, placer: NodePlacer, each: Amounts, wanted: NodeFilter, are_open: bool | None) -> None:
        overlay = placer._overlay
        cluster = overlay.state.cluster
        self._placer = placer
        self._are_open = are_open
        self.search: NodeSearch = cluster.search(wanted, each, EMPTIED if overlay.empty else AS_THEY_ARE)
        if overlay.on_nodes:
            fitting = [
                (cluster.placing_key(node, free), node)
                for node, free in overlay.on_nodes.items()
                if pods_that_fit(free, each) and node.passes(wanted)
            ]
            self.search.replace(overlay.on_nodes, fitting)

    def next(self) -> Node | None:
        placer = self._placer
        while (node := self.search.next()) is not None:
            if placer.is_open(node):
                if self._are_open is not False:
                    return node
            elif self._are_open is not True and placer.is_usable(node):
                return node
        return None
