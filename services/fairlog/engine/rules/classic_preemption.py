"""Kueue's classic preemption: quota that was lent is taken back, and lower priority makes way."""

from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import chain, repeat, takewhile

from fairlog.engine.model.accounts import UNLIMITED
from fairlog.engine.model.shapes import FlavorResource
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Claim
from fairlog.engine.rules.victims import VictimSearch, candidate_order

Branch = list[Queue]  # from a ClusterQueue up to just below the cohort that it shares with the preemptor


def take_victims(search: VictimSearch) -> bool:
    owed, others = _borrowing_branches(search)
    policy, priority = search.queue.policy.preemption, search.request.workload.priority
    may_borrow, any_owed = policy.borrow != "Never", _has_candidate(search, owed)

    def with_borrowing() -> bool:
        below = min(priority, UNLIMITED if policy.borrow_max_priority is None else policy.borrow_max_priority + 1)
        outranked = _foreign(search, others, "borrow", below) if may_borrow else ()
        return _round(search, chain(_foreign(search, owed, "reclaim"), outranked))

    def without_borrowing() -> bool:
        if not (may_borrow or _is_below_nominal(search, search.short)):
            return False
        if not (any_owed or _has_candidate(search, others)):
            return False
        before = search.unborrowed
        keys = search.short if search.overlay.state.rules.reclaims_while_borrowing else list(search.request.charges)
        search.unborrowed = [*dict.fromkeys([*before, *[search.queue.account(key) for key in keys]])]
        if _round(search, chain(_foreign(search, owed, "reclaim"), _foreign(search, others, "reclaim"))):
            return True
        search.unborrowed = before
        return False

    if not may_borrow and not any_owed:
        return without_borrowing() or with_borrowing()
    return with_borrowing() or without_borrowing()


def likely_victims(search: VictimSearch) -> Iterator[Claim]:
    """Those using what is `wanted` whom `take_victims` might take on some node, in its order."""
    queue, short = search.queue, search.short
    search.wanted, search.short = short, search.wanted
    is_entitled = _is_below_nominal(search, short) or _source(search) is not queue.root
    borrowers = search.borrowers() if is_entitled or queue.policy.preemption.borrow != "Never" else []
    foreign = merge(*[search.candidates(each) for each in borrowers], key=candidate_order)
    return chain(foreign, search.candidates(queue))


def _round(search: VictimSearch, foreign: Iterable[tuple[Claim, str]]) -> bool:
    for claim, rule in chain(foreign, zip(search.candidates(search.queue), repeat("within_queue"))):
        search.take(claim, rule)
        if search.is_enough():
            search.spare()
            return True
    search.give_all_back()
    return False


def _is_below_nominal(search: VictimSearch, keys: list[FlavorResource]) -> bool:
    accounts = {key: search.queue.account(key) for key in keys}
    charges = search.request.charges
    return all(search.overlay.used(account) - charges[key] < account.nominal for key, account in accounts.items())


def _source(search: VictimSearch) -> Queue:
    """The lowest queue on the path that borrows nothing of what is wanted, or the root."""
    return next((level for level in search.queue.path if not search.borrows(level, search.wanted)), search.queue.root)


def _borrowing_branches(search: VictimSearch) -> tuple[list[Branch], list[Branch]]:
    """Those that owe the preemptor what they borrow, as its source lies below the shared cohort, and the others."""
    owed: list[Branch] = []
    others: list[Branch] = []
    path, source = search.queue.path, _source(search)
    for borrower in search.borrowers():
        branch = [level for level in borrower.path if level not in path]
        if all(search.borrows(level, search.short) for level in branch):
            shared_cohort = borrower.path[len(branch)]
            (owed if path.index(source) < path.index(shared_cohort) else others).append(branch)
    return owed, others


def _has_candidate(search: VictimSearch, branches: list[Branch]) -> bool:
    return any(next(search.candidates(branch[0]), None) for branch in branches)


def _foreign(
    search: VictimSearch, branches: list[Branch], rule: str, below: int = UNLIMITED
) -> Iterator[tuple[Claim, str]]:
    """In candidate order, each only if its whole branch still borrows when its turn comes."""
    by_queue = {branch[0]: branch for branch in branches}
    repaid: set[Queue] = set()

    def still_owes(claim: Claim) -> bool:
        return claim.queue not in repaid

    for claim in merge(
        *[takewhile(still_owes, search.candidates(each, below)) for each in by_queue], key=candidate_order
    ):
        if all(search.borrows(level, search.short) for level in by_queue[claim.queue]):
            yield claim, rule
        else:
            repaid.add(claim.queue)
