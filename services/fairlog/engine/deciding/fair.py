"""Preemption under fair sharing: victims come from the queue with the highest share."""

from __future__ import annotations

from collections.abc import Iterator

from fairlog.engine.deciding.search import Search, candidate_order
from fairlog.engine.deciding.shares import share_key
from fairlog.engine.tree import Queue
from fairlog.engine.workloads import Attempt

_Urgency = tuple[int, bool, tuple[int, ...]]  # the greatest goes first


def reclaim_fairly(search: Search) -> bool:
    within_nominal = not search.borrows_short(search.queue)
    set_aside: dict[Queue, Attempt] = {}  # the first of each queue

    # Victims come from the highest share, so once that is below ours, so are all the others in that cohort.
    picker = _Picker(search, _candidates(search))
    while attempt := picker.pick():
        is_own = attempt.queue is search.queue
        if not (is_own or within_nominal):
            cohort, ours, theirs = _shares(search, attempt)
            if ours > theirs:
                for first in picker.drop_all_below(cohort):
                    set_aside.setdefault(first.queue, first)
                continue
        search.take(attempt, "within_queue" if is_own else "fair_sharing")
        if not (is_own or within_nominal) and ours > _shares(search, attempt)[2]:
            search.give_back(attempt)
            set_aside.setdefault(attempt.queue, attempt)
        elif search.fits():
            search.spare(search.fits)
            return True

    picker = _Picker(search, {queue: iter([attempt]) for queue, attempt in set_aside.items()})
    while attempt := picker.pick():
        cohort, ours, theirs = _shares(search, attempt)
        if ours > theirs:
            picker.drop_all_below(cohort)
        elif ours < theirs:
            search.take(attempt, "fair_sharing")
            if search.fits():
                search.spare(search.fits)
                return True
    return False


def _candidates(search: Search) -> dict[Queue, Iterator[Attempt]]:
    candidates = {search.queue: search.own_candidates()}
    if search.policy.reclaim != "Never":
        for queue in search.queue.root.subtree():
            if queue.admitted and queue.active and queue is not search.queue and search.borrows_short(queue):
                candidates[queue] = search.foreign_candidates(queue)
    return candidates


def _shares(search: Search, attempt: Attempt) -> tuple[Queue, int, int]:
    """The lowest cohort that the two queues have in common, and the shares of their ancestors just below it."""
    pairs = zip(reversed(search.queue.path), reversed(attempt.queue.path), strict=False)
    ours, theirs = next((our, their) for our, their in pairs if our is not their)
    return ours.path[1], share_key(search.trial, ours), share_key(search.trial, theirs)


class _Picker:
    """Descends from the root to the highest share. Only the path of the last pick is judged again."""

    def __init__(self, search: Search, candidates: dict[Queue, Iterator[Attempt]]) -> None:
        self._search = search
        self._candidates = candidates
        self._first: dict[Queue, Attempt] = {}  # the earliest remaining candidate in or below each queue
        self._children: dict[Queue, dict[Queue, _Urgency]] = {}
        self._stale = list(candidates)

    def pick(self) -> Attempt | None:
        for leaf in self._stale:
            self._file(leaf, next(self._candidates[leaf], None) if leaf in self._candidates else None)
        cohorts = {cohort: None for leaf in self._stale for cohort in leaf.path[1:]}
        for cohort in sorted(cohorts, key=lambda each: each.height):
            firsts = [self._first[child] for child in self._children.get(cohort, ())]
            self._file(cohort, min(firsts, key=self._order, default=None))
        queue = self._search.queue.root
        if queue not in self._first:
            return None
        while queue.is_cohort:
            children = self._children[queue]
            queue = max(children, key=children.__getitem__)
        self._stale = [queue]
        return self._first[queue]

    def drop_all_below(self, cohort: Queue) -> list[Attempt]:
        """Return the first remaining candidate of each queue that is dropped."""
        self._stale = [queue for queue in self._candidates if cohort in queue.path]
        for queue in self._stale:
            del self._candidates[queue]
        return [self._first[queue] for queue in self._stale if queue in self._first]

    def _order(self, attempt: Attempt) -> tuple[int, ...]:
        return attempt.queue is self._search.queue, *candidate_order(attempt)

    def _file(self, queue: Queue, first: Attempt | None) -> None:
        trial = self._search.trial
        siblings = {} if queue.parent is None else self._children.setdefault(queue.parent, {})
        if first is None or not (queue in self._search.queue.path or any(map(trial.borrows, queue.accounts.values()))):
            self._first.pop(queue, None)
            siblings.pop(queue, None)
        else:
            self._first[queue] = first
            siblings[queue] = (share_key(trial, queue), queue.is_cohort, tuple(-part for part in self._order(first)))
