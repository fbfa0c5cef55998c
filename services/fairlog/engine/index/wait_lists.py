"""Where a blocked set stands in its wait list: what it needs of the shared thing, and the best it could nominate."""

from fairlog.engine.index.capacities import flavors_for
from fairlog.engine.index.pending import BlockedSet, WaitList
from fairlog.engine.model.fit_index import Key
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import Charges
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.vectors import pack, unpack
from fairlog.engine.rules import blocked as why
from fairlog.engine.rules.blocked import Blocked, WakeKey
from fairlog.engine.rules.fair_share import admission_key
from fairlog.engine.rules.large_pools import is_large
from fairlog.engine.rules.nomination import RESERVING_HEIGHT


def is_shared(blocked: Blocked, queue: Queue) -> bool:
    """Whether other queues may wait for the same thing."""
    if blocked.reason == why.CAP:
        return blocked.level is not queue
    if blocked.reason in (why.QUOTA, why.BACKFILL):
        return queue.parent is not None and blocked.flavor is not None
    return blocked.reason in (why.NODES, why.RESERVABLE_NODES)


class WaitLists:
    def __init__(self, state: State) -> None:
        self._state = state
        self.by_wake_key: dict[WakeKey, dict[object, WaitList]] = {}
        self.has_bounds = True  # under fair sharing, a bound for one queue says nothing if cohorts lie between

    def enter(self, blocked_set: BlockedSet) -> None:
        need = _shared_need(self._state, blocked_set)
        key: Key = (*self.best_possible(blocked_set), blocked_set.serial)
        if blocked_set.wait_list is not None and need == blocked_set.wait_need and key == blocked_set.wait_key:
            return
        self.leave(blocked_set)
        if need is None:
            return
        like = blocked_set.like
        lists = self.by_wake_key.setdefault(like.wakes_on, {})
        list_key = (like.reason, like.flavor, like.resources, blocked_set.resources)
        wait_list = lists.get(list_key)
        if wait_list is None:
            wait_list = lists[list_key] = WaitList(list_key, blocked_set)
        blocked_set.wait_list, blocked_set.wait_key, blocked_set.wait_need = wait_list, key, need
        wait_list.index.add(key, need, blocked_set)

    def leave(self, blocked_set: BlockedSet) -> None:
        wait_list, blocked_set.wait_list = blocked_set.wait_list, None
        if wait_list is not None:
            wait_list.index.remove(blocked_set.wait_key)
            if not wait_list.index.size:
                lists = self.by_wake_key[blocked_set.like.wakes_on]
                del lists[wait_list.key]
                if not lists:
                    del self.by_wake_key[blocked_set.like.wakes_on]

    def best_possible(self, blocked_set: BlockedSet) -> Key:
        """No head from the set has a lower height or share key, and rank, until its queue's usage falls."""
        state, queue, rank = self._state, blocked_set.pending.queue, blocked_set.best_rank()
        if blocked_set.reason in (why.RESERVABLE_NODES, why.RESERVATION_TAKEN):
            return RESERVING_HEIGHT, *rank
        if queue.parent is None or not self.has_bounds:
            return 0, *rank
        reservation, charges = state.claims[queue].reservation, _least_charges(state, blocked_set)
        overlay = Overlay(state, planned_only=True).without([] if reservation is None else [reservation])
        if state.catalog.fair_sharing:
            overlay.add_charges(queue, charges, 1)
            return admission_key(overlay, queue, charges), *rank
        return 0 if queue.preempts and not is_large(state) else _least_height(overlay, queue, charges), *rank


def _least_charges(state: State, blocked_set: BlockedSet) -> Charges:
    queue, like = blocked_set.pending.queue, blocked_set.like
    least = unpack(blocked_set.index.least, len(blocked_set.resources) + 2)
    charges: Charges = {}
    for at, name in enumerate(blocked_set.resources):
        flavors = (like.flavor,) if like.flavor is not None and name in like.resources else flavors_for(queue, name)
        if len(flavors) == 1 and not state.metering.may_need_no_quota(name):
            charges[flavors[0], name] = least[at]
    return charges


def _least_height(overlay: Overlay, queue: Queue, charges: Charges) -> int:
    """What other queues use may fall at any time, so a cohort with any quota counts as a possible source."""
    height = 0
    for key, amount in charges.items():
        level, account = queue, queue.account(key)
        if overlay.used(account) + amount > account.total:
            while level.parent is not None and account.parent is not None and (level is queue or not account.total):
                level, account = level.parent, account.parent
        height = max(height, level.height)
    return height


def _shared_need(state: State, blocked_set: BlockedSet) -> int | None:
    """Of quota, what it needs from the root. None if its own borrowing limit is in the way, whatever the root has."""
    queue, like, least = blocked_set.pending.queue, blocked_set.like, blocked_set.index.least
    if like.reason not in (why.QUOTA, why.BACKFILL, why.CAP):
        return least
    if like.flavor is None:
        return 0 if blocked_set.is_holder else least
    if not (queue.has_quota_limits or blocked_set.is_holder):
        return least
    needs, reservation = unpack(least, len(blocked_set.resources) + 2), state.claims[queue].reservation
    for at, name in enumerate(blocked_set.resources):
        account = queue.account((like.flavor, name))
        reserved = 0 if reservation is None else reservation.charges.get((like.flavor, name), 0)
        limit = account.borrowing_limit
        if limit is not None and needs[at] > account.total + limit - account.planned + reserved:
            return None
        needs[at] -= max(0, account.kept - min(account.planned, account.present)) + reserved * blocked_set.is_holder
        needs[at] -= sum([level.account((like.flavor, name)).kept for level in queue.path[1:-1]])
    return pack(needs)
