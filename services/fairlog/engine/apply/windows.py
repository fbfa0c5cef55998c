"""Keeps each node's windows in step with the catalog, and opens them."""

from fairlog.engine.apply.lines import note_change
from fairlog.engine.model.nodes import Node
from fairlog.engine.model.state import State
from fairlog.engine.model.windows import Window


def sync_window(state: State, name: str) -> None:
    before, spec = state.windows.pop(name, None), state.catalog.windows.get(name)
    if spec is not None:
        window = state.windows[name] = Window(spec)
        window.is_open = before is not None and before.is_open and window.from_ms <= state.time_ms
        state.windows = dict(sorted(state.windows.items()))
    after = state.windows.get(name)
    for node in state.cluster.nodes.values():
        if before in node.windows or (after is not None and node.spec is not None and after.covers(node.spec)):
            cover(state, node)
    state.journal = None  # windows change seldom, so the index is built anew
    if state.changes is not None:
        state.changes.windows.add(name)


def cover(state: State, node: Node) -> None:
    spec, before = node.spec, node.windows
    node.windows = tuple([window for window in state.windows.values() if spec is not None and window.covers(spec)])
    if node.windows != before:
        _review(state, node)
        state.cluster.topologies.note_change(node)
        if state.changes is not None:
            state.changes.windows.update(window.name for window in (*before, *node.windows))


def open_windows(state: State) -> None:
    """At a tick."""
    for window in state.windows.values():
        if not window.is_open and window.from_ms <= state.time_ms:
            window.is_open = True
            for node in state.cluster.nodes.values():
                if window in node.windows:
                    _review(state, node)
            if state.changes is not None:
                state.changes.windows.add(window.name)


def _review(state: State, node: Node) -> None:
    for claim in (*node.claims, node.reservation):
        if claim is not None:
            state.agenda.workloads[claim.workload.uid] = claim.workload
            note_change(state, claim.workload)
