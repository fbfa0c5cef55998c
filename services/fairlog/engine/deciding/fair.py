"""Preemption under fair sharing: victims come from the queue with the highest share."""

from __future__ import annotations

from collections.abc import Iterator

from fairlog.engine.deciding.search import Search, candidate_order
from fairlog.engine.deciding.shares import Share, share
from fairlog.engine.tree import Queue
from fairlog.engine.workloads import Attempt

_Urgency = tuple[Share, bool, tuple[int, ...]]  # the greatest goes first


def reclaim_fairly(search: Search) -> bool:
    within_nominal = not search.borrows_short(search.queue)
    set_aside: dict[Queue, list[Attempt]] = {}

    picker = _Picker(search, _candidates(search))
    while attempt := picker.pick():
        search.take(attempt, "within_queue" if attempt.queue is search.queue else "fair_sharing")
        if attempt.queue is not search.queue and not within_nominal:
            ours, theirs = _shares(search, attempt)
            if ours > theirs:
                search.give_back(attempt)
                set_aside.setdefault(attempt.queue, []).append(attempt)
                continue
        if search.fits():
            search.spare(search.fits)
            return True

    picker = _Picker(search, {queue: iter(attempts[:1]) for queue, attempts in set_aside.items()})
    while attempt := picker.pick():
        ours, theirs = _shares(search, attempt)
        if ours < theirs:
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


def _shares(search: Search, attempt: Attempt) -> tuple[Share, Share]:
    """Those of the two queues' ancestors just below their lowest common cohort."""
    pairs = zip(reversed(search.queue.path), reversed(attempt.queue.path), strict=False)
    ours, theirs = next((our, their) for our, their in pairs if our is not their)
    return share(search.trial, ours), share(search.trial, theirs)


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
            self._file(leaf, next(self._candidates[leaf], None))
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
            siblings[queue] = (share(trial, queue), queue.is_cohort, tuple(-part for part in self._order(first)))
