"""Counts every request anew when the pool begins or ceases to count `pods`, or to ignore a resource."""

from collections.abc import Iterable

from msgspec.structs import replace

from fairlog.engine.apply.books import rebooked
from fairlog.engine.apply.lines import note_change
from fairlog.engine.model.nodes import Counting
from fairlog.engine.model.shapes import Metering, Pods, Shape, metering
from fairlog.engine.model.state import State
from fairlog.engine.model.workloads import Attempt, Claim
from fairlog_schemas.decisions import Assignment


def sync_metering(state: State) -> None:
    catalog, settings, before = state.catalog, state.catalog.settings, state.metering
    in_queues = state.rules.counts_pods and bool(catalog.bounding_pods)
    on_nodes = state.rules.counts_pods and bool(catalog.nodes_with_pods)
    state.cluster.set_counting(Counting(on_nodes, settings.scarce_resources))
    if before.settings == (in_queues, on_nodes, settings.ignored_resources):
        return
    state.metering, state.journal = metering(in_queues, on_nodes, settings.ignored_resources), None
    recharge(state, [claim for each in state.claims.values() for claim in each.own], before)
    for workload in state.by_uid.values():
        workload.shape = _metered(state, workload.shape)
        note_change(state, workload)
    state.note_queues_changed()
    for queue in state.queues.values():
        queue.resource_groups.clear()


def recharge(state: State, claims: Iterable[Claim], before: Metering) -> None:
    """An attempt that needed no quota for a resource is charged for it, once its queue's quota counts that."""
    for claim in list(claims):
        shape, assignments = _metered(state, claim.shape), claim.assignments
        if isinstance(claim, Attempt):
            pairs = zip(shape.pod_sets, assignments, strict=True)
            assignments = tuple([_with_new_flavors(claim, pods, each, before) for pods, each in pairs])
        if shape is not claim.shape or assignments != claim.assignments:
            with rebooked(state, [claim]):
                claim.assign(shape, assignments)


def _with_new_flavors(attempt: Attempt, pods: Pods, assignment: Assignment, before: Metering) -> Assignment:
    """The first that the queue lists and the pod set has already, or else the first."""
    flavors, taken = dict(assignment.flavors), assignment.flavors.values()
    for resource in pods.resources:
        listed = (attempt.queue.flavors_of or {}).get(resource)
        if listed and resource not in flavors and (resource not in pods.charged or before.is_ignored(resource)):
            flavors[resource] = next((name for name in listed if name in taken), listed[0])
    return replace(assignment, flavors=flavors)


def _metered(state: State, shape: Shape) -> Shape:
    if shape.metering is state.metering:
        return shape
    return state.metering.by_key(shape.key, 0 if shape.flexible is None else shape.flexible.count)
