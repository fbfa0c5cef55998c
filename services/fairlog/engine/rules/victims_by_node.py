"""The search that takes victims only where they make room.

It goes through the likely victims in the policy's order and only notes each one at its nodes. Once those noted at a
node would free enough for a pod, the policy is run on them alone, and pods are placed in the room that they leave. So
work elsewhere uses up nothing that its queue has borrowed. Victims for quota and caps are taken last.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Final

from fairlog.engine.model.node_filters import NodeFilter
from fairlog.engine.model.nodes import Node, pods_that_fit
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import Amounts, Pods
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Claim
from fairlog.engine.rules.topology import Site, Sites, in_domain_order
from fairlog.engine.rules.victims import Request, VictimSearch

MOST_REFUSED_NODES: Final = 8  # in a large pool, a search gives up once the policy has refused to clear so many
_SCALE: Final = 1 << 20


class Policy:
    def __init__(
        self, take_victims: Callable[[VictimSearch], bool], likely_victims: Callable[[VictimSearch], Iterator[Claim]]
    ) -> None:
        self.take_victims = take_victims
        self.likely_victims = likely_victims


class Clearing(ABC):
    """Some room that is being made, and the claims that may go for it."""

    def __init__(self, claims: list[Claim]) -> None:
        self.claims = claims

    @abstractmethod
    def has_room(self) -> bool: ...

    @abstractmethod
    def note_change(self, node: Node) -> None:
        """The overlay's free capacity there has changed."""


class _NodeClearing(Clearing):
    """For one more pod."""

    def __init__(self, overlay: Overlay, node: Node, each: Amounts, claims: list[Claim]) -> None:
        super().__init__(claims)
        self._overlay = overlay
        self._node = node
        self._each = each

    def has_room(self) -> bool:
        return pods_that_fit(self._overlay.free_capacity(self._node), self._each) > 0

    def note_change(self, node: Node) -> None:
        """It asks the overlay each time."""


class SearchByNode(VictimSearch):
    """`sparingly` goes for the nodes that lack the least, which makes the most of what little has been borrowed."""

    def __init__(self, base: Overlay, request: Request, policy: Policy, *, bounded: bool, sparingly: bool) -> None:
        super().__init__(base, request)
        self._base = base
        self._policy = policy
        self._bounded = bounded
        self._sparingly = sparingly
        self._refused = 0
        self._victims: dict[Claim, str] = {}  # those of the nodes that are done
        self._sites: Sites = {}
        self._placed: dict[Node, set[str]] = {}  # the resources that our pods take there
        self._overfull: dict[Node, None] = {}
        self._walks: dict[object, _Walk] = {}
        self._clearing: Clearing | None = None

    def run(self) -> bool:
        for pods, wanted in self.request.pod_sets:
            if not self._place(pods, wanted):
                return False
        if not self.take_for_quota():
            return False
        self.taken, self._victims = self._victims, {}
        self.spare()
        return bool(self.taken)

    def take_for_quota(self) -> bool:
        """And for caps."""
        if self.is_enough():
            return True
        self.wanted = self.short = self.short_of_quota() if self.passes_caps() else list(self.request.charges)
        if not self._policy.take_victims(self):
            return False
        self._victims.update(self.taken)
        self.taken = {}
        return True

    def is_enough(self) -> bool:
        if self._clearing is None:
            return not self._overfull and super().is_enough()
        return self._clearing.has_room() and self.stays_unborrowed()

    def sites(self) -> Sites | None:
        return self._sites

    def suppose(self, claim: Claim, sign: int) -> None:
        super().suppose(claim, sign)
        for name, amounts in claim.on_nodes.items():
            node = self.overlay.state.cluster.nodes[name]
            self.overlay.add_to_node(node, amounts, sign)
            if self._clearing is not None:
                self._clearing.note_change(node)
            if node in self._placed:
                free = self.overlay.on_nodes[node]
                if any(free.get(resource, 0) < 0 for resource in self._placed[node]):
                    self._overfull[node] = None
                else:
                    self._overfull.pop(node, None)

    def queues_in_reach(self) -> Iterable[Queue]:
        if self._clearing is None:
            return super().queues_in_reach()
        return {claim.queue: None for claim in self._clearing.claims}

    def work_in_reach(self, queue: Queue, below_priority: int) -> Iterable[Claim]:
        if self._clearing is None:
            return (claim for claim in super().work_in_reach(queue, below_priority) if claim not in self._victims)
        return [claim for claim in self._clearing.claims if claim.queue is queue and claim.priority < below_priority]

    def _place(self, pods: Pods, wanted: NodeFilter) -> bool:
        site: Site = {}
        open_site: Site = {}
        left = self.placer.fill(open_site, pods, wanted, pods.count)
        for name, count in open_site.items():
            self._put(site, pods, self.overlay.state.cluster.nodes[name], count)
        while left:
            walk = self._walk(pods, wanted)
            node = walk.next_node()
            if node is None or (self._bounded and self._refused == MOST_REFUSED_NODES):
                return False
            for freed in self._clear(node, pods, walk):
                count = min(left, pods_that_fit(self.overlay.free_capacity(freed), pods.each))
                if count and walk.may_use(freed):
                    self._put(site, pods, freed, count)
                    left -= count
        self._sites[pods.name] = in_domain_order(self.overlay.state, site, wanted.levels)
        return True

    def _put(self, site: Site, pods: Pods, node: Node, count: int) -> None:
        site[node.name] = site.get(node.name, 0) + count
        self._placed.setdefault(node, set()).update(pods.each)
        self.overlay.add_to_node(node, pods.each, count)

    def _clear(self, node: Node, pods: Pods, walk: _Walk) -> list[Node]:
        """Run the policy for one more pod on the node, and return the nodes that its victims leave."""
        free = self.overlay.free_capacity(node)
        lacking = [resource for resource, amount in pods.each.items() if free.get(resource, 0) < amount]
        useful = [claim for claim in walk.noted(node) if any(name in claim.on_nodes[node.name] for name in lacking)]
        # A queue's last victim may take it below its quota, so the smallest go first.
        useful.sort(key=lambda claim: _part(claim.shape.total, pods.each))
        self._begin(_NodeClearing(self.overlay, node, pods.each, useful), walk.flavors, lacking)
        takes = self.takes
        if not self._policy.take_victims(self):
            self.give_all_back()
            if self._bounded and self.takes == takes:
                walk.passed_over.update([claim.queue for claim in useful])
            self._refused += 1
            walk.move_on()
        taken, self.taken, self._clearing = self.taken, {}, None
        self._victims.update(taken)
        nodes = self.overlay.state.cluster.nodes
        return [node, *[nodes[name] for claim in taken for name in claim.on_nodes]]

    def _begin(self, clearing: Clearing, flavors: tuple[str, ...], lacking: list[str]) -> None:
        """For what is lacking but is charged to no queue, any of the charges on those nodes count."""
        on_nodes = [key for key in self.request.charges if key[0] in flavors]
        short = [key for key in on_nodes if key[1] in lacking] or on_nodes
        self._clearing, self.short = clearing, [*dict.fromkeys(self.short_of_quota() + short)]
        self.wanted = self.short

    def _start(self, pods: Pods, wanted: NodeFilter) -> VictimSearch:
        """The search whose likely victims are those for that pod set."""
        start, lacking = VictimSearch(self._base, self.request), self._lacking_everywhere(pods, wanted)
        start.wanted = [key for key in self.request.charges if key[0] in wanted.flavors and key[1] in pods.total]
        start.short = [
            key for key in self.request.charges if key in start.short or (key in start.wanted and key[1] in lacking)
        ]
        return start

    def _walk(self, pods: Pods, wanted: NodeFilter) -> _Walk:
        """Like pod sets share one, so that many of them cost no more than one large one."""
        key = (wanted, tuple(pods.each.items()))
        walk = self._walks.get(key)
        if walk is None:
            start = self._start(pods, wanted)
            likely = self._policy.likely_victims(start)
            if self._sparingly:
                nodes = self.overlay.state.cluster.nodes
                usable = [claim for claim in likely if any(nodes[name].passes(wanted) for name in claim.on_nodes)]
                likely = iter(sorted(usable, key=lambda claim: self._cost(claim, pods)))
            walk = self._walks[key] = _Walk(self, pods, wanted, likely, start.passed_over)
        return walk

    def _lacking_everywhere(self, pods: Pods, wanted: NodeFilter) -> list[str]:
        return [name for name, amount in pods.each.items() if not self.placer.has_node_for({name: amount}, wanted)]

    def _cost(self, claim: Claim, pods: Pods) -> tuple[int, int]:
        nodes = self.overlay.state.cluster.nodes
        most_free = max([_part(self.overlay.free_capacity(nodes[name]), pods.each, 1) for name in claim.on_nodes])
        return -most_free, _part(claim.shape.total, pods.each)


class _Walk:
    def __init__(
        self, search: SearchByNode, pods: Pods, wanted: NodeFilter, likely: Iterator[Claim], passed_over: set[Queue]
    ) -> None:
        self.passed_over = passed_over  # a queue that is put here leaves the likely victims
        self._search = search
        self._each = pods.each
        self._wanted = wanted
        self.flavors = wanted.flavors
        self._likely = likely
        self._noted: dict[Node, list[Claim]] = {}
        self._to_check: list[Node] = []

    def next_node(self) -> Node | None:
        """The next on which the claims that have been noted would free enough for a pod."""
        nodes = self._search.overlay.state.cluster.nodes
        while True:
            while self._to_check:
                if self._could_take_a_pod(self._to_check[-1]):
                    return self._to_check[-1]
                self.move_on()
            claim = next(self._likely, None)
            if claim is None:
                return None
            for name in claim.on_nodes if len(claim.on_nodes) == 1 else sorted(claim.on_nodes, reverse=True):
                node = nodes[name]
                if node in self._noted:
                    self._noted[node].append(claim)
                elif self.may_use(node):
                    self._noted[node] = [claim]
                else:
                    continue
                self._to_check.append(node)

    def move_on(self) -> None:
        self._to_check.pop()

    def may_use(self, node: Node) -> bool:
        return node.passes(self._wanted) and self._search.placer.is_usable(node)

    def noted(self, node: Node) -> list[Claim]:
        return [claim for claim in self._noted[node] if claim not in self._search._victims]

    def _could_take_a_pod(self, node: Node) -> bool:
        free, gone = self._search.overlay.free_capacity(node), self._search._victims
        for resource, amount in self._each.items():
            lacking = amount - free[resource] if resource in free else amount
            for claim in self._noted[node]:
                held = claim.on_nodes[node.name]
                if resource in held and claim not in gone:
                    lacking -= held[resource]
            if lacking > 0:
                return False
        return True


def _part(amounts: Amounts, each: Amounts, most: int = _SCALE) -> int:
    """How much of a pod's requests the amounts come to, summed over its resources, each at `most` so many times."""
    return sum([min(amounts.get(name, 0) * _SCALE // amount, most * _SCALE) for name, amount in each.items()])
