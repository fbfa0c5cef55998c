"""The search that clears one domain for a gang: the one whose victims have the lowest priorities, then the fewest.

It goes through the likely victims in the policy's order, and notes what room each would leave. The policy is then run
in each domain that would have enough, on the work there alone. Victims for quota and caps are taken last, or first
if that costs no more: they may leave a domain free.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

from fairlog.engine.model.accounts import Account
from fairlog.engine.model.domains import DomainTree, Path
from fairlog.engine.model.node_filters import NodeFilter
from fairlog.engine.model.nodes import Node, pods_that_fit
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import Amounts, Pods, add_amounts, members_of
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Claim
from fairlog.engine.rules.topology import DomainPlacer, Sites
from fairlog.engine.rules.victims import Request, VictimSearch, candidate_order
from fairlog.engine.rules.victims_by_node import Clearing, Policy, SearchByNode

MOST_DOMAINS: Final = 8  # in a large pool, a search compares only the first that could be cleared


def cheapest_search(base: Overlay, request: Request, policy: Policy, *, bounded: bool) -> VictimSearch | None:
    quota_first, quota_last = [
        SearchByDomain(base, request, policy, bounded=bounded, sparingly=False) for _ in range(2)
    ]
    found = [quota_first] if not quota_first.is_enough() and quota_first.take_for_quota() and quota_first.run() else []
    found += [quota_last] if quota_last.run() else []
    return min(found, key=lambda search: _cost(search.taken), default=None)


def _cost(victims: Iterable[Claim]) -> tuple[list[int], int, list[int]]:
    priorities = sorted([claim.priority for claim in victims], reverse=True)
    return priorities[:1], len(priorities), priorities


class SearchByDomain(SearchByNode):
    """Pod sets that ask for no level get their room node by node."""

    def _place(self, pods: Pods, wanted: NodeFilter) -> bool:
        if not pods.level:
            return super()._place(pods, wanted)
        sites = self.placer.find(pods, wanted) or self._clear_a_domain(pods, wanted)
        if not sites:
            return False
        for member in members_of(pods):
            self._sites[member.name] = {}
            for name, count in sites[member.name].items():
                self._put(self._sites[member.name], member, self.overlay.state.cluster.nodes[name], count)
        return True

    def _clear_a_domain(self, unit: Pods, wanted: NodeFilter) -> Sites | None:
        placer = DomainPlacer(self.overlay.state, unit, wanted, self.placer.usable_capacity)
        prospects = _Prospects(self, unit, placer)
        likely = self._policy.likely_victims(self._start(unit, wanted))
        unseen = (claim for claim in likely if claim not in self._victims)
        for depth in placer.depths:
            paths = prospects.domains(unseen, depth, MOST_DOMAINS if self._bounded else None)
            trials = [trial for path in paths if (trial := self._try(placer, prospects, path)) is not None]
            if trials:
                best = min(trials, key=lambda trial: trial.cost)
                for claim in best.victims:
                    self.suppose(claim, -1)
                self._victims.update(best.victims)
                self.unborrowed, self.last_resorts = best.unborrowed, best.last_resorts
                return best.sites
        return None

    def _try(self, placer: DomainPlacer, prospects: _Prospects, path: Path) -> _Trial | None:
        """Run the policy there, and undo it."""
        claims, lacking = prospects.useful_in(path)
        clearing = _DomainClearing(placer, path, claims)
        unborrowed, last_resorts, trial = self.unborrowed, set(self.last_resorts), None
        self._begin(clearing, placer.wanted.flavors, lacking)
        if self._policy.take_victims(self) and (sites := clearing.sites()) is not None:
            trial = _Trial(path, dict(self.taken), sites, self.unborrowed, self.last_resorts)
        self._clearing = None
        self.give_all_back()
        self.unborrowed, self.last_resorts = unborrowed, last_resorts
        return trial


class _Trial:
    def __init__(
        self, path: Path, victims: dict[Claim, str], sites: Sites, unborrowed: list[Account], last_resorts: set[Queue]
    ) -> None:
        self.cost = (_cost(victims), path)
        self.victims = victims
        self.sites = sites
        self.unborrowed = unborrowed
        self.last_resorts = last_resorts


class _DomainClearing(Clearing):
    def __init__(self, placer: DomainPlacer, path: Path, claims: list[Claim]) -> None:
        super().__init__(claims)
        self._placer = placer
        self._path = path
        self._tree = placer.tree_of(path)

    def sites(self) -> Sites | None:
        return self._placer.place_in(self._tree, self._path)

    def has_room(self) -> bool:
        is_enough = self._tree.root.usable >= self._placer.main.count
        return is_enough and (not self._placer.is_a_group or self.sites() is not None)

    def note_change(self, node: Node) -> None:
        if node.path(self._tree.levels)[: len(self._path)] == self._path:
            self._tree.set(node, self._placer.room_on(node))


class _Prospects:
    """The room that there would be without the claims that have been noted."""

    def __init__(self, search: SearchByDomain, unit: Pods, placer: DomainPlacer) -> None:
        self._search = search
        self._placer = placer
        self._state = state = search.overlay.state
        self._members = [(pods, state.node_filter(pods, placer.wanted.flavors)) for pods in members_of(unit)]
        self._free: dict[Node, Amounts] = {}
        self._noted: dict[Node, list[Claim]] = {}

    def domains(self, likely: Iterable[Claim], depth: int, most: int | None) -> list[Path]:
        """Note claims until `most` domains of that depth would hold the main pod set, and return those that would."""
        found: dict[Path, None] = {}
        with self._search.placer.room_for(self._placer) as tree:
            before = {node: tree.pods_on(node) for node in self._free}
            for node in before:
                self._count(tree, node, depth, found)
            for claim in likely:
                for node in self._note(claim):
                    before.setdefault(node, tree.pods_on(node))
                    self._count(tree, node, depth, found)
                if most is not None and len(found) >= most and not self._placer.is_a_group:
                    break
            for node, pods in before.items():
                tree.set(node, pods)
        return list(found)[:most]

    def useful_in(self, path: Path) -> tuple[list[Claim], list[str]]:
        """The noted claims on the domain's nodes that would gain room for a pod, and the resources that those lack."""
        claims: dict[Claim, None] = {}
        lacking: dict[str, None] = {}
        for node in self._state.cluster.topologies.nodes_in(self._placer.wanted.levels, path):
            now = self._search.overlay.free_capacity(node)
            for pods, wanted in self._members if node in self._free else ():
                most = pods_that_fit(self._free[node], pods.each) if node.passes(wanted) else 0
                short = [name for name, amount in pods.each.items() if now.get(name, 0) < amount * most]
                if most and (short or self._placer.is_a_group):
                    claims.update(dict.fromkeys(self._noted[node]))
                    lacking.update(dict.fromkeys(short or pods.each))
        return sorted(claims, key=candidate_order), list(lacking)

    def _note(self, claim: Claim) -> list[Node]:
        nodes = [self._state.cluster.nodes[name] for name in sorted(claim.on_nodes)]
        usable = [node for node in nodes if self._may_use(node)]
        for node in usable:
            if node not in self._free:
                self._free[node], self._noted[node] = dict(self._search.overlay.free_capacity(node)), []
            add_amounts(self._free[node], claim.on_nodes[node.name], 1)
            self._noted[node].append(claim)
        return usable

    def _may_use(self, node: Node) -> bool:
        return any(node.passes(wanted) for _, wanted in self._members) and self._search.placer.is_usable(node)

    def _count(self, tree: DomainTree, node: Node, depth: int, found: dict[Path, None]) -> None:
        main, path = self._placer.main, node.path(tree.levels)[:depth]
        if node.passes(self._placer.wanted):
            tree.set(node, pods_that_fit(self._free[node], main.each))
        if (domain := tree.domain(path)) is not None and domain.usable >= main.count:
            found[path] = None
