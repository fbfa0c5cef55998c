"""Weighted dominant shares: how much of what there is to borrow a queue has borrowed."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Final

from sortedcontainers import SortedList

from fairlog.engine.shapes import Cell
from fairlog.engine.state import State
from fairlog.engine.tree import Queue
from fairlog.engine.trial import Trial
from fairlog.engine.workloads import Claim

Share = tuple[bool, Fraction]  # at weight 0, any borrowing is above every weighted share

# Denominators stay below 2^200, so at this scale different shares round down to different ints.
_SCALE_BITS: Final = 400
_UNWEIGHTED: Final = 1 << 700
_BORROWING: Final = 1 << 701


def share(trial: Trial, queue: Queue) -> Share:
    unweighted, numerator, denominator = _ratio(trial, queue)
    return unweighted, Fraction(numerator, denominator)


def share_key(trial: Trial, queue: Queue) -> int:
    """Compares exactly as the share does, and far more quickly."""
    unweighted, numerator, denominator = _ratio(trial, queue)
    return (numerator << _SCALE_BITS) // denominator + (_UNWEIGHTED if unweighted else 0)


def standing(state: State, level: Queue, queue: Queue, cells: Mapping[Cell, int], without: Iterable[Claim]) -> int:
    """Of a queue's request, judged at a level above it: not borrowing in those cells goes first, then low share."""
    if level.parent is None:
        return 0
    trial = Trial(state, planned_only=True).without(without)
    trial.add_cells(queue, cells, 1)
    return share_key(trial, level) + (_BORROWING if any(trial.borrows(level.account(cell)) for cell in cells) else 0)


def may_outshare(state: State, root: Queue, least_standing: int) -> bool:
    """Whether a child of the root with that standing could be low enough to preempt another."""
    if root.shares is None or root.shares_version != state.config_version:
        root.shares, root.share_of, root.shares_version = SortedList(), {}, state.config_version
        root.reshared = dict.fromkeys(root.children.values())
    trial = Trial(state, planned_only=True)
    for child in root.reshared:
        if child in root.share_of:
            root.shares.remove(root.share_of.pop(child))
        # An equal share is enough only against a victim whose eviction would leave its queue's share as it is.
        borrowed = [account for account in child.accounts.values() if trial.borrows(account)]
        always_falls = not child.is_cohort and all(account.attempts == child.admitted for account in borrowed)
        key = share_key(trial, child)
        if borrowed:
            root.share_of[child] = key - (always_falls and key > 0)
            root.shares.add(root.share_of[child])
    root.reshared = {}
    return least_standing <= _BORROWING + (root.shares[-1] if root.shares else -1)


def _ratio(trial: Trial, queue: Queue) -> tuple[bool, int, int]:
    if queue.parent is None:
        return False, 0, 1
    borrowed: dict[tuple[bool, str], int] = {}
    for cell, account in queue.accounts.items():
        if (over := trial.used(account) - account.total) > 0:
            key = (account.is_guarantee, cell[1])
            borrowed[key] = borrowed.get(key, 0) + over
    most, of = 0, 1
    for key, amount in borrowed.items():
        lendable = _lendable(trial.state, queue.parent).get(key, 0)
        if lendable > 0 and amount * of > most * lendable:
            most, of = amount, lendable
    weight_milli = 1000 if queue.spec is None else queue.spec.weight.milli
    return (False, most * 1000, of * weight_milli) if weight_milli else (most > 0, most, of)


def _lendable(state: State, cohort: Queue) -> dict[tuple[bool, str], int]:
    """Per resource, what the cohort could give with nothing running. Without quotas, that is the nodes' capacity."""
    if cohort.lendable is None or cohort.lendable[0] != state.config_version:
        capacity = state.cluster.capacity if state.catalog.has_nodes else {}
        amounts = {(True, resource): amount for resource, amount in capacity.items()}
        empty = Trial(state, empty=True)
        for cell, account in list(cohort.root.accounts.items()):
            if not account.is_guarantee:
                amounts[False, cell[1]] = amounts.get((False, cell[1]), 0) + empty.free(cohort.account(cell))
        cohort.lendable = (state.config_version, amounts)
    return cohort.lendable[1]
