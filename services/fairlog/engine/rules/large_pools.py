"""The size from which a pool bounds the work of a pass.

In a large pool, preemptors take turns (`turns.py`), one search grades a flavor (`flavors.py`), and victims on nodes are
sought only node by node (`preemption.py`). In a far larger one, fair sharing goes by present shares (`ordering.py`).
"""

from fairlog.engine.model.state import State

LARGEST_SMALL_POOL = 100  # live workloads
LARGEST_TOURNAMENT = 1000  # likewise


def is_large(state: State) -> bool:
    return state.rules.bounds_large_pools and len(state.by_uid) > LARGEST_SMALL_POOL


def goes_by_present_share(state: State) -> bool:
    """Across nested cohorts a tournament needs many queues' heads for each admission, which is too dear here."""
    is_bounded = state.rules.bounds_large_pools and len(state.by_uid) > LARGEST_TOURNAMENT
    return is_bounded and state.catalog.fair_sharing and state.has_nested_cohorts()
