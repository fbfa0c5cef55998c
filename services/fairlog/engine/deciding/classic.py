"""Kueue's classic preemption: quota that was lent is taken back, and lower priority makes way."""

from collections.abc import Callable, Iterable, Iterator
from heapq import merge
from itertools import chain, repeat, takewhile

from fairlog.engine.accounts import UNLIMITED
from fairlog.engine.deciding.search import Search, candidate_order
from fairlog.engine.tree import Queue
from fairlog.engine.workloads import Attempt

Branch = tuple[Queue, ...]  # from just below the cohort that it shares with the preemptor, down to a ClusterQueue


def reclaim_classically(search: Search) -> bool:
    owed, others = _borrowing_branches(search)
    policy, priority = search.policy, search.request.workload.priority
    any_owed = _has_candidate(search, owed)

    def borrowing_round() -> bool:
        below = min(priority, UNLIMITED if policy.borrow_max_priority is None else policy.borrow_max_priority + 1)
        outranked = _foreign(search, others, "borrow", below) if policy.borrow != "Never" else ()
        return _round(search, chain(_foreign(search, owed, "reclaim"), outranked), search.fits)

    def modest_round() -> bool:
        if not (policy.borrow != "Never" or search.below_nominal) or not (any_owed or _has_candidate(search, others)):
            return False
        foreign = chain(_foreign(search, owed, "reclaim"), _foreign(search, others, "reclaim"))
        return _round(search, foreign, search.fits_without_borrowing)

    if policy.borrow == "Never" and not any_owed:
        return modest_round() or borrowing_round()
    return borrowing_round() or modest_round()


def _round(search: Search, foreign: Iterable[tuple[Attempt, str]], succeeds: Callable[[], bool]) -> bool:
    for attempt, rule in chain(foreign, zip(search.own_candidates(), repeat("within_queue"))):
        search.take(attempt, rule)
        if succeeds():
            search.spare(succeeds)
            return True
    for attempt in list(search.rules):
        search.give_back(attempt)
    return False


def _borrowing_branches(search: Search) -> tuple[list[Branch], list[Branch]]:
    """Those that owe the preemptor what they borrow, and the others."""
    owed: list[Branch] = []
    others: list[Branch] = []
    if search.policy.reclaim != "Never":
        path = search.queue.path
        for index, cohort in enumerate(path[1:]):
            found = owed if search.source in path[: index + 1] else others
            for child in cohort.children.values():
                if child is not path[index] and search.borrows_short(child):
                    found.extend(_borrowing_below(search, (child,)))
    return owed, others


def _borrowing_below(search: Search, branch: Branch) -> Iterator[Branch]:
    if branch[-1].active:
        yield branch
    for child in branch[-1].children.values():
        if search.borrows_short(child):
            yield from _borrowing_below(search, (*branch, child))


def _has_candidate(search: Search, branches: list[Branch]) -> bool:
    return any(next(search.foreign_candidates(branch[-1]), None) for branch in branches)


def _foreign(
    search: Search, branches: list[Branch], rule: str, below: int = UNLIMITED
) -> Iterator[tuple[Attempt, str]]:
    """In candidate order, each only if its whole branch still borrows when its turn comes."""
    by_queue = {branch[-1]: branch for branch in branches}
    repaid: set[Queue] = set()

    def still_owes(attempt: Attempt) -> bool:
        return attempt.queue not in repaid

    lines = (takewhile(still_owes, search.foreign_candidates(queue, below)) for queue in by_queue)
    for attempt in merge(*lines, key=candidate_order):
        if all(map(search.borrows_short, by_queue[attempt.queue])):
            yield attempt, rule
        else:
            repaid.add(attempt.queue)
