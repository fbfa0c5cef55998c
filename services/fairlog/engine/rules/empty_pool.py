"""Whether a workload could ever fit, and in which order its pod sets must choose for that.

The written order stands if it fits an empty pool. If not, the largest pods choose first, and then a few other orders
are tried, so that the way in which a workload was written does not decide whether it can run.
"""

from collections.abc import Iterator
from fractions import Fraction
from itertools import islice, permutations
from typing import Final

from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import Pods
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Workload
from fairlog.engine.rules import caps
from fairlog.engine.rules.blocked import Blocked, are_certain
from fairlog.engine.rules.flavors import plan_to_start

MOST_OTHER_ORDERS: Final = 24  # all the orders of four pod sets
_MOST_CACHED: Final = 256


def choosing_order(state: State, workload: Workload, queue: Queue) -> tuple[Pods, ...]:
    pod_sets = workload.shape.units
    if len(pod_sets) == 1 or not state.rules.reorders_pod_sets:
        return pod_sets
    order = _fitting_order(state, workload, queue)
    return tuple([pod_sets[index] for index in order]) if order else pod_sets


def could_ever_fit(state: State, workload: Workload, queue: Queue) -> bool:
    return bool(_fitting_order(state, workload, queue))


def check(state: State, workload: Workload, queue: Queue, pod_sets: tuple[Pods, ...]) -> list[Blocked]:
    """What would block the pod sets, in that order, if nothing ran."""
    overlay = Overlay(state, empty=True)
    plan = plan_to_start(overlay, workload, queue)
    return caps.check(overlay, workload, queue) or ([] if plan.make(pod_sets) else plan.blocked)


def _fitting_order(state: State, workload: Workload, queue: Queue) -> tuple[int, ...]:
    """Empty if there is none."""
    known, question = queue.pod_set_orders, (workload.shape, workload.avoid_nodes, workload.failed_flavors)
    if queue.pod_set_orders_version != state.config_version or len(known) == _MOST_CACHED:
        known.clear()
        queue.pod_set_orders_version = state.config_version
    if question not in known:
        known[question], pod_sets = (), workload.shape.units
        for order in _orders(pod_sets, state.rules.reorders_pod_sets):
            blockers = check(state, workload, queue, tuple([pod_sets[index] for index in order]))
            if not blockers:
                known[question] = order
            if are_certain(blockers):  # then the order makes no difference
                break
    return known[question]


def _orders(pod_sets: tuple[Pods, ...], reorders: bool) -> Iterator[tuple[int, ...]]:
    yield tuple(range(len(pod_sets)))
    if not reorders or len(pod_sets) == 1:
        return
    peak = {name: max(pods.each.get(name, 0) for pods in pod_sets) for pods in pod_sets for name in pods.each}
    sizes = [(sum(Fraction(amount, peak[name]) for name, amount in p.each.items()), p.count) for p in pod_sets]
    largest_first = sorted(range(len(pod_sets)), key=sizes.__getitem__, reverse=True)
    # A pod set that is left without room is helped most by going first, so that comes before other shuffles.
    each_first = [(first, *[other for other in largest_first if other != first]) for first in largest_first]
    others = dict.fromkeys([*each_first, *islice(permutations(largest_first), MOST_OTHER_ORDERS)])
    yield from islice(others, MOST_OTHER_ORDERS)
