"""Nodes for pods that are to start once our own work has left: soonest empty, and no more of them than are needed."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from fairlog.engine.model.cluster import RESERVABLE
from fairlog.engine.model.domains import DomainTree
from fairlog.engine.model.node_filters import NodeFilter
from fairlog.engine.model.nodes import Node, pods_that_fit
from fairlog.engine.model.shapes import Amounts, Pods, add_amounts, members_of
from fairlog.engine.model.state import State
from fairlog.engine.model.workloads import Claim, Workload
from fairlog.engine.rules import windows
from fairlog.engine.rules.blocked import NODE_VACATED, RESERVABLE_NODES
from fairlog.engine.rules.placement import Placer
from fairlog.engine.rules.topology import DomainPlacer, Site, Sites, in_domain_order, slices_of


class ReservationPlacer(Placer):
    def __init__(self, state: State, workload: Workload, *, displaces: bool = False, alone: bool = False) -> None:
        self._state = state
        self._workload = workload
        self._displaces = displaces
        self._alone = alone  # supposes that nobody else has a reservation
        self._left: dict[Node, Amounts] = {}  # on the nodes taken so far, in order of preference
        self._sites: list[tuple[Pods, NodeFilter, Site]] = []
        self._keeps_its_domains = False

    def find_nodes(self, pods: Pods, wanted: NodeFilter) -> Site | None:
        site: Site = {}
        left = pods.count
        for node in self._candidates(pods, wanted):
            count = min(left, pods_that_fit(self._left.get(node, node.allocatable), pods.each))
            if count:
                site[node.name] = count
                left -= count
                if not left:
                    return site
        return None

    def find_a_domain(self, unit: Pods, wanted: NodeFilter) -> Sites | None:
        """The first domain in which enough nodes will be empty, at the narrowest level that has one."""
        placer = DomainPlacer(self._state, unit, wanted, self._capacity)
        offered: list[Node] = []
        nodes = self._candidates(placer.main, wanted)
        for depth in placer.depths:
            tree = DomainTree(wanted.levels, slices_of(placer.main, wanted.levels))
            for node in chain(list(offered), nodes):
                if depth == placer.depths[0]:
                    offered.append(node)
                tree.set(node, placer.room_on(node))
                if (sites := placer.place_in(tree, node.path(wanted.levels)[:depth])) is not None:
                    return sites
        return None

    def take(self, unit: Pods, wanted: NodeFilter, sites: Sites) -> None:
        self._keeps_its_domains = self._keeps_its_domains or bool(unit.level)
        for pods in members_of(unit):
            self._sites.append((pods, wanted, sites[pods.name]))
            for name, count in sites[pods.name].items():
                node = self._state.cluster.nodes[name]
                add_amounts(self._left.setdefault(node, dict(node.allocatable)), pods.each, -count)

    def afresh(self) -> Placer:
        return ReservationPlacer(self._state, self._workload, displaces=self._displaces, alone=self._alone)

    def shortage(self) -> tuple[str, str]:
        return RESERVABLE_NODES, NODE_VACATED

    def trimmed_sites(self) -> Sites:
        """The sites that were taken, less each node whose pods the others can hold, the least preferred first."""
        roomy = [[node for node, left in self._left.items() if pods_that_fit(left, p.each)] for p, _, _ in self._sites]
        for node in [] if self._keeps_its_domains else list(self._left)[::-1]:
            if self._vacate(node, roomy):
                self._left[node] = {}
        return {pods.name: in_domain_order(self._state, site, wanted.levels) for pods, wanted, site in self._sites}

    def _vacate(self, node: Node, roomy: list[list[Node]]) -> bool:
        left: dict[Node, Amounts] = {}
        moves = []
        for (pods, wanted, site), others in zip(self._sites, roomy, strict=True):
            homeless = site.get(node.name, 0)
            for other in others:
                if not homeless:
                    break
                count = min(homeless, pods_that_fit(left.get(other, self._left[other]), pods.each))
                if count and other is not node and other.passes(wanted):
                    add_amounts(left.setdefault(other, dict(self._left[other])), pods.each, -count)
                    moves.append((site, other.name, count))
                    homeless -= count
            if homeless:
                return False
        self._left.update(left)
        for _, _, site in self._sites:
            site.pop(node.name, None)
        for site, name, count in moves:
            site[name] = site.get(name, 0) + count
        return True

    def _candidates(self, pods: Pods, wanted: NodeFilter) -> Iterator[Node]:
        yield from [node for node in self._left if node.passes(wanted)]
        contested = []
        for each in wanted.by_scarcity() if self._state.cluster.shuns_scarce_nodes(pods) else [wanted]:
            search = self._state.cluster.search(each, pods.each, RESERVABLE)
            while (node := search.next()) is not None:
                if node in self._left or not self._may_reserve(node):
                    continue
                if self._is_contested(node):
                    contested.append(node)
                else:
                    yield node
        yield from contested

    def _capacity(self, node: Node) -> Amounts:
        return self._left.get(node, node.allocatable) if self._may_reserve(node) else {}

    def _is_contested(self, node: Node) -> bool:
        other = node.reservation
        return other is not None and not self._alone and other.queue is not self._workload.queued_in

    def _may_reserve(self, node: Node) -> bool:
        workload, other = self._workload, node.reservation
        if node.name in workload.avoid_nodes:
            return False
        if node.windows and not self._alone and windows.in_the_way(self._state, node, workload):
            return False
        return other is None or not self._is_contested(node) or (self._displaces and _may_take_over(workload, other))


def _may_take_over(workload: Workload, other: Claim) -> bool:
    """A gang also takes over from younger work of its priority, or two queues in turn could keep it out for ever."""
    is_gang = len(workload.shape.pod_sets) > 1 or workload.shape.pod_sets[0].count > 1
    return workload.rank < other.workload.rank if is_gang else workload.priority > other.priority
