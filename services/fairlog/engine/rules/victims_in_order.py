"""Kueue's search: take candidates in the policy's order, wherever they run, until the whole request fits."""

from fairlog.engine.model.node_filters import NodeFilter
from fairlog.engine.model.nodes import Node, pods_that_fit
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import Pods
from fairlog.engine.model.workloads import Claim
from fairlog.engine.rules.topology import Sites
from fairlog.engine.rules.victims import Request, VictimSearch


class SearchInOrder(VictimSearch):
    def __init__(self, base: Overlay, request: Request) -> None:
        super().__init__(base, request)
        # Per pod set that lacks nodes: how many pods each node would hold, and how many are still homeless.
        self._slots: list[tuple[Pods, NodeFilter, dict[Node, int]]] = []
        self._homeless: list[int] = []
        self._kinds_of_node: dict[tuple[object, ...], int] = {}  # how the victims change the number of each
        self._impossible: set[frozenset[object]] = set()
        for pods, wanted in request.pod_sets:
            slots = self.placer.slots(pods, wanted)
            if (homeless := pods.count - sum(slots.values())) > 0:
                self._slots.append((pods, wanted, slots))
                self._homeless.append(homeless)
        self.lacks_nodes = not self._has_nodes()
        if self.lacks_nodes or not self.passes_caps():
            self.short = list(request.charges)

    def is_enough(self) -> bool:
        return super().is_enough() and self._has_nodes()

    def sites(self) -> Sites | None:
        pod_sets, before = self.request.pod_sets, self.overlay.on_nodes
        sites: Sites = {}
        if len(pod_sets) > 1:
            self.overlay.on_nodes = dict(before)
        for pods, wanted in pod_sets:
            found = self.placer.find(pods, wanted)
            if found is None:
                break
            sites.update(found)
            if len(pod_sets) > 1:
                self.placer.take(pods, wanted, found)
        self.overlay.on_nodes = before
        return sites if all(pods.name in sites for pods, _ in pod_sets) else None

    def suppose(self, claim: Claim, sign: int) -> None:
        super().suppose(claim, sign)
        overlay, several = self.overlay, len(self.request.pod_sets) > 1
        for name, amounts in claim.on_nodes.items() if self.request.pod_sets else ():
            node = overlay.state.cluster.nodes[name]
            if several:
                self._count_kind(node, -1)
            overlay.add_to_node(node, amounts, sign)
            if several:
                self._count_kind(node, 1)
            for index, (pods, wanted, slots) in enumerate(self._slots):
                count = pods_that_fit(overlay.on_nodes[node], pods.each)
                if count != slots.get(node, 0) and node.passes(wanted) and self.placer.is_usable(node):
                    self._homeless[index] -= count - slots.get(node, 0)
                    slots[node] = count

    def _has_nodes(self) -> bool:
        if any(homeless > 0 for homeless in self._homeless):
            return False
        if len(self.request.pod_sets) <= 1:
            return True
        # Pod sets may want the same nodes. Placing them is dear, and on like nodes the same question comes often.
        question = frozenset(item for item in self._kinds_of_node.items() if item[1])
        if question not in self._impossible and self.sites() is None:
            self._impossible.add(question)
        return question not in self._impossible

    def _count_kind(self, node: Node, sign: int) -> None:
        free, usable = self.overlay.free_capacity(node), self.placer.is_usable(node)
        kind = (*sorted(free.items()), *[usable and node.passes(wanted) for _, wanted in self.request.pod_sets])
        self._kinds_of_node[kind] = self._kinds_of_node.get(kind, 0) + sign
