"""Nodes for pods that are to start once our own work has left: soonest empty, and no more of them than are needed."""

from __future__ import annotations

from collections.abc import Iterator

from fairlog.engine.model.cluster import RESERVABLE
from fairlog.engine.model.node_filters import NodeFilter
from fairlog.engine.model.nodes import Node, pods_that_fit
from fairlog.engine.model.shapes import Amounts, Pods, add_amounts
from fairlog.engine.model.state import State
from fairlog.engine.model.workloads import Claim, Workload
from fairlog.engine.rules import windows
from fairlog.engine.rules.blocked import NODE_VACATED, RESERVABLE_NODES, Blocked
from fairlog.engine.rules.placement import Placer, Site, on_nodes_of


class ReservationPlacer(Placer):
    def __init__(self, state: State, workload: Workload, *, displaces: bool = False, alone: bool = False) -> None:
        self._state = state
        self._workload = workload
        self._displaces = displaces
        self._alone = alone  # supposes that nobody else has a reservation
        self._left: dict[Node, Amounts] = {}  # on the nodes taken so far, in order of preference
        self._sites: list[tuple[Pods, NodeFilter, Site]] = []

    def find(self, pods: Pods, wanted: NodeFilter) -> Site | None:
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

    def take(self, pods: Pods, wanted: NodeFilter, site: Site) -> None:
        self._sites.append((pods, wanted, site))
        for name, count in site.items():
            node = self._state.cluster.nodes[name]
            add_amounts(self._left.setdefault(node, dict(node.allocatable)), pods.each, -count)

    def afresh(self) -> Placer:
        return ReservationPlacer(self._state, self._workload, displaces=self._displaces, alone=self._alone)

    def blocked(self, pods: Pods, wanted: NodeFilter) -> Blocked:
        return Blocked(RESERVABLE_NODES, on_nodes_of(NODE_VACATED, wanted), pods.each)

    def trimmed_sites(self) -> list[Site]:
        """The sites that were taken, less each node whose pods the others can hold, the least preferred first."""
        roomy = [[node for node, left in self._left.items() if pods_that_fit(left, p.each)] for p, _, _ in self._sites]
        for node in reversed(list(self._left)):
            if self._vacate(node, roomy):
                self._left[node] = {}
        return [dict(sorted(site.items())) for _, _, site in self._sites]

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
        workload = self._workload
        yield from [node for node in self._left if node.passes(wanted)]
        contested = []
        search = self._state.cluster.search(wanted, pods.each, RESERVABLE)
        while (node := search.next()) is not None:
            other = node.reservation
            if node in self._left or node.name in workload.avoid_nodes:
                continue
            if node.windows and not self._alone and windows.in_the_way(self._state, node, workload):
                continue
            if other is None or self._alone or other.queue is workload.queued_in:
                yield node
            elif self._displaces and _may_take_over(workload, other):
                contested.append(node)
        yield from contested


def _may_take_over(workload: Workload, other: Claim) -> bool:
    """A gang also takes over from younger work of its priority, or two queues in turn could keep it out for ever."""
    is_gang = len(workload.shape.pod_sets) > 1 or workload.shape.pod_sets[0].count > 1
    return workload.rank < other.workload.rank if is_gang else workload.priority > other.priority
