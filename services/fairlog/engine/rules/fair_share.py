"""Weighted dominant shares: how much a queue has borrowed of what its parent could lend."""

from fractions import Fraction
from typing import Final

from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import Charges
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.rules import usage_order
from fairlog_schemas.decisions import NO_FLAVOR

# Denominators stay below 2^200, so at this scale different shares round down to different ints.
_SCALE_BITS: Final = 400
_UNWEIGHTED: Final = 1 << 700  # at weight 0, any borrowing is above every weighted share
_BORROWING: Final = 1 << 701


def share(overlay: Overlay, queue: Queue) -> Fraction | None:
    """None for a queue that borrows at weight 0."""
    unweighted, numerator, denominator = _ratio(overlay, queue)
    return None if unweighted else Fraction(numerator, denominator)


def share_key(overlay: Overlay, queue: Queue) -> int:
    """An int that compares exactly as the share does."""
    if queue in overlay.changed_queues:
        return _key(overlay, queue)
    _bring_up_to_date(overlay.state, queue)
    return queue.share


def admission_key(overlay: Overlay, level: Queue, charges: Charges) -> int:
    """For a request that the overlay includes: not borrowing what it requests goes first, then a low share."""
    if level.parent is None:
        return 0
    standing = share_key(overlay, level) if overlay.state.recent_usage is None else _usage_key(overlay.state, level)
    for key in charges:
        if overlay.borrows(level.account(key)):
            return standing + _BORROWING
    return standing


def present_standing(state: State, level: Queue) -> int:
    """What `admission_key` compares, as it is before any request."""
    if state.recent_usage is not None and level.parent is not None:
        return _usage_key(state, level)
    _bring_up_to_date(state, level)
    return level.share


def _usage_key(state: State, level: Queue) -> int:
    """Where the pool has a half-life, recent usage over weight takes the place of the share."""
    score = usage_order.score(state, level.root, level.id)
    return score // level.weight_milli if level.weight_milli else score + _UNWEIGHTED


def highest_preemptible_share(state: State, queue: Queue) -> int:
    """The highest share key with which another queue could still take a victim from this one, or -1."""
    _bring_up_to_date(state, queue)
    return queue.preemptible_share


def _bring_up_to_date(state: State, queue: Queue) -> None:
    if queue.share_version == queue.version + state.quota_version:
        return
    key = queue.share = _key(Overlay(state, planned_only=True), queue)
    queue.share_version = queue.version + state.quota_version
    # An equal share is enough only against a victim whose eviction would leave its queue's share as it is.
    borrowed = [account for account in queue.accounts.values() if account.planned > account.total]
    victims = queue.admitted + queue.checking
    always_falls = key > 0 and not queue.is_cohort and all(account.attempts == victims for account in borrowed)
    queue.preemptible_share = -1 if not borrowed else key - 1 if always_falls else key


def _key(overlay: Overlay, queue: Queue) -> int:
    unweighted, numerator, denominator = _ratio(overlay, queue)
    key = (numerator << _SCALE_BITS) // denominator if numerator else 0
    return key + _UNWEIGHTED if unweighted else key


def _ratio(overlay: Overlay, queue: Queue) -> tuple[bool, int, int]:
    if queue.parent is None:
        return False, 0, 1
    borrowed: dict[object, int] = {}
    for key, over in overlay.borrowed(queue):
        kind: object = key if key[0] == NO_FLAVOR else key[1]
        borrowed[kind] = borrowed[kind] + over if kind in borrowed else over
    if not borrowed:
        return False, 0, 1
    amounts = _lendable(overlay.state, queue.parent)
    most, of = 0, 1
    for kind, amount in borrowed.items():
        lendable = amounts.get(kind, 0)
        if lendable > 0 and amount * of > most * lendable:
            most, of = amount, lendable
    return (False, most * 1000, of * queue.weight_milli) if queue.weight_milli else (most > 0, most, of)


def _lendable(state: State, cohort: Queue) -> dict[object, int]:
    """What the cohort could give with nothing running: quota by resource, and the nodes' capacity for guarantees."""
    if cohort.lendable_version != state.quota_version:
        capacity = state.cluster.capacity if state.catalog.has_nodes else {}
        amounts: dict[object, int] = {(NO_FLAVOR, resource): amount for resource, amount in capacity.items()}
        empty = Overlay(state, empty=True)
        for key, account in list(cohort.root.accounts.items()):
            if not account.is_guarantee:
                amounts[key[1]] = amounts.get(key[1], 0) + empty.free(cohort.account(key))
        cohort.lendable, cohort.lendable_version = amounts, state.quota_version
    return cohort.lendable
