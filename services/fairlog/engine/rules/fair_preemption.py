"""Preemption under fair sharing: victims come from the queue with the highest share."""

from __future__ import annotations

from collections.abc import Iterator

from fairlog.engine.model.shapes import FlavorResource
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Claim
from fairlog.engine.rules.fair_share import highest_preemptible_share, share_key
from fairlog.engine.rules.victims import VictimSearch, candidate_order

_Urgency = tuple[int, bool, tuple[int, ...]]  # the greatest goes first


def take_victims(search: VictimSearch) -> bool:
    within_nominal = not search.borrows(search.queue, search.short)
    if not within_nominal and _is_hopeless(search):
        return False
    set_aside: dict[Queue, Claim] = {}  # the first of each queue

    # Victims come from the highest share, so once that is below ours, so are all the others in that cohort.
    picker = _Picker(search, {queue: search.candidates(queue) for queue in [search.queue, *search.borrowers()]})
    while claim := picker.pick():
        is_own = claim.queue is search.queue
        if not (is_own or within_nominal):
            cohort, ours, theirs = _shares(search, claim)
            if ours > theirs:
                for first in picker.drop_all_below(cohort):
                    set_aside.setdefault(first.queue, first)
                continue
        search.take(claim, "within_queue" if is_own else "fair_sharing")
        if not (is_own or within_nominal) and ours > _shares(search, claim)[2]:
            search.give_back(claim)
            set_aside.setdefault(claim.queue, claim)
        elif search.is_enough():
            search.spare()
            return True
    return _take_last_resorts(search, set_aside)


def likely_victims(search: VictimSearch) -> Iterator[Claim]:
    """Those using what is `wanted` whom `take_victims` might take on some node, from the highest share down."""
    queue = search.queue
    is_entitled = not search.borrows(queue, search.short)
    owed = [key for key in [*search.short, *search.wanted] if is_entitled and not search.borrows(queue, [key])]
    search.short = search.wanted
    for each in _likely_queues(search, queue.root, owed) if queue.reclaims else [queue]:
        yield from search.candidates(each)


def _likely_queues(search: VictimSearch, top: Queue, keys: list[FlavorResource]) -> Iterator[Queue]:
    """Those that borrow one of the keys, or anything short where their side's share is no lower than ours."""
    if not top.is_cohort:
        if top is search.queue or (top.active and search.borrows(top, keys)):
            yield top
        return
    overlay, path = search.overlay, search.queue.path
    our_side = path[path.index(top) - 1] if top in path else None
    ours = None if our_side is None else share_key(overlay, our_side)
    sides = []
    for child in top.children.values():
        theirs = share_key(overlay, child)
        by_share = ours is not None and child is not our_side and theirs >= ours
        if child is our_side or ((keys or by_share) and highest_preemptible_share(overlay.state, child) >= 0):
            sides.append((-theirs, child.id, child, search.short if by_share else keys))
    for _, _, child, borrowed in sorted(sides):
        yield from _likely_queues(search, child, borrowed)


def _take_last_resorts(search: VictimSearch, set_aside: dict[Queue, Claim]) -> bool:
    """One more from each queue whose share, with that victim still running, is above ours."""
    picker = _Picker(search, {q: iter([claim]) for q, claim in set_aside.items() if q not in search.last_resorts})
    resorts = set()
    while claim := picker.pick():
        cohort, ours, theirs = _shares(search, claim)
        if ours > theirs:
            picker.drop_all_below(cohort)
        elif ours < theirs:
            search.take(claim, "fair_sharing")
            resorts.add(claim)
            if search.is_enough():
                search.spare()
                search.last_resorts.update([each.queue for each in search.taken if each in resorts])
                return True
    return False


def _is_hopeless(search: VictimSearch) -> bool:
    """Whether a queue that borrows has no candidate of its own, and no side of the tree a share as high as its."""
    state = search.overlay.state
    if search.request.contested is not None or next(search.candidates(search.queue), None) is not None:
        return False
    for our_side in search.queue.path[:-1] if search.queue.reclaims else ():
        ours = share_key(search.overlay, our_side)
        for other in our_side.path[1].children.values():
            if other is not our_side and highest_preemptible_share(state, other) >= ours:
                return False
    return True


def _shares(search: VictimSearch, claim: Claim) -> tuple[Queue, int, int]:
    """The lowest cohort that the two queues have in common, and the shares of their ancestors just below it."""
    ours, theirs, depth = search.queue.path, claim.queue.path, -1
    while ours[depth] is theirs[depth]:
        depth -= 1
    return ours[depth + 1], share_key(search.overlay, ours[depth]), share_key(search.overlay, theirs[depth])


class _Picker:
    """Descends from the root to the highest share. Only the path of the last pick is judged again."""

    def __init__(self, search: VictimSearch, candidates: dict[Queue, Iterator[Claim]]) -> None:
        self._search = search
        self._candidates = candidates
        self._first: dict[Queue, Claim] = {}  # the earliest remaining candidate in or below each queue
        self._children: dict[Queue, dict[Queue, _Urgency]] = {}
        self._stale = list(candidates)

    def pick(self) -> Claim | None:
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

    def drop_all_below(self, cohort: Queue) -> list[Claim]:
        """Return the first remaining candidate of each queue that is dropped."""
        self._stale = [queue for queue in self._candidates if cohort in queue.path]
        for queue in self._stale:
            del self._candidates[queue]
        return [self._first[queue] for queue in self._stale if queue in self._first]

    def _order(self, claim: Claim) -> tuple[int, ...]:
        return claim.queue is self._search.queue, *candidate_order(claim)

    def _file(self, queue: Queue, first: Claim | None) -> None:
        overlay = self._search.overlay
        siblings = {} if queue.parent is None else self._children.setdefault(queue.parent, {})
        if first is None or not (queue in self._search.queue.path or overlay.borrowed(queue)):
            self._first.pop(queue, None)
            siblings.pop(queue, None)
        else:
            self._first[queue] = first
            siblings[queue] = (
                share_key(overlay, queue),
                queue.is_cohort,
                tuple([-part for part in self._order(first)]),
            )
