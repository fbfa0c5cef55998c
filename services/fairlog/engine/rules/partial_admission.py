"""A pod set with `min_count` waits as its least, and starts with the greatest count that fits or has victims."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fairlog.engine.model.shapes import Pods, Shape, count_step
from fairlog.engine.model.state import State
from fairlog.engine.model.workloads import Workload
from fairlog.engine.rules import limits
from fairlog.engine.rules.nomination import Nomination


def greatest(state: State, least: Nomination, flexible: Pods, nominate: Callable[[], object]) -> Nomination:
    """The whole is tried first, and then the count is found by halving. `nominate` tries the shape of the moment."""
    workload, step, best = least.workload, count_step(flexible.spec), least
    fitting, too_many = flexible.count // step, flexible.spec.count // step + 1
    steps = too_many - 1
    while fitting < steps:
        with supposing(workload, workload.shape.with_count(steps * step)):
            found = None if limits.check(state, workload, least.queue) else nominate()
        if isinstance(found, Nomination):
            fitting, best = steps, found
        else:
            too_many = steps
        steps = (fitting + too_many) // 2
    return best


@contextmanager
def supposing(workload: Workload, shape: Shape) -> Iterator[None]:
    before, workload.shape = workload.shape, shape
    try:
        yield
    finally:
        workload.shape = before
