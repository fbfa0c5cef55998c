"""The one offer that a ClusterQueue makes: that of the first in its line who can do something."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from heapq import heapify, heappop, heapreplace

from fairlog.engine.deciding.backfill import Shadow, could_ever_fit, rooms_for_passing, shadow_of
from fairlog.engine.deciding.offers import (
    Offer,
    admission_offer,
    is_its_turn_to_reserve,
    may_reserve,
    plain_offer,
    reservation_offer,
)
from fairlog.engine.deciding.shares import may_outshare
from fairlog.engine.state import State
from fairlog.engine.tree import Queue
from fairlog.engine.vectors import all_most
from fairlog.engine.waiting import obstacles as kinds
from fairlog.engine.waiting.diagnosis import Diagnosis, limit_parking
from fairlog.engine.waiting.gating import least_standing
from fairlog.engine.waiting.lines import Line, Shelf, Twins, as_is
from fairlog.engine.waiting.rooms import rooms_at
from fairlog.engine.workloads import Workload


def head_of(state: State, line: Line) -> Offer | None:
    queue = line.queue
    if not line.twins and len(line.arrivals) == 1 and not line.preemptors:
        # Most work starts on arrival, and need never be shelved.
        (workload,) = line.arrivals.values()
        is_first = queue.strategy != "Backfill" or could_ever_fit(state, line, workload)
        if is_first and limit_parking(state, workload, queue) is None and (offer := _offer_of(state, workload, queue)):
            return offer
    if queue.strategy == "BestEffortFIFO":
        for twins in _in_rank_order(state, line, partial(_rooms_of, state)):
            if offer := _offer_of(state, twins.first, queue):
                return offer
            line.park(twins, Diagnosis(state, twins.first, queue).parking())
        return None

    first = first_in_line(state, line)
    line.blocker = None if first is None else first.first
    if first is None:
        return None
    offer = _offer_of(state, first.first, queue)
    if offer is None and queue.strategy == "Backfill":
        return _backfill(state, line, first)
    if offer is None:
        line.park(first, Diagnosis(state, first.first, queue).parking())
    return offer


def first_in_line(state: State, line: Line) -> Twins | None:
    """Of a StrictFIFO or Backfill line. None if a preemptor heads a strict one: it has been seen to already."""
    queue = line.queue
    backfills = queue.strategy == "Backfill"

    if backfills:
        line.retry_too_large()

    def any_room(shelf: Shelf) -> list[int]:
        if shelf.obstacle.kind in (kinds.LIMIT, kinds.TOO_LARGE):
            return rooms_at(state, queue, shelf.obstacle)
        return [all_most(len(shelf.obstacle.resources) + 2)]

    for twins in _in_rank_order(state, line, any_room):
        if not backfills:
            return None if any(other.rank < twins.rank for other in line.preemptors.values()) else twins
        if could_ever_fit(state, line, twins.first):
            return twins
        line.park(twins, as_is(kinds.TOO_LARGE, twins.first))
    return None


def _rooms_of(state: State, shelf: Shelf) -> list[int]:
    queue = shelf.line.queue
    if shelf.obstacle.kind == kinds.SHARE and not may_outshare(state, queue.root, least_standing(state, shelf)):
        return []
    return rooms_at(state, queue, shelf.obstacle)


def _offer_of(state: State, workload: Workload, queue: Queue) -> Offer | None:
    if offer := plain_offer(state, workload, queue):
        return offer
    # A search for victims is dear, so it is skipped when the totals show that it must fail.
    preempts = queue.preempts and workload.may_preempt and Diagnosis(state, workload, queue).admission() is None
    offer = admission_offer(state, workload, queue, preempts=preempts)
    if offer is None and may_reserve(state, workload) and is_its_turn_to_reserve(workload):
        return reservation_offer(state, workload, queue)
    return offer


def _backfill(state: State, line: Line, first: Twins) -> Offer | None:
    shadow: Shadow | None = None

    def rooms(shelf: Shelf) -> list[int]:
        if shelf.obstacle.kind != kinds.UNTRIED:
            return rooms_at(state, line.queue, shelf.obstacle)
        return rooms_for_passing(state, line.queue, shelf.obstacle.resources, shadow)

    # The shadow is dear too, and of no use unless someone could start now.
    if not any(twins is not first for twins in _in_rank_order(state, line, rooms)):
        return None
    shadow = shadow_of(state, line, first.first)
    if shadow is None:
        return None
    for twins in _in_rank_order(state, line, rooms):
        if twins is not first:
            also = None if shadow.is_gone_by_then(state, twins.first) else shadow.trial
            if offer := admission_offer(state, twins.first, line.queue, preempts=False, also=also):
                return offer
    return None


def _in_rank_order(state: State, line: Line, rooms_of: Callable[[Shelf], list[int]]) -> Iterator[Twins]:
    """The twins that fit a room of their shelf and pass their owner's limits. The one at hand may be moved."""
    if line.arrivals:
        line.take_in_arrivals(has_nodes=state.catalog.has_nodes)
    firsts = [
        (found[0], shelf.serial, room, found[1], shelf)
        for shelf in (*line.shelves.values(), *line.open_limit_shelves)
        for room in rooms_of(shelf)
        if (found := shelf.index.first(room))
    ]
    heapify(firsts)
    last = None
    while firsts:
        rank, serial, room, twins, shelf = firsts[0]
        if shelf.obstacle.kind == kinds.TURN and not is_its_turn_to_reserve(twins.first):
            heappop(firsts)
            continue
        if rank != last:
            last = rank
            if parking := limit_parking(state, twins.first, line.queue):
                line.park(twins, parking)
            else:
                if shelf.obstacle.kind == kinds.LIMIT:
                    line.park(twins, as_is(kinds.UNTRIED, twins.first))
                yield twins
        if found := shelf.index.first(room, rank):
            heapreplace(firsts, (found[0], serial, room, found[1], shelf))
        else:
            heappop(firsts)
