"""Weighted dominant shares: how much of what there is to borrow a queue has borrowed."""

from fractions import Fraction

from fairlog.engine.state import State
from fairlog.engine.tree import Queue
from fairlog.engine.trial import Trial

Share = tuple[bool, Fraction]  # at weight 0, any borrowing is above every weighted share
NO_SHARE: Share = (False, Fraction(0))


def share(trial: Trial, queue: Queue) -> Share:
    if queue.parent is None:
        return NO_SHARE
    borrowed: dict[tuple[bool, str], int] = {}
    for (_, resource), account in queue.accounts.items():
        if (over := trial.used(account) - account.total) > 0:
            borrowed[account.is_guarantee, resource] = borrowed.get((account.is_guarantee, resource), 0) + over
    most, of = 0, 1
    for key, amount in borrowed.items():
        lendable = _lendable(trial.state, queue.parent).get(key, 0)
        if lendable > 0 and amount * of > most * lendable:
            most, of = amount, lendable
    if not most:
        return NO_SHARE
    weight_milli = 1000 if queue.spec is None else queue.spec.weight.milli
    return (False, Fraction(most * 1000, of * weight_milli)) if weight_milli else (True, Fraction(most, of))


def _lendable(state: State, cohort: Queue) -> dict[tuple[bool, str], int]:
    """Per resource, what the cohort could give with nothing running. Without quotas, that is the nodes' capacity."""
    if cohort.lendable is None or cohort.lendable[0] != state.config_version:
        capacity = state.cluster.capacity if state.catalog.settings.nodes else {}
        amounts = {(True, resource): amount for resource, amount in capacity.items()}
        empty = Trial(state, empty=True)
        for cell, account in list(cohort.root.accounts.items()):
            if not account.is_guarantee:
                amounts[False, cell[1]] = amounts.get((False, cell[1]), 0) + empty.free(cohort.account(cell))
        cohort.lendable = (state.config_version, amounts)
    return cohort.lendable[1]
