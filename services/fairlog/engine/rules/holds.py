"""Room that is held for a preemptor until its victims have stopped."""

from collections.abc import Callable, Iterable
from typing import Final

from fairlog.engine.model.cluster import AS_THEY_ARE
from fairlog.engine.model.node_filters import NodeFilter
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import Shape
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Claim, Workload
from fairlog.engine.rules import admission, ordering
from fairlog.engine.rules.claims import is_still_allowed
from fairlog.engine.rules.large_pools import is_large
from fairlog.engine.rules.nomination import Nomination
from fairlog_schemas.parts import PodSet, Toleration

_ANY_NODE: Final = NodeFilter(PodSet(tolerations=(Toleration(operator="Exists"),)), ())


def still_stands(state: State, hold: Claim) -> bool:
    overlay = Overlay(state, planned_only=True).without([hold])
    return is_still_allowed(state, hold) and admission.has_its_room(overlay, hold)


def nominate(state: State, holds: list[Claim], in_line: Callable[[Queue], Iterable[Workload]]) -> Nomination | None:
    """The best preemptor whose room is ready, or whoever takes that from it, or else one that can start elsewhere."""
    holds = sorted(holds, key=lambda hold: hold.workload.rank)
    for hold in holds:
        if (ready := admission.nominate_for_claim(state, hold)) is not None:
            return (_rival(state, hold, in_line) if state.rules.contests_held_room else None) or ready
    could_fit: dict[bytes, bool] = {}
    for hold in holds:
        if hold.shape.key not in could_fit:
            could_fit[hold.shape.key] = not hold.on_nodes or _some_pod_fits(state, hold.shape)
        if could_fit[hold.shape.key]:
            elsewhere = admission.nominate(state, hold.workload, hold.queue)
            if isinstance(elsewhere, Nomination):
                return elsewhere
    return None


def _rival(state: State, hold: Claim, in_line: Callable[[Queue], Iterable[Workload]]) -> Nomination | None:
    """The best waiting workload that would evict the preemptor as soon as that had started."""
    if is_large(state):
        queues = [hold.queue] if hold.queue.evicts_own else []
    else:
        queues = [queue for queue in state.preempting_queues() if queue.root is hold.queue.root]
    rivals = [rival for queue in queues if (rival := _rival_in(state, hold, queue, in_line(queue))) is not None]
    return ordering.best_of(state, rivals)


def _rival_in(state: State, hold: Claim, queue: Queue, line: Iterable[Workload]) -> Nomination | None:
    if queue.strategy != "BestEffortFIFO":
        first = ordering.first_of(state, queue, line)
        line = [] if first is None else [first]
    for workload in line:
        if queue is hold.queue and ordering.is_ahead(state, hold.workload, workload, queue):
            break
        if admission.may_preempt(workload, queue):
            found = admission.nominate(state, workload, queue, True, None, hold)
            if isinstance(found, Nomination) and hold in found.victims:
                return found
        if is_large(state):  # there, only the first in line contests
            break
    return None


def _some_pod_fits(state: State, shape: Shape) -> bool:
    return any(state.cluster.search(_ANY_NODE, pods.each, AS_THEY_ARE).next() for pods in shape.pod_sets)
