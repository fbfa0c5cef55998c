"""The size from which a pool bounds the work of preemption.

In a large pool, preemptors take turns (`turns.py`), one search grades a flavor (`flavors.py`), and victims on nodes are
sought only node by node (`preemption.py`).
"""

from fairlog.engine.model.state import State

LARGEST_SMALL_POOL = 100  # live workloads


def is_large(state: State) -> bool:
    return state.rules.bounds_large_pools and len(state.by_uid) > LARGEST_SMALL_POOL
