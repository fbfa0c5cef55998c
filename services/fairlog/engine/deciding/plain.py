"""A short cut for the usual request: one pod set that has no flavor to choose. `Plan` would come to the same."""

from __future__ import annotations

from typing import Final

from fairlog.engine.deciding.flavors import flavor_options
from fairlog.engine.deciding.siting import RoomSiter
from fairlog.engine.shapes import Shape
from fairlog.engine.state import State
from fairlog.engine.tree import FlavorOptions, Queue
from fairlog.engine.trial import Trial
from fairlog.engine.workloads import Workload
from fairlog_schemas.decisions import NO_FLAVOR, Assignment

NO_FIT: Final = -1
_MOST_CACHED: Final = 64


class PlainRequest:
    __slots__ = ("cells", "charges", "flavors", "off_nodes", "pods", "wanted")

    def __init__(self, state: State, queue: Queue, shape: Shape, options: FlavorOptions) -> None:
        self.pods = shape.pod_sets[0]
        self.flavors = {name: flavors[0] for names, flavors in options for name in names if flavors[0] != NO_FLAVOR}
        self.off_nodes: tuple[Assignment, ...] = (Assignment(self.pods.name, self.flavors),)
        self.cells = shape.cells_of(self.off_nodes)
        self.charges = [(queue.account(cell), amount) for cell, amount in self.cells.items()]
        self.wanted = state.node_filter(self.pods, tuple([flavors[0] for _, flavors in options]))

    def height(self, trial: Trial, queue: Queue) -> int:
        """Its borrowing height, or NO_FIT."""
        height = 0
        for account, amount in self.charges:
            if not account.is_guarantee and amount > trial.free(account):
                return NO_FIT
            height = max(height, trial.height_from(queue, account, amount))
        return height

    def assignments(self, trial: Trial, workload: Workload) -> tuple[Assignment, ...] | None:
        if not trial.state.catalog.has_nodes:
            return self.off_nodes
        site = RoomSiter(trial, workload).find(self.pods, self.wanted)
        return None if site is None else (Assignment(self.pods.name, self.flavors, site),)


def plain_request(state: State, queue: Queue, shape: Shape) -> PlainRequest | None:
    known = queue.plain_requests
    if shape in known:
        return known[shape]
    if len(known) == _MOST_CACHED:
        known.clear()
    options = flavor_options(state, queue, shape.pod_sets[0])
    is_plain = len(shape.pod_sets) == 1 and options and all(len(flavors) == 1 for _, flavors in options)
    request = known[shape] = PlainRequest(state, queue, shape, options) if is_plain else None
    return request
