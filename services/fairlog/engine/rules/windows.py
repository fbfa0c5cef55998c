"""Windows keep nodes for their users and groups. Other work is placed there only if it will be gone in time."""

from fairlog.engine.model.nodes import Node
from fairlog.engine.model.state import State
from fairlog.engine.model.windows import Window
from fairlog.engine.model.workloads import Attempt, Workload


def in_the_way(state: State, node: Node, workload: Workload) -> Window | None:
    for window in node.windows:
        if state.time_ms >= window.closes_ms(workload) and not window.is_for(workload):
            return window
    return None


def must_leave(state: State, attempt: Attempt) -> bool:
    windows = [window for name in attempt.on_nodes for window in state.cluster.nodes[name].windows]
    return any(window.is_open and not window.is_for(attempt.workload) for window in windows)


def over(state: State) -> list[str]:
    """At a tick."""
    return [name for name, window in state.windows.items() if window.until_ms <= state.time_ms]
