"""Finds nodes for pods that are to start once our own work has left."""

from __future__ import annotations

from collections.abc import Iterator
from operator import itemgetter

from fairlog.engine.deciding.siting import Site
from fairlog.engine.nodes import Node, pods_that_fit
from fairlog.engine.predicates import NodeFilter
from fairlog.engine.shapes import Amounts, Pods, add_amounts
from fairlog.engine.state import State
from fairlog.engine.workloads import Claim, Workload


class VacancySiter:
    """Takes the nodes that are soonest empty, then least held, and no more of them than it needs."""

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

    def trimmed_sites(self) -> list[Site]:
        """Less each node whose pods the others can hold, the least preferred first."""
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
        yield from (node for node in self._left if node.passes(wanted))
        contested = []
        for _, node in self._state.cluster.large_enough(wanted, pods.each):
            other = node.reservation
            if node in self._left or node.name in workload.avoid_nodes:
                continue
            if other is None or self._alone or other.queue.line is workload.line:
                yield node
            elif self._displaces and _may_take_over(workload, other):
                contested.append(node)
        yield from contested


def _may_take_over(workload: Workload, other: Claim) -> bool:
    """A gang also takes over from younger work of its priority, or two queues in turn could keep it out for ever."""
    is_gang = len(workload.shape.pod_sets) > 1 or workload.shape.pod_sets[0].count > 1
    return workload.rank < other.workload.rank if is_gang else workload.priority > other.priority


def expected_start_ms(state: State, reservation: Claim) -> int | None:
    """When time limits will have cleared enough of each reserved node, if they will."""
    start_ms = 0
    for name, needed in reservation.on_nodes.items():
        node = state.cluster.nodes[name]
        room = dict(node.allocatable)
        for claim in node.claims:
            add_amounts(room, claim.on_nodes[name], -1)
        leaving = iter(
            sorted(((end_ms, claim) for claim in node.claims if (end_ms := claim.end_ms)), key=itemgetter(0))
        )
        while not pods_that_fit(room, needed):
            end_ms, next_to_go = next(leaving, (0, None))
            if next_to_go is None:
                return None
            add_amounts(room, next_to_go.on_nodes[name], 1)
            start_ms = max(start_ms, end_ms)
    return start_ms
