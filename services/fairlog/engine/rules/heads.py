"""What a workload can do when it is its queue's to put forward: start, preempt, or else reserve."""

from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Workload
from fairlog.engine.rules import admission, reservation
from fairlog.engine.rules.blocked import NODES, Blocked
from fairlog.engine.rules.large_pools import is_large
from fairlog.engine.rules.nomination import Nomination


def preempts_at_will(state: State, workload: Workload, queue: Queue) -> bool:
    """In a large pool it must wait for a turn."""
    return admission.may_preempt(workload, queue) and not is_large(state)


def nominate(state: State, workload: Workload, queue: Queue) -> Nomination | list[Blocked]:
    starting = admission.nominate(state, workload, queue, preempts_at_will(state, workload, queue))
    if isinstance(starting, Nomination) or not reservation.may_reserve(state, workload):
        return starting
    if all(blocked.is_certain and blocked.reason != NODES for blocked in starting):
        return starting  # a reservation needs the same caps and quota
    reserving = reservation.nominate(state, workload, queue)
    return reserving if isinstance(reserving, Nomination) else starting + reserving
