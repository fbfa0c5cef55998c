"""Placement by topology: the tightest domain that holds a pod set, and the fewest domains at each level within it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from fairlog.engine.model.domains import Domain, DomainTree, Path, Slices
from fairlog.engine.model.node_filters import Levels, NodeFilter
from fairlog.engine.model.nodes import Node, pods_that_fit
from fairlog.engine.model.shapes import Amounts, Pods, add_amounts, members_of
from fairlog.engine.model.state import State

Site = dict[str, int]  # pods per node
Sites = dict[str, Site]  # by pod set


def can_honour(state: State, flavor: str, unit: Pods) -> bool:
    return state.catalog.has_nodes and has_the_levels(state.catalog.levels_of(flavor), unit)


def has_the_levels(levels: Levels, unit: Pods) -> bool:
    """Whether a topology has all that is asked of it, with each slice narrower than the one before."""
    for pods in members_of(unit):
        asked = [unit.level, *[each.level for each in (pods.spec.topology.slices if pods.spec.topology else ())]]
        depths = [levels.index(level) for level in asked if level in levels]
        if len(depths) < len(asked) or depths != sorted(depths):
            return False
    return True


def is_kept(state: State, unit: Pods, levels: Levels, sites: Sites) -> bool:
    """Whether pods on those nodes share the domain that they require, in whole slices."""
    paths = {name: state.cluster.nodes[name].path(levels) for site in sites.values() for name in site}
    depth = depths_to_try(unit, levels)[-1]
    if not all(paths.values()) or len({path[:depth] for path in paths.values()}) > 1:
        return False
    return not any(
        count % size
        for pods in members_of(unit)
        for level, size in slices_of(pods, levels)
        for count in pods_by_domain(state, sites[pods.name], levels, level).values()
    )


def is_placed_exhaustively(unit: Pods) -> bool:
    """Whether a place is found wherever there is one. With more than a leader beside the workers, it may not be."""
    return len(unit.members) <= 2 and all(pods.count == 1 for pods in unit.members[1:])


def pods_by_domain(state: State, site: Site, levels: Levels, depth: int) -> dict[Path, int]:
    counts: dict[Path, int] = {}
    for name, count in site.items():
        path = state.cluster.nodes[name].path(levels)[:depth]
        counts[path] = counts.get(path, 0) + count
    return counts


def in_domain_order(state: State, site: Site, levels: Levels) -> Site:
    """Without a topology, that is by name."""
    return {name: site[name] for name in sorted(site, key=lambda name: state.cluster.nodes[name].path(levels))}


def slices_of(pods: Pods, levels: Levels) -> Slices:
    """Without any, each pod is a slice on one node. Those that a resize has broken no longer count."""
    given = [each for each in (pods.spec.topology.slices if pods.spec.topology else ()) if pods.count % each.size == 0]
    return tuple([(levels.index(each.level) + 1, each.size) for each in given]) or ((len(levels) + 1, 1),)


def depths_to_try(pods: Pods, levels: Levels) -> list[int]:
    """The level that it asks for and, if that is only preferred, each wider one and last the whole pool."""
    depth = levels.index(pods.level) + 1 if pods.level else 0
    return [depth] if pods.needs_its_level else list(range(depth, -1, -1))


def count_room(state: State, levels: Levels, slices: Slices, path: Path, room: Callable[[Node], int]) -> DomainTree:
    """A new tree, with the room in that domain alone."""
    tree = DomainTree(levels, slices)
    for node in state.cluster.topologies.nodes_in(levels, path):
        tree.set(node, room(node))
    return tree


def spread(tree: DomainTree, domain: Domain, count: int) -> Site:
    """Down to the first slice's level all chosen domains share their children. Below it, each keeps its own pods."""
    shares, first_depth = {domain: count}, tree.slices[0][0]
    for depth in range(len(domain.path) + 1, len(tree.levels) + 2):
        unit = next((size for level, size in tree.slices if level >= depth), 1)
        if depth <= first_depth:
            shares = _fewest([child for chosen in shares for child in chosen.children.values()], count, unit)
        else:
            parts = [_fewest(list(chosen.children.values()), pods, unit) for chosen, pods in shares.items()]
            shares = {child: pods for part in parts for child, pods in part.items()}
    return {leaf.path[-1]: shares[leaf] for leaf in sorted(shares, key=lambda each: each.path)}


def _fewest(domains: list[Domain], count: int, unit: int) -> dict[Domain, int]:
    """The greatest, until one that is left can hold the rest, and then the tightest."""
    ranked = sorted([(-(each.usable // unit), each.pods, each.path, each) for each in domains if each.usable >= unit])
    shares, left = {}, count // unit
    for at, (negated, _, _, domain) in enumerate(ranked):
        if -negated >= left:
            shares[min([(-each[0], *each[1:]) for each in ranked[at:] if -each[0] >= left])[3]] = left * unit
            break
        shares[domain] = -negated * unit
        left += negated
    return shares


class DomainPlacer:
    """Places a pod set that asks for a level, or a whole group. `free` gives nothing for a node that it may not use."""

    def __init__(self, state: State, pods: Pods, wanted: NodeFilter, free: Callable[[Node], Amounts]) -> None:
        self._free = free
        self.state = state
        self.main = members_of(pods)[0]
        self.is_a_group = bool(pods.members)
        self.wanted = wanted
        self.depths = depths_to_try(pods, wanted.levels)
        self._others = [(each, state.node_filter(each, wanted.flavors)) for each in pods.members[1:]]
        self._taken: dict[Node, Amounts] = {}  # by the group's pods so far

    def room_on(self, node: Node) -> int:
        """For the main pod set."""
        return pods_that_fit(self._free(node), self.main.each) if node.passes(self.wanted) else 0

    def tree_of(self, path: Path) -> DomainTree:
        levels = self.wanted.levels
        return count_room(self.state, levels, slices_of(self.main, levels), path, self.room_on)

    def place(self, tree: DomainTree) -> Sites | None:
        """`tree` has the room for the main pod set."""
        for depth in self.depths:
            domain = tree.tightest(depth, self.main.count)
            while domain is not None:
                if (sites := self.place_in(tree, domain.path)) is not None:
                    return sites
                domain = tree.tightest(depth, self.main.count, domain)
        return None

    def place_in(self, tree: DomainTree, path: Path) -> Sites | None:
        """A group's smaller pod sets go as near to the main one as they can, or else where they cost it the least."""
        domain = tree.domain(path)
        if domain is None or domain.usable < self.main.count:
            return None
        self._taken = {}
        site = spread(tree, domain, self.main.count)
        if not self._others:
            return {self.main.name: site}
        self._take(self.main, site)
        near = common_path([self.state.cluster.nodes[name].path(tree.levels) for name in site])
        shuns = self.state.cluster.shuns_scarce_nodes
        sparing = [(pods, wanted.by_scarcity()[0] if shuns(pods) else wanted) for pods, wanted in self._others]
        for others in [self._others] if sparing == self._others else [sparing, self._others]:
            for length in range(len(near), len(path) - 1, -1):
                if (sites := self._place_others(others, near[:length])) is not None:
                    return {self.main.name: site} | sites
        for sites in self._ways_to_place_others_first(path):
            with corrected(tree, {node: self._room(node, self.main, self.wanted) for node in self._taken}):
                if domain.usable >= self.main.count:
                    return {self.main.name: spread(tree, domain, self.main.count)} | sites
        return None

    def _ways_to_place_others_first(self, path: Path) -> Iterator[Sites]:
        """For a leader's single pod, every node."""
        self._taken = {}
        leader, wanted = self._others[0]
        if len(self._others) > 1 or leader.count > 1:
            sites = self._place_others(self._others, path)
            yield from [] if sites is None else [sites]
            return
        for node in self.state.cluster.topologies.nodes_in(wanted.levels, path):
            self._taken = {}
            if self._room(node, leader, wanted):
                self._take(leader, {node.name: 1})
                yield {leader.name: {node.name: 1}}

    def _place_others(self, others: list[tuple[Pods, NodeFilter]], path: Path) -> Sites | None:
        before, sites = dict(self._taken), {}
        for pods, wanted in others:
            room = partial(self._room, pods=pods, wanted=wanted)
            tree = count_room(self.state, self.wanted.levels, slices_of(pods, self.wanted.levels), path, room)
            if tree.root.usable < pods.count:
                self._taken = before
                return None
            sites[pods.name] = spread(tree, tree.root, pods.count)
            self._take(pods, sites[pods.name])
        return sites

    def _room(self, node: Node, pods: Pods, wanted: NodeFilter) -> int:
        free = self._taken[node] if node in self._taken else self._free(node)
        return pods_that_fit(free, pods.each) if node.passes(wanted) else 0

    def _take(self, pods: Pods, site: Site) -> None:
        for name, count in site.items():
            node = self.state.cluster.nodes[name]
            free = self._taken[node] = dict(self._taken[node] if node in self._taken else self._free(node))
            add_amounts(free, pods.each, -count)


@contextmanager
def corrected(tree: DomainTree, rooms: dict[Node, int]) -> Iterator[DomainTree]:
    """Suppose that those nodes have room for so many pods."""
    before = {node: tree.pods_on(node) for node in rooms}
    for node, pods in rooms.items():
        tree.set(node, pods)
    try:
        yield tree
    finally:
        for node, pods in before.items():
            tree.set(node, pods)


def common_path(paths: list[Path]) -> Path:
    first, last = min(paths), max(paths)
    return next((first[:at] for at in range(len(first)) if first[at] != last[at]), first)
