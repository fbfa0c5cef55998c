"""Counts every request anew when the pool begins or ceases to count `pods`, or to ignore a resource."""

from fairlog.engine.apply.books import rebooked
from fairlog.engine.apply.lines import note_change
from fairlog.engine.model.nodes import Counting
from fairlog.engine.model.shapes import Shape, metering
from fairlog.engine.model.state import State


def sync_metering(state: State) -> None:
    catalog, settings = state.catalog, state.catalog.settings
    in_queues = state.rules.counts_pods and bool(catalog.bounding_pods)
    on_nodes = state.rules.counts_pods and bool(catalog.nodes_with_pods)
    state.cluster.set_counting(Counting(on_nodes, settings.scarce_resources))
    if state.metering.settings == (in_queues, on_nodes, settings.ignored_resources):
        return
    state.metering, state.journal = metering(in_queues, on_nodes, settings.ignored_resources), None
    claims = [claim for each in state.claims.values() for claim in each.own]
    with rebooked(state, claims):
        for claim in claims:
            claim.assign(_metered(state, claim.shape), claim.assignments)
    for workload in state.by_uid.values():
        workload.shape = _metered(state, workload.shape)
        note_change(state, workload)
    state.note_queues_changed()
    for queue in state.queues.values():
        queue.resource_groups.clear()


def _metered(state: State, shape: Shape) -> Shape:
    return state.metering.by_key(shape.key, 0 if shape.flexible is None else shape.flexible.count)
