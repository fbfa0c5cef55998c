"""What a hold and a reservation both need in order to stand."""

from fairlog.engine.model.shapes import Pods, members_of
from fairlog.engine.model.state import State
from fairlog.engine.model.workloads import RESERVED, Claim
from fairlog.engine.rules import limits, topology, windows
from fairlog.engine.rules.flavor_groups import flavors_taken
from fairlog_schemas.decisions import Assignment


def is_still_allowed(state: State, claim: Claim) -> bool:
    """By its queue, its owner's limits, its flavors, its nodes and their windows, as they are configured now."""
    workload, queue = claim.workload, claim.queue
    if not queue.active or (claim.kind != RESERVED and claim.group != limits.group_for(state, workload, queue)):
        return False
    if limits.check(state, workload, queue):
        return False
    if state.windows and any(windows.in_the_way(state, state.cluster.nodes[name], workload) for name in claim.on_nodes):
        return False
    assignments = {each.name: each for each in claim.assignments}
    for unit in claim.shape.units:
        flavors = flavors_taken(state, queue, unit, assignments)
        if flavors is None or not _is_well_placed(state, unit, flavors, assignments):
            return False
    return True


def _is_well_placed(state: State, unit: Pods, flavors: tuple[str, ...], assignments: dict[str, Assignment]) -> bool:
    for pods in members_of(unit):
        wanted, site = state.node_filter(pods, flavors), assignments[pods.name].nodes
        if bool(site) != (state.catalog.has_nodes and wanted.needs_nodes):
            return False
        if not all(state.cluster.nodes[name].passes(wanted) for name in site):
            return False
    if not unit.level:
        return True
    sites = {pods.name: assignments[pods.name].nodes for pods in members_of(unit)}
    return topology.is_kept(state, unit, state.node_filter(unit, flavors).levels, sites)
