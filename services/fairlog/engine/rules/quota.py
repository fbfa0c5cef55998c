"""Whether a request fits its queue's quota, and how far up the tree it borrows. `Overlay.free` has the algebra."""

from fairlog.engine.model.accounts import Account, overflow_change
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import Charges
from fairlog.engine.model.tree import Queue


def fits(overlay: Overlay, queue: Queue, charges: Charges) -> bool:
    for key, amount in charges.items():  # noqa: SIM110 - compiled, a generator would cost more than the loop
        if amount > overlay.free(queue.account(key)):
            return False
    return True


def source(overlay: Overlay, queue: Queue, account: Account, amount: int) -> Queue:
    """The lowest queue on the path that would not borrow the flavor resource with the amount added, or the root."""
    while queue.parent is not None and account.parent is not None:
        used = overlay.used(account) + amount
        if used <= account.total:
            break
        amount = overflow_change(used, amount, account.kept) if account.kept else amount
        queue, account = queue.parent, account.parent
    return queue


def borrowing_height(overlay: Overlay, queue: Queue, charges: Charges) -> int:
    """The height of the highest source of any of the charges."""
    heights = [source(overlay, queue, queue.account(key), amount).height for key, amount in charges.items()]
    return max(heights, default=0)


def may_preempt_for(overlay: Overlay, queue: Queue, account: Account, amount: int) -> bool:
    """Whether an amount that does not fit may be had by preemption at all."""
    if amount > Overlay(overlay.state, empty=True).free(account):
        return False
    if amount <= account.nominal or (queue.reclaims and overlay.state.catalog.fair_sharing):
        return True
    return queue.policy.preemption.borrow != "Never" or source(overlay, queue, account, amount) is not queue.root
