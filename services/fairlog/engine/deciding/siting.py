"""Finds nodes for pods that are to start now."""

from __future__ import annotations

from collections.abc import Iterator
from heapq import heappop, heappush, merge
from itertools import islice
from typing import Protocol

from fairlog.engine.fit_index import Key
from fairlog.engine.nodes import Node, pods_that_fit
from fairlog.engine.predicates import NodeFilter
from fairlog.engine.shapes import Amounts, Pods, add_amounts
from fairlog.engine.trial import Trial
from fairlog.engine.workloads import Workload

Site = dict[str, int]  # pods per node


class Siter(Protocol):
    """Chooses nodes for one workload's pod sets, in order."""

    def find(self, pods: Pods, wanted: NodeFilter) -> Site | None: ...

    def take(self, pods: Pods, wanted: NodeFilter, site: Site) -> None: ...


class RoomSiter:
    """Pods go one at a time to the first node in `node_order` that has room."""

    __slots__ = ("backfills", "displaces", "trial", "workload")

    def __init__(self, trial: Trial, workload: Workload, *, displaces: bool = False, backfills: bool = True) -> None:
        self.trial = trial
        self.workload = workload
        self.displaces = displaces  # may end reservations of lower priority
        self.backfills = backfills

    def is_open(self, node: Node) -> bool:
        """Whether the workload may use it without ending anyone's reservation."""
        workload, reservation = self.workload, node.reservation
        if node.name in workload.avoid_nodes:
            return False
        if reservation is None or reservation.workload is workload or self.trial.empty:
            return True
        start_ms, runtime_s = reservation.expected_start_ms, workload.max_runtime_s
        if not self.backfills or start_ms is None or runtime_s is None:
            return False
        return self.trial.state.time_ms + runtime_s * 1000 <= start_ms

    def is_usable(self, node: Node) -> bool:
        if self.is_open(node):
            return True
        outranks = node.reservation is not None and node.reservation.priority < self.workload.priority
        return self.displaces and outranks and node.name not in self.workload.avoid_nodes

    def find(self, pods: Pods, wanted: NodeFilter) -> Site | None:
        state = self.trial.state
        if pods.count == 1 and not (self.trial.rooms or state.reservations or self.workload.avoid_nodes):
            node = state.cluster.first_with_room(wanted, pods.each)  # the usual case, without the machinery
            return None if node is None else {node.name: 1}
        site: Site = {}
        left = self._fill(site, pods, pods.count, self._open_nodes(pods, wanted))
        if left and self.displaces:
            reserved = filter(
                lambda each: self.is_usable(each[1]) and not self.is_open(each[1]), self._with_room(pods, wanted)
            )
            left = self._fill(site, pods, left, reserved)
        if left:
            return None
        return site if len(site) == 1 else dict(sorted(site.items()))

    def take(self, pods: Pods, wanted: NodeFilter, site: Site) -> None:
        nodes = self.trial.state.cluster.nodes
        for name, count in site.items():
            self.trial.take_room(nodes[name], pods.each, count)

    def slots(self, pods: Pods, wanted: NodeFilter) -> dict[Node, int]:
        """How many pods each usable node has room for. It stops counting once there are enough."""
        slots, left = {}, pods.count
        for _, node in self._with_room(pods, wanted):
            if self.is_usable(node):
                slots[node] = pods_that_fit(self.trial.room(node), pods.each)
                left -= slots[node]
                if left <= 0:
                    break
        return slots

    def _open_nodes(self, pods: Pods, wanted: NodeFilter) -> Iterator[tuple[Key, Node]]:
        nodes = self._with_room(pods, wanted)
        if self.trial.state.reservations or self.workload.avoid_nodes:
            return filter(lambda each: self.is_open(each[1]), nodes)
        return nodes

    def _with_room(self, pods: Pods, wanted: NodeFilter) -> Iterator[tuple[Key, Node]]:
        cluster, supposed = self.trial.state.cluster, self.trial.rooms
        indexed = cluster.with_room(wanted, pods.each)
        if not supposed:
            return indexed
        changed = [
            (cluster.placing_key(node, room), node)
            for node, room in supposed.items()
            if pods_that_fit(room, pods.each) and node.passes(wanted)
        ]
        return iter(merge(sorted(changed), filter(lambda each: each[1] not in supposed, indexed)))

    def _fill(self, site: Site, pods: Pods, left: int, nodes: Iterator[tuple[Key, Node]]) -> int:
        """Return the number of pods that found no node."""
        if left > 1 and self.trial.state.cluster.spread:
            return self._spread(site, pods, left, nodes)
        # Under binpack a node that takes a pod only gets fuller, so it stays first until it is full.
        for _, node in nodes:
            count = site[node.name] = 1 if left == 1 else min(left, pods_that_fit(self.trial.room(node), pods.each))
            left -= count
            if not left:
                break
        return left

    def _spread(self, site: Site, pods: Pods, left: int, nodes: Iterator[tuple[Key, Node]]) -> int:
        cluster = self.trial.state.cluster
        # No more nodes than pods can be used. If they are too few, each is filled and the order is of no account.
        heap: list[tuple[Key, Node, Amounts]] = [
            (key, node, self.trial.room(node)) for key, node in islice(nodes, left)
        ]
        most = {node.name: pods_that_fit(room, pods.each) for _, node, room in heap}
        if sum(most.values()) <= left:
            site.update(most)
            return left - sum(most.values())
        for _ in range(left):
            _, node, room = heappop(heap)
            count = site[node.name] = site.get(node.name, 0) + 1
            if count < most[node.name]:
                room = dict(room)
                add_amounts(room, pods.each, -1)
                heappush(heap, (cluster.placing_key(node, room), node, room))
        return 0
