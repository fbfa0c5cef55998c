"""What a hold and a reservation both need in order to stand."""

from fairlog.engine.model.state import State
from fairlog.engine.model.workloads import HELD, Claim
from fairlog.engine.rules import limits, windows
from fairlog.engine.rules.flavor_groups import resource_groups
from fairlog_schemas.decisions import NO_FLAVOR


def is_still_allowed(state: State, claim: Claim) -> bool:
    """By its queue, its owner's limits, its flavors, its nodes and their windows, as they are configured now."""
    workload, queue = claim.workload, claim.queue
    if not queue.active or bool(claim.on_nodes) != state.catalog.has_nodes:
        return False
    if claim.kind == HELD and claim.group != limits.group_for(state, workload, queue):
        return False
    if limits.check(state, workload, queue):
        return False
    if state.windows and any(windows.in_the_way(state, state.cluster.nodes[name], workload) for name in claim.on_nodes):
        return False
    for pods, assignment in zip(claim.shape.pod_sets, claim.assignments, strict=True):
        chosen = []
        for group in resource_groups(state, queue, pods):
            taken = {assignment.flavors.get(resource, NO_FLAVOR) for resource in group.resources}
            if len(taken) > 1 or not taken <= set(group.flavors):
                return False
            chosen.append(taken.pop())
        wanted = state.node_filter(pods, tuple(chosen))
        if not all(state.cluster.nodes[name].passes(wanted) for name in assignment.nodes):
            return False
    return True
