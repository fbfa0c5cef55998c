"""The size from which a pool bounds the work of a pass.

In a large pool, preemptors take turns (`turns.py`), one search grades a flavor (`flavors.py`), and victims on nodes are
sought only node by node (`preemption.py`). Under fair sharing, a long burst of admissions goes by present shares.
"""

from fairlog.engine.model.state import State

LARGEST_SMALL_POOL = 100  # live workloads
LONGEST_TOURNAMENT = 100  # admissions in one pass


def is_large(state: State) -> bool:
    return state.rules.bounds_large_pools and len(state.by_uid) > LARGEST_SMALL_POOL


def is_a_long_burst(state: State, admissions: int) -> bool:
    """A tournament needs every queue's head anew for each admission, which is too dear when thousands start at once."""
    return admissions >= LONGEST_TOURNAMENT and state.catalog.fair_sharing and is_large(state)
