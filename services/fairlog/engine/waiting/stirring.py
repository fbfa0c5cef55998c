"""Turns the changes that were noted into lines to look at. It waits for the pass, so that a batch pays once."""

from fairlog.engine.deciding.reserving import expected_start_ms
from fairlog.engine.state import State
from fairlog.engine.waiting.obstacles import VACANCY
from fairlog.engine.waiting.wakeups import MOST_NODES_TRACKED


def stir_lines(state: State) -> None:
    wakeups = state.wakeups
    if wakeups.everything:
        wakeups.everything = False
        wakeups.config_changed()
        wakeups.changed_subtrees.update((queue, None) for queue in state.queues.values() if queue.parent is None)
        wakeups.touched_reservations.update(state.reservations)
    if wakeups.reweighed:
        wakeups.reweighed = False
        wakeups.changed_trees.update((queue, None) for queue in state.queues.values() if queue.parent is None)
    if wakeups.changed_trees or wakeups.changed_subtrees:
        _stir_queues(state)
    if wakeups.joined:
        for line in wakeups.joined:
            line.take_in_arrivals(has_nodes=state.catalog.has_nodes)
        wakeups.joined.clear()
    if wakeups.touched_reservations:
        _review_expected_starts(state)
    if len(wakeups.freed) > MOST_NODES_TRACKED or len(wakeups.vacated) > MOST_NODES_TRACKED:
        vacancies_too = bool(wakeups.vacated)
        wakeups.freed, wakeups.vacated = {}, {}
        for shelf in list(wakeups.node_shelves):
            if vacancies_too or shelf.obstacle.kind != VACANCY:
                for twins in shelf.index.items():
                    shelf.line.retry(twins)


def _stir_queues(state: State) -> None:
    wakeups = state.wakeups
    trees, subtrees = wakeups.changed_trees, wakeups.changed_subtrees
    wakeups.changed_trees, wakeups.changed_subtrees = {}, {}
    for top in {**trees, **subtrees}:
        if any(level in subtrees for level in top.path[1:]):
            continue
        for queue in top.subtree():
            line = queue.line
            if line is not None and line.size:
                line.moved = True
                wakeups.stirred[line] = None
                if top in subtrees:
                    line.retry_all(has_nodes=state.catalog.has_nodes)


def _review_expected_starts(state: State) -> None:
    wakeups = state.wakeups
    for claim in list(wakeups.touched_reservations):
        holder = claim.workload
        if holder.claim is not claim or holder.line is None:
            continue
        wakeups.stirred[holder.line] = None
        if holder.twins is not None:
            holder.line.retry(holder.twins)
        before, claim.expected_start_ms = claim.expected_start_ms, expected_start_ms(state, claim)
        if (claim.expected_start_ms or 0) > (before or 0):
            wakeups.holds_due = True  # there is more time for backfill, and a preemptor may use it too
            for name in claim.on_nodes:
                wakeups.node_changed(state.cluster.nodes[name], freed=True)
    wakeups.touched_reservations = {}
