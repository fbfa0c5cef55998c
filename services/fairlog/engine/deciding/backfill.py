"""EASY backfilling: later work may pass the first in line only where that costs it nothing."""

from __future__ import annotations

from typing import NamedTuple

from fairlog.engine.accounts import UNLIMITED
from fairlog.engine.deciding.flavors import Plan
from fairlog.engine.deciding.reserving import VacancySiter
from fairlog.engine.deciding.siting import RoomSiter, Siter
from fairlog.engine.shapes import Cell
from fairlog.engine.state import State
from fairlog.engine.tree import Queue
from fairlog.engine.trial import Trial
from fairlog.engine.waiting.lines import Line
from fairlog.engine.waiting.obstacles import room_vector
from fairlog.engine.workloads import RUNNING, Attempt, Claim, Workload
from fairlog_schemas.decisions import NO_FLAVOR


class Shadow(NamedTuple):
    """When the first in line can start, and what will be left then. It has no `trial` if its quota is reserved."""

    start_ms: int
    trial: Trial | None

    def is_gone_by_then(self, state: State, workload: Workload) -> bool:
        return workload.max_runtime_s is not None and state.time_ms + workload.max_runtime_s * 1000 <= self.start_ms


def could_ever_fit(state: State, line: Line, workload: Workload) -> bool:
    question = (workload.shape.key, workload.avoid_nodes, state.wakeups.configurations)
    if line.fitting == question:
        return True
    trial = Trial(state, empty=True)
    siter: Siter | None = None
    if state.catalog.has_nodes and len(workload.shape.pod_sets) == 1:
        siter = VacancySiter(state, workload, alone=True)  # gives the same answer without visiting every node
    elif state.catalog.has_nodes:
        trial.rooms = {node: node.allocatable for node in state.cluster.nodes.values()}
        siter = RoomSiter(trial, workload)
    if _plan(trial, workload, line.queue, siter) is None:
        return False
    line.fitting = question
    return True


def shadow_of(state: State, line: Line, first: Workload) -> Shadow | None:
    """None if the time limits of running work never free enough."""
    if first.claim is not None:
        return Shadow(0, None)
    question = (first, first.shape, line.queue.root.version, state.wakeups.configurations)
    if line.shadow is None or line.shadow[0] != question:
        line.shadow = (question, _shadow(state, line.queue, first))
    return line.shadow[1]


def _shadow(state: State, queue: Queue, first: Workload) -> Shadow | None:
    trial, endings = Trial(state, planned_only=True), queue.root.running_by_end()
    # Planning is dear, so attempts are merely added up until they could be enough of the scarcest resource.
    lacks = [(amount - _most(trial, queue, name, pooled=True), name) for name, amount in first.shape.total.items()]
    lacking, scarcest = max(lacks, default=(0, ""))
    gone: list[Attempt] = []
    start_ms = 0
    for end_ms, _, attempt in endings:
        if lacking <= 0 and end_ms != start_ms:
            if shadow := _shadow_at(start_ms, trial, gone, first, queue):
                return shadow
            gone = []
        start_ms = end_ms
        gone.append(attempt)
        lacking -= attempt.shape.total.get(scarcest, 0)
    return _shadow_at(start_ms, trial, gone, first, queue) if lacking <= 0 else None


def _shadow_at(start_ms: int, trial: Trial, gone: list[Attempt], first: Workload, queue: Queue) -> Shadow | None:
    _take_out(trial, gone)
    plan = _plan(trial, first, queue, None)
    if plan is None:
        return None
    trial.add(Claim(RUNNING, first, queue, tuple(plan.assignments)), 1)
    return Shadow(start_ms, trial)


def rooms_for_passing(state: State, queue: Queue, resources: tuple[str, ...], shadow: Shadow | None) -> list[int]:
    """Rooms for the shelf of untried twins, whose extra number is their run time."""
    trial = Trial(state).without(queue.root.reservations.claims_below(UNLIMITED))
    now = [_most(trial, queue, name) for name in resources]
    if shadow is None or shadow.trial is None:
        return [room_vector(now)]
    then = [min(room, _most(shadow.trial, queue, name)) for name, room in zip(resources, now, strict=True)]
    return list({room_vector(now, (shadow.start_ms - state.time_ms) // 1000): None, room_vector(then): None})


def _plan(trial: Trial, workload: Workload, queue: Queue, siter: Siter | None) -> Plan | None:
    plan = Plan(trial, workload, queue, siter, False, False)
    return plan if trial.passes_caps(workload, queue) and plan.make() else None


def _most(trial: Trial, queue: Queue, resource: str, *, pooled: bool = False) -> int:
    """Of a resource that the queue's caps and quota allow: in its best flavor, or in all of them together."""
    flavors = (NO_FLAVOR,) if queue.flavors_of is None else queue.flavors_of.get(resource, ())
    frees = [max(0, trial.free(queue.account((flavor, resource)))) for flavor in flavors]
    most = sum(frees) if pooled else max(frees, default=0)
    for level in queue.capped_path:
        most = min(most, level.cap.get(resource, UNLIMITED) - trial.tally(level.planned).amounts.get(resource, 0))
    return most


def _take_out(trial: Trial, attempts: list[Attempt]) -> None:
    by_queue: dict[Queue, dict[Cell, int]] = {}
    for attempt in attempts:
        cells = by_queue.get(attempt.queue)
        if cells is None:
            cells = by_queue[attempt.queue] = {}
        for cell, amount in attempt.cells.items():
            cells[cell] = cells.get(cell, 0) + amount
        if attempt.queue.capped_path:
            trial.add_to_caps(attempt, -1)
    for queue, cells in by_queue.items():
        trial.add_cells(queue, cells, -1)
