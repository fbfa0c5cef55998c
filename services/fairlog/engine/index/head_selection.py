"""Finds the best of the queues' heads, while asking as few queues as it can."""

from __future__ import annotations

from collections.abc import Callable
from heapq import heapify, heappop, heapreplace
from typing import Final

from fairlog.engine.index import capacities
from fairlog.engine.index.filing import Filing
from fairlog.engine.index.pending import BlockedSet, PendingQueue, WaitList
from fairlog.engine.model.fit_index import Key
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import Charges
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.vectors import unpack
from fairlog.engine.rules import ordering
from fairlog.engine.rules.blocked import RESERVABLE_NODES
from fairlog.engine.rules.fair_share import admission_key
from fairlog.engine.rules.large_pools import goes_by_present_share
from fairlog.engine.rules.nomination import RESERVING_HEIGHT, Nomination

_ANY_HEAD: Final[Key] = (-1,)


class HeadSelection:
    """For one round of the pass. `ask` gives a queue's head."""

    def __init__(self, state: State, filing: Filing, ask: Callable[[PendingQueue], Nomination | None]) -> None:
        self._state = state
        self._filing = filing
        self._ask = ask
        self._asked: dict[PendingQueue, Nomination | None] = {}
        self._open_lists = [
            (wait_list, capacity)
            for key, nodes in filing.signalled.items()
            if key in filing.wait_lists.by_wake_key
            for wait_list in filing.wait_lists.by_wake_key[key].values()
            for capacity in capacities.of_wait_list(state, wait_list, nodes)
        ]
        self.passing: dict[BlockedSet, None] | None = None  # all that the wait lists let through, where that is needed
        if not filing.wait_lists.has_bounds:
            passing: list[BlockedSet] = []
            for wait_list, capacity in self._open_lists:
                wait_list.index.collect(capacity, passing)
            self.passing = dict.fromkeys(passing)

    def best(self) -> Nomination | None:
        if self.passing is None:
            return self._by_bounds(self._open_lists)
        if not goes_by_present_share(self._state):
            return self._by_tournament(self.passing)
        awake = {each.queue: each for each in [*self._filing.requeued, *[each.pending for each in self.passing]]}
        return ordering.by_present_share(self._state, list(awake), lambda queue: self._head(awake[queue]))

    def _head(self, pending: PendingQueue) -> Nomination | None:
        if pending not in self._asked:
            self._asked[pending] = self._ask(pending)
        return self._asked[pending]

    def _by_bounds(self, open_lists: list[tuple[WaitList, int]]) -> Nomination | None:
        """Queues are asked in order of the best that each could nominate, until none could beat the best so far."""
        state, alone = self._state, len(self._filing.requeued) == 1
        heap: list[tuple[Key, int, PendingQueue, int]] = []
        for pending in list(self._filing.requeued):
            heap.append((_ANY_HEAD if alone else self._bound(pending), len(heap), pending, -1))
        for at, (wait_list, capacity) in enumerate(open_lists):
            if (found := wait_list.index.first(capacity)) is not None:
                heap.append((found[0], len(heap), found[1].pending, at))
        heapify(heap)
        best: Nomination | None = None
        to_beat: Key | None = None
        while heap and (to_beat is None or heap[0][0] <= to_beat):
            bound, serial, pending, at = heap[0]
            if pending not in self._asked and (head := self._head(pending)) is not None:
                by_share = state.catalog.fair_sharing and not head.reserves
                key: Key = ordering.key_at(state, head, head.queue) if by_share else (head.height, *head.rank)
                if to_beat is None or key < to_beat:
                    best, to_beat = head, key
            following = None if at < 0 else open_lists[at][0].index.first(open_lists[at][1], bound)
            if following is None:
                heappop(heap)
            else:
                heapreplace(heap, (following[0], serial, following[1].pending, at))
        return best

    def _bound(self, pending: PendingQueue) -> Key:
        filing = self._filing
        bound = filing.requeued[pending]
        if bound is None:
            filing.classify_arrivals(pending)
            blocked_sets = [*pending.sets.values(), *pending.open]
            bound = min([filing.wait_lists.best_possible(each) for each in blocked_sets], default=_ANY_HEAD)
            filing.requeued[pending] = bound
        return bound

    def _by_tournament(self, passing: dict[BlockedSet, None]) -> Nomination | None:
        """Under fair sharing in a deep tree, a cohort is passed over if not even its least request could win."""
        for pending in list(self._filing.requeued):
            self._head(pending)
        final = _Bracket(None)
        for head in self._asked.values():
            if head is not None and not head.reserves:
                for bracket in final.path_to(head.queue):
                    bracket.heads.append(head)
        contenders: dict[PendingQueue, list[BlockedSet]] = {}
        for blocked_set in passing:
            if blocked_set.pending not in self._asked and blocked_set.reason != RESERVABLE_NODES:
                contenders.setdefault(blocked_set.pending, []).append(blocked_set)
        for pending, blocked_sets in contenders.items():
            ranks = _best_ranks(blocked_sets)
            has_holder = any(each.is_holder for each in blocked_sets)
            for bracket in final.path_to(pending.queue):
                bracket.add(pending.queue, ranks, has_holder)
        if (winner := self._winner(final)) is not None:
            return winner
        heads = [self._head(pending) for pending in [*self._asked, *[each.pending for each in passing]]]
        return ordering.best_of(self._state, [head for head in dict.fromkeys(heads) if head is not None])

    def _winner(self, bracket: _Bracket) -> Nomination | None:
        if bracket.queue is not None and not bracket.queue.is_cohort:
            head = self._head(self._filing.pending[bracket.queue])
            return None if head is None or head.reserves else head
        if len(bracket.children) == 1:
            return self._winner(next(iter(bracket.children.values())))
        best: Nomination | None = None
        to_beat: Key = (RESERVING_HEIGHT,)
        bounds = [(self._bracket_bound(child, level), level.id, level) for level, child in bracket.children.items()]
        for bound, _, level in sorted(bounds):
            if bound > to_beat:
                break
            winner = self._winner(bracket.children[level])
            if winner is not None and (key := ordering.key_at(self._state, winner, level)) < to_beat:
                best, to_beat = winner, key
        return best

    def _bracket_bound(self, bracket: _Bracket, level: Queue) -> Key:
        bounds = [ordering.key_at(self._state, head, level) for head in bracket.heads]
        reserved = [claim for each in bracket.holders if (claim := self._state.claims[each].reservation) is not None]
        for wait_list, rank in bracket.ranks.items():
            overlay, charges = Overlay(self._state, planned_only=True).without(reserved), _least_charges(wait_list)
            overlay.add_charges(level, charges, 1)
            bounds.append((admission_key(overlay, level, charges), *rank))
        return min(bounds)


class _Bracket:
    """The contenders below one queue: the heads that are known, and for each wait list the best rank of the others."""

    def __init__(self, queue: Queue | None) -> None:
        self.queue = queue
        self.children: dict[Queue, _Bracket] = {}
        self.heads: list[Nomination] = []
        self.holders: dict[Queue, None] = {}  # whose reservations would not count against them
        self.ranks: dict[WaitList | None, Key] = {}

    def path_to(self, leaf: Queue) -> list[_Bracket]:
        brackets, above = [], self
        for at in range(max(0, len(leaf.path) - 2), -1, -1):
            level = leaf.path[at]
            bracket = above.children.get(level)
            if bracket is None:
                bracket = above.children[level] = _Bracket(level)
            brackets.append(bracket)
            above = bracket
        return brackets

    def add(self, queue: Queue, ranks: dict[WaitList | None, Key], has_holder: bool) -> None:
        if has_holder:
            self.holders[queue] = None
        for wait_list, rank in ranks.items():
            if wait_list not in self.ranks or rank < self.ranks[wait_list]:
                self.ranks[wait_list] = rank


def _best_ranks(blocked_sets: list[BlockedSet]) -> dict[WaitList | None, Key]:
    # Quota that a queue keeps to itself may absorb a request, so that nothing of it is sure to reach a cohort.
    is_absorbed = blocked_sets[0].pending.queue.has_quota_limits
    ranks: dict[WaitList | None, Key] = {}
    for blocked_set in blocked_sets:
        wait_list, rank = None if is_absorbed else blocked_set.wait_list, blocked_set.best_rank()
        if wait_list not in ranks or rank < ranks[wait_list]:
            ranks[wait_list] = rank
    return ranks


def _least_charges(wait_list: WaitList | None) -> Charges:
    if wait_list is None or not wait_list.index.size:
        return {}
    least = unpack(wait_list.index.least, len(wait_list.resources) + 2)
    return {key: least[at] for at, key in wait_list.charged}
