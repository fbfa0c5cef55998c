"""Finds the best of the queues' offers, while asking as few queues as it can."""

from __future__ import annotations

from heapq import heappop, heappush

from fairlog.engine.deciding.heads import head_of
from fairlog.engine.deciding.offers import Offer
from fairlog.engine.deciding.shares import may_outshare, standing
from fairlog.engine.fit_index import Key
from fairlog.engine.state import State
from fairlog.engine.tree import Queue
from fairlog.engine.waiting.gating import least_standing, put_to_sleep, watch_owners
from fairlog.engine.waiting.lines import Line, Shelf
from fairlog.engine.waiting.obstacles import SHARE
from fairlog.engine.waiting.rooms import gate_rooms
from fairlog.engine.waiting.wakeups import Gate

_ANY_OFFER: Key = (-1,)


class Contest:
    """Lasts for one pass. Lines are asked in order of a bound on their offers, until none could beat the best."""

    __slots__ = ("_bounds", "_heap", "_pushed", "_state")

    def __init__(self, state: State) -> None:
        self._state = state
        self._bounds: dict[Line, int] = {}  # the lines that are awake, with the number of their entry in the heap
        self._heap: list[tuple[Key, int, Line]] = []
        self._pushed = 0

    def best_offer(self) -> Offer | None:
        state = self._state
        wakeups = state.wakeups
        if not (wakeups.stirred or wakeups.open_gates or self._bounds):
            return None
        stirred, wakeups.stirred = wakeups.stirred, {}
        if len(stirred) == 1 and not wakeups.open_gates and not self._bounds:
            (line,) = stirred
            offer = self._ask(line)
            if offer is None:  # acting on an offer stirs its line again
                self._retire(line, None)
            return offer

        for line in stirred:
            self._wake(line, alone=len(stirred) == 1)
        rooms = {gate: gate_rooms(state, gate) for gate in wakeups.open_gates if gate.index.size}
        wakeups.open_gates = {}
        asked: dict[Line, Offer | None] = {}
        to_beat: Key | None = None
        while (line_next := self._next(rooms, to_beat)) is not None:
            if line_next not in asked:
                offer = asked[line_next] = self._ask(line_next)
                if offer is not None and (key := _sure_to_beat(state, offer)) is not None:
                    to_beat = key if to_beat is None else min(key, to_beat)
        wakeups.open_gates = dict.fromkeys(rooms)
        for line, offer in asked.items():
            self._retire(line, offer)
        offers = [offer for offer in asked.values() if offer is not None]
        if offers and state.catalog.fair_sharing:
            return knock_out(state, offers)
        best: Offer | None = None  # min() with a key would leave compiled code for each offer
        for offer in offers:
            if best is None or offer.height < best.height or (offer.height == best.height and offer.rank < best.rank):
                best = offer
        return best

    def _ask(self, line: Line) -> Offer | None:
        self._bounds.pop(line, None)
        return head_of(self._state, line) if line.size and line.queue.active else None

    def _retire(self, line: Line, offer: Offer | None) -> None:
        if offer is not None:
            self._state.wakeups.stirred[line] = None
        elif line.size and line.queue.active:
            self._state.wakeups.stirred.pop(line, None)  # by the arrivals that it took in, which have now been tried
            put_to_sleep(self._state, line)

    def _wake(self, line: Line, *, alone: bool) -> None:
        if line.size and line.queue.active:
            if line.reservation is not None:  # it may become void before the line is asked
                watch_owners(self._state, line)
            self._pushed += 1
            self._bounds[line] = self._pushed
            bound = _ANY_OFFER if alone else self._bound(line)  # asking one line costs little more than bounding it
            heappush(self._heap, (bound, self._pushed, line))

    def _bound(self, line: Line) -> Key:
        if line.open_limit_shelves:
            return _ANY_OFFER
        line.retry_too_large()
        line.take_in_arrivals(has_nodes=self._state.catalog.has_nodes)
        bounds = [(least_standing(self._state, shelf), *shelf.index.first_key()) for shelf in line.shelves.values()]
        return min(bounds, default=_ANY_OFFER)

    def _next(self, rooms: dict[Gate, list[int]], to_beat: Key | None) -> Line | None:
        heap = self._heap
        while heap and self._bounds.get(heap[0][2]) != heap[0][1]:
            heappop(heap)
        gated: tuple[Key, Shelf] | None = None
        for gate in list(rooms):
            firsts = [found for room in rooms[gate] if (found := gate.index.first(room))]
            if gate.kind == SHARE and gate.queue is not None:
                firsts = [found for found in firsts if may_outshare(self._state, gate.queue, found[0][0])]
            if not firsts:
                del rooms[gate]
            for found in firsts:
                if gated is None or found[0] < gated[0]:
                    gated = found
        if heap and (gated is None or heap[0][0] < gated[0]):
            if to_beat is not None and heap[0][0] > to_beat:
                return None
            line = heappop(heap)[2]
            del self._bounds[line]
            return line
        if gated is None or (to_beat is not None and gated[0] > to_beat):
            return None
        shelf = gated[1]
        shelf.leave_gate()
        shelf.line.ungated[shelf] = None
        return shelf.line


def knock_out(state: State, offers: list[Offer]) -> Offer:
    """Under fair sharing each cohort compares its children's winners, from the leaves up, and so do the trees."""
    offers = [offer for offer in offers if not offer.reserves] or [min(offers, key=lambda offer: offer.rank)]
    if len(offers) == 1:
        return offers[0]
    winners = {offer.queue: offer for offer in offers}
    cohorts: dict[Queue, dict[Queue, None]] = {}
    for offer in offers:
        for child, cohort in zip(offer.queue.path, offer.queue.path[1:], strict=False):
            cohorts.setdefault(cohort, {})[child] = None
    for cohort in sorted(cohorts, key=lambda each: each.height):
        winners[cohort] = winners[min(cohorts[cohort], key=lambda child: _standing(state, winners[child], child))]
    finalists = [winners[root] for root in {offer.queue.root: None for offer in offers}]
    return min(finalists, key=lambda offer: _standing(state, offer, offer.queue.path[-2:][0]))


def _standing(state: State, offer: Offer, level: Queue) -> Key:
    own = offer.workload.claim
    return standing(state, level, offer.queue, offer.cells, [] if own is None else [own]), *offer.rank


def _sure_to_beat(state: State, offer: Offer) -> Key | None:
    """The key by which the offer competes with any other, if it has one: deeper in a fair tree it has none."""
    if offer.reserves or not state.catalog.fair_sharing:
        return offer.height, *offer.rank
    return _standing(state, offer, offer.queue) if offer.queue.root.height <= 1 else None
