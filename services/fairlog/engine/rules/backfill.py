"""EASY backfilling: later work may pass the first in line only where that costs it nothing."""

from __future__ import annotations

from functools import partial

from fairlog.engine.model.accounts import UNLIMITED
from fairlog.engine.model.endings import Endings, Freed
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import WORKLOADS, Charges
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import RUNNING, Workload
from fairlog.engine.rules import admission, caps
from fairlog.engine.rules.blocked import BACKFILL, QUOTA, USAGE_CHANGED, Blocked, are_certain
from fairlog.engine.rules.empty_pool import choosing_order
from fairlog.engine.rules.flavor_groups import resource_groups
from fairlog.engine.rules.flavors import Plan
from fairlog.engine.rules.nomination import Nomination


class Promise:
    """When the first in line can start, if that is known, and the `leftover` that others may hold past that time.

    Without a leftover, anything may pass: the first has reserved its quota. If it `is_closed`, nothing may.
    """

    def __init__(self, start_ms: int | None, leftover: Overlay | None, *, is_closed: bool = False) -> None:
        self.start_ms = start_ms
        self.leftover = leftover
        self.is_closed = is_closed

    def window_s(self, state: State) -> int:
        """The longest time limit with which work that starts now is gone by then."""
        return 0 if self.start_ms is None else (self.start_ms - state.time_ms) // 1000


class Backfill:
    """Passing one first in line, under one configuration. The promise is dear, so it is made only if needed."""

    def __init__(self, state: State, queue: Queue, first: Workload) -> None:
        self._state = state
        self._queue = queue
        self.first = first
        self._promise: Promise | None = None
        self._shortages: list[Blocked] = []  # that kept the first from starting when the last promise was made

    def note_usage_changed(self) -> None:
        self._promise = None

    def promise(self) -> Promise:
        if self._promise is None:
            self._promise = self._new_promise()
        return self._promise

    def nominate(self, workload: Workload) -> Nomination | list[Blocked]:
        """For a workload behind the first. It preempts nobody and reserves nothing."""
        state, queue = self._state, self._queue
        if self._promise is None:
            found = admission.nominate(state, workload, queue)
            if isinstance(found, list) and are_certain(found):
                return found
        promise, runtime_s = self.promise(), workload.max_runtime_s
        if promise.is_closed or _is_the_same_request(state, workload, self.first):
            return [Blocked(BACKFILL, (USAGE_CHANGED, queue.root), workload.shape.total)]
        is_gone_by_then = runtime_s is not None and runtime_s <= promise.window_s(state)
        return admission.nominate(state, workload, queue, False, None if is_gone_by_then else promise.leftover)

    def _new_promise(self) -> Promise:
        if self.first.claim is not None:
            return Promise(None, None)
        if (earliest := self._earliest_start()) is not None:
            return earliest
        if self._state.rules.holds_back_only_rivals:
            return Promise(None, _all_that_it_cannot_use(self._state, self._queue, self.first))
        return Promise(None, None, is_closed=True)

    def _earliest_start(self) -> Promise | None:
        """Takes running work out as its time limits end, until the first fits, and then puts that in."""
        state, queue, first = self._state, self._queue, self.first
        endings, overlay, start_ms = _endings(state, queue.root), Overlay(state, planned_only=True), 0
        self._shortages = _if_they_last(self._shortages, overlay, queue) or _try_to_add(overlay, queue, first)
        blockers = self._shortages
        while blockers:
            # Planning is dear, so the next try is where enough could be freed for one of the ways in.
            wanted = [(each, _lacking(each) + (_relief(each, endings.freed) if start_ms else 0)) for each in blockers]
            next_ms = endings.move_horizon(start_ms, partial(_could_be_enough, wanted))
            if next_ms is None:
                return None
            overlay, start_ms = _without(state, endings.freed), next_ms
            blockers = _try_to_add(overlay, queue, first)
        return Promise(start_ms, overlay)


def _is_the_same_request(state: State, one: Workload, other: Workload) -> bool:
    if state.windows and (one.user != other.user or one.groups != other.groups):
        return False
    if one.shape.key != other.shape.key or one.claim is not other.claim or one.avoid_nodes != other.avoid_nodes:
        return False
    if one.failed_flavors != other.failed_flavors:
        return False
    same_count = one.application is None and other.application is None
    return same_count and one.priority == other.priority and one.max_runtime_s == other.max_runtime_s


def _if_they_last(shortages: list[Blocked], overlay: Overlay, queue: Queue) -> list[Blocked]:
    """Shortages of quota, measured anew. None are left unless each still closes its way in."""
    for blocked in shortages:
        if blocked.reason != QUOTA:
            return []
        blocked.free = overlay.free(queue.account(blocked.flavor_resource))
        if _lacking(blocked) <= 0:
            return []
    return shortages


def _lacking(blocked: Blocked) -> int:
    return blocked.needs.get(blocked.resource, 1) - blocked.free if blocked.is_certain else 0


def _relief(blocked: Blocked, freed: Freed) -> int:
    """At most this much of the short resource comes free."""
    if blocked.flavor is not None:
        return freed.charges.get(blocked.flavor_resource, 0)
    if blocked.level is None or blocked.resource == WORKLOADS:
        return freed.claims
    tally = freed.tallies.get(blocked.level)
    return 0 if tally is None else tally.amounts.get(blocked.resource, 0)


def _could_be_enough(wanted: list[tuple[Blocked, int]], freed: Freed) -> bool:
    for blocked, amount in wanted:  # noqa: SIM110 - compiled, a generator would cost more than the loop
        if _relief(blocked, freed) >= amount:
            return True
    return False


def _try_to_add(overlay: Overlay, queue: Queue, first: Workload) -> list[Blocked]:
    if queue.capped_path and (over_a_cap := caps.check(overlay, first, queue)):
        return over_a_cap[:1]
    plan = Plan(overlay, first, queue, None)
    if plan.make(choosing_order(overlay.state, first, queue)):
        overlay.add_charges(queue, plan.charges, 1)
        for level in queue.capped_path:
            overlay.own_tally(level.planned).add(first.shape.total, first.application_in(queue), 1)
    return plan.blocked


def _all_that_it_cannot_use(state: State, queue: Queue, first: Workload) -> Overlay:
    """An empty pool in which all the quota and caps that the first could use are taken."""
    overlay = Overlay(state, empty=True)
    for pods in first.shape.units:
        for group in resource_groups(state, queue, pods):
            usable: Charges = {(flavor, name): UNLIMITED for flavor in group.flavors for name in group.resources}
            overlay.add_charges(queue, usable, 1)
    for level in queue.capped_path:
        overlay.own_tally(level.planned).amounts.update(dict.fromkeys([*first.shape.total, WORKLOADS], UNLIMITED))
    return overlay


def _endings(state: State, root: Queue) -> Endings:
    claims = state.claims[root]
    if claims.endings is None:
        claims.endings = Endings()
        for claim in state.claims_below(root):
            if claim.kind == RUNNING:
                claims.endings.add(claim, 1)
    return claims.endings


def _without(state: State, freed: Freed) -> Overlay:
    overlay = Overlay(state, planned_only=True)
    for queue, charges in freed.charges_by_queue.items():
        overlay.add_charges(queue, charges, -1)
    for level, tally in freed.tallies.items():
        overlay.own_tally(level.planned).merge(tally, -1)
    return overlay
