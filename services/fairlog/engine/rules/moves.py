"""Other places for an attempt's displaced pods, that keep its flavors and its topology.

Nobody is evicted for them, and they take no node that is reserved.
"""

from msgspec.structs import replace

from fairlog.engine.model.domains import Path, Slices
from fairlog.engine.model.labels import has_all
from fairlog.engine.model.node_filters import NodeFilter
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import Pods, members_of
from fairlog.engine.model.state import State
from fairlog.engine.model.workloads import Attempt
from fairlog.engine.rules import topology
from fairlog.engine.rules.placement import NodePlacer
from fairlog.engine.rules.topology import DomainPlacer, Site, Sites
from fairlog_schemas.decisions import NO_FLAVOR, Assignment


def elsewhere(state: State, attempt: Attempt, lost: frozenset[str]) -> tuple[Assignment, ...] | None:
    """All its assignments, with the pods that are not on the `lost` nodes where they were."""
    units = attempt.shape.units
    return _in_order(state, attempt, lost, units) or (
        _in_order(state, attempt, lost, units[::-1]) if units[1:] else None
    )


def _in_order(
    state: State, attempt: Attempt, lost: frozenset[str], units: tuple[Pods, ...]
) -> tuple[Assignment, ...] | None:
    mover, assignments = _Mover(state, attempt, lost), {each.name: each for each in attempt.assignments}
    for unit in units:
        own = [assignments[pods.name] for pods in members_of(unit)]
        if not any(name in lost for each in own for name in each.nodes):
            continue
        flavors = tuple({flavor: None for each in own for flavor in each.flavors.values()}) or (NO_FLAVOR,)
        sites = {each.name: {name: n for name, n in each.nodes.items() if name not in lost} for each in own}
        if not mover.complete(unit, flavors, sites):
            return None
        levels = state.node_filter(unit, flavors).levels
        for each in own:
            assignments[each.name] = replace(each, nodes=topology.in_domain_order(state, sites[each.name], levels))
    return tuple(assignments.values())


class _Mover:
    def __init__(self, state: State, attempt: Attempt, lost: frozenset[str]) -> None:
        self._state = state
        self._overlay = Overlay(state)
        self._overlay.on_nodes = {state.cluster.nodes[name]: {} for name in sorted(lost) if name in state.cluster.nodes}
        if selector := attempt.assignments[0].node_selector:  # of its admission checks
            others = [
                n for n in state.cluster.nodes.values() if n.spec and not has_all(n.spec.labels, selector.items())
            ]
            self._overlay.on_nodes.update({node: {} for node in others})
        self._placer = NodePlacer(self._overlay, attempt.workload, backfills=False)

    def complete(self, unit: Pods, flavors: tuple[str, ...], sites: Sites) -> bool:
        wanted = self._state.node_filter(unit, flavors)
        if not unit.level:
            more: Site = {}
            left = self._placer.fill(more, unit, wanted, unit.count - sum(sites[unit.name].values()))
            self._take(unit, sites[unit.name], more)
            return not left
        if not topology.has_the_levels(wanted.levels, unit):
            return False
        if not any(sites.values()):
            found = self._placer.find_a_domain(unit, wanted)
            for pods in members_of(unit):
                self._take(pods, sites[pods.name], found[pods.name] if found else {})
            return found is not None
        paths = [self._state.cluster.nodes[name].path(wanted.levels) for site in sites.values() for name in site]
        near, widest = topology.common_path(paths), topology.depths_to_try(unit, wanted.levels)[-1]
        domains = [near[:length] for length in range(len(near), widest - 1, -1)]
        is_complete = all(paths) and all(
            self._complete(pods, self._state.node_filter(pods, flavors), sites[pods.name], domains)
            for pods in members_of(unit)
        )
        return is_complete and topology.is_kept(self._state, unit, wanted.levels, sites)

    def _complete(self, pods: Pods, wanted: NodeFilter, site: Site, domains: list[Path]) -> bool:
        """Broken slices first, from the innermost out, and then whole ones in the first of `domains` with room."""
        slices = topology.slices_of(pods, wanted.levels)
        for at in range(len(slices) - 1, -1, -1):
            depth, size = slices[at]
            for path, count in topology.pods_by_domain(self._state, site, wanted.levels, depth).items():
                if count % size and not self._add(pods, wanted, site, path, -count % size, slices[at + 1 :]):
                    return False
        left = pods.count - sum(site.values())
        return left == 0 or (left > 0 and any(self._add(pods, wanted, site, path, left, slices) for path in domains))

    def _add(self, pods: Pods, wanted: NodeFilter, site: Site, path: Path, count: int, slices: Slices) -> bool:
        room = DomainPlacer(self._state, pods, wanted, self._placer.open_capacity).room_on
        tree = topology.count_room(self._state, wanted.levels, slices or ((len(wanted.levels) + 1, 1),), path, room)
        if tree.root.usable >= count:
            self._take(pods, site, topology.spread(tree, tree.root, count))
        return tree.root.usable >= count

    def _take(self, pods: Pods, site: Site, more: Site) -> None:
        for name, count in more.items():
            site[name] = site.get(name, 0) + count
            self._overlay.add_to_node(self._state.cluster.nodes[name], pods.each, count)
