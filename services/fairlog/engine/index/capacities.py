"""The most that can get past a shortage now. A capacity may be too generous, but never too small."""

from typing import Final

from fairlog.engine.index.needs import VICTIMS, capacity_vector
from fairlog.engine.index.pending import BlockedSet, WaitList
from fairlog.engine.model.accounts import UNLIMITED, Account
from fairlog.engine.model.claims import PriorityIndex
from fairlog.engine.model.nodes import Node
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.shapes import WORKLOADS, Amounts, FlavorResource
from fairlog.engine.model.state import State
from fairlog.engine.model.tallies import Tally
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.vectors import all_most
from fairlog.engine.rules import blocked as why
from fairlog.engine.rules.backfill import Backfill
from fairlog_schemas.decisions import NO_FLAVOR

_MOST_PRIORITIES: Final = 4  # get a capacity each; those above them count as the last


def of_set(state: State, blocked_set: BlockedSet, nodes: list[Node], backfill: Backfill | None) -> list[int]:
    """`nodes` are those signalled in this pass: a class is filed only when no other node will do."""
    like, reason, resources = blocked_set.like, blocked_set.reason, blocked_set.resources
    queue = blocked_set.pending.queue
    if reason == why.QUOTA:
        overlay, keys = Overlay(state), blocked_set.keys
        free = [overlay.free(queue.account(key)) for key in keys]
        if not state.reservations:
            return [capacity_vector(free)]
        return _beside_reservations(state, queue, [*keys], _plus_own(state, blocked_set, [*keys], free))
    if reason in (why.NODES, why.RESERVABLE_NODES):
        return _on_nodes(state, reason, resources, [node for node in nodes if like.wanted and node.passes(like.wanted)])
    if reason == why.CAP and like.level is not None:
        return _under_cap(state, like.level, resources, blocked_set)
    if reason == why.LIMIT and like.level is not None and like.owner is not None:
        allowed = (like.level.allowances.of(like.owner) if like.level.allowances else None) or {}
        tally = state.owners.tally(like.owner, like.level)
        return [capacity_vector([_left(allowed, tally, name) for name in resources], _left(allowed, tally, WORKLOADS))]
    if reason == why.BACKFILL and backfill is not None:
        return _for_passing(state, blocked_set, backfill)
    return _with_victims(state, blocked_set) if reason == VICTIMS else everything(blocked_set)


def of_wait_list(state: State, wait_list: WaitList, nodes: list[Node]) -> list[int]:
    like, resources = wait_list.like, wait_list.resources
    if like.reason in (why.NODES, why.RESERVABLE_NODES):
        return _on_nodes(state, like.reason, resources, [node for node in nodes if node.schedulable])
    if like.level is not None:
        return _under_cap(state, like.level, resources, None)
    keys = wait_list.keys
    accounts = [wait_list.root.account(key) for key in keys]
    free = [account.total - max(account.planned, account.present) for account in accounts]
    return _beside_reservations(state, wait_list.root, [*keys], free)


def within_nominal(state: State, blocked_set: BlockedSet) -> list[int]:
    """What the queue has of its own and does not use."""
    queue, like = blocked_set.pending.queue, blocked_set.like
    if blocked_set.is_holder:
        return everything(blocked_set)
    if blocked_set.reason in (why.NO_SUCH_NODE, why.RESERVABLE_NODES, why.RESERVATION_TAKEN):
        return []  # a class that may reserve is in a set for nodes as well
    unused = []
    for name in blocked_set.resources:
        flavors = (like.flavor,) if like.flavor is not None and name in like.resources else flavors_for(queue, name)
        accounts = [queue.account((flavor, name)) for flavor in flavors]
        most = sum([max(0, each.total - each.planned) if each.total else UNLIMITED for each in accounts])
        unused.append(UNLIMITED if state.metering.may_need_no_quota(name) else most)
    return [capacity_vector(unused)]


def everything(blocked_set: BlockedSet) -> list[int]:
    return [all_most(len(blocked_set.resources) + 2)]


def flavors_for(queue: Queue, resource: str) -> tuple[str, ...]:
    return (NO_FLAVOR,) if queue.flavors_of is None else queue.flavors_of.get(resource, ())


def _left(ceiling: Amounts, tally: Tally, resource: str) -> int:
    return ceiling.get(resource, UNLIMITED) - tally.amounts.get(resource, 0)


def _under_cap(state: State, level: Queue, resources: tuple[str, ...], asking: BlockedSet | None) -> list[int]:
    names = [*resources, WORKLOADS]
    free = [min(_left(level.cap, level.planned, name), _left(level.cap, level.present, name)) for name in names]
    return _beside_reservations(
        state, level, [*names], free if asking is None else _plus_own(state, asking, [*names], free)
    )


def _plus_own(state: State, blocked_set: BlockedSet, keys: list[FlavorResource | str], free: list[int]) -> list[int]:
    """What is reserved is free to its holder."""
    own = state.claims[blocked_set.pending.queue].reservation if blocked_set.is_holder else None
    if own is None:
        return free
    held = [own.shape.total.get(key, 1) if isinstance(key, str) else own.charges.get(key, 0) for key in keys]
    return [free[at] + amount for at, amount in enumerate(held)]


def _beside_reservations(state: State, queue: Queue, keys: list[FlavorResource | str], free: list[int]) -> list[int]:
    """What is reserved is free to work of higher priority."""
    reservations = state.claims[queue.root].reservations
    capacities = [_vector(keys, free, None)]
    return capacities + _by_priority(reservations, keys, free, 0) if reservations.buckets else capacities


def _by_priority(claims: PriorityIndex, keys: list[FlavorResource | str], free: list[int], leeway: int) -> list[int]:
    """For work above each priority, less the leeway, with the claims up to that priority counted as free."""
    capacities, priorities, amounts = [], sorted(claims.buckets), free
    for priority in priorities[: _MOST_PRIORITIES - 1]:
        totals = claims.buckets[priority].totals
        amounts = [amounts[at] + totals.get(key, 0) for at, key in enumerate(keys)]
        capacities.append(_vector(keys, amounts, priority - leeway))
    if len(priorities) >= _MOST_PRIORITIES:
        capacities.append(_vector(keys, _plus_all(claims, keys, free), priorities[_MOST_PRIORITIES - 1] - leeway))
    return capacities


def _plus_all(claims: PriorityIndex, keys: list[FlavorResource | str], free: list[int]) -> list[int]:
    for bucket in claims.buckets.values():
        free = [free[at] + bucket.totals.get(key, 0) for at, key in enumerate(keys)]
    return free


def _vector(keys: list[FlavorResource | str], amounts: list[int], above_priority: int | None) -> int:
    if keys and keys[-1] == WORKLOADS:
        return capacity_vector(amounts[:-1], amounts[-1], above_priority)
    return capacity_vector(amounts, None, above_priority)


def _on_nodes(state: State, reason: str, resources: tuple[str, ...], nodes: list[Node]) -> list[int]:
    capacities: dict[int, None] = {}
    for node in nodes:
        free = node.free_capacity() if reason == why.NODES else node.allocatable
        amounts, reservation = [free.get(name, 0) for name in resources], node.reservation
        if amounts and min(amounts) <= 0:
            continue
        if reservation is None:
            capacities[capacity_vector(amounts)] = None
        elif reason == why.RESERVABLE_NODES:
            capacities[capacity_vector(amounts, None, reservation.priority - 1)] = None
        else:
            capacities[capacity_vector(amounts, None, reservation.priority)] = None
            if reservation.expected_start_ms is not None:
                capacities[capacity_vector(amounts, (reservation.expected_start_ms - state.time_ms) // 1000)] = None
    return list(capacities)


def _for_passing(state: State, blocked_set: BlockedSet, backfill: Backfill) -> list[int]:
    like, resources, now = blocked_set.like, blocked_set.resources, _most(Overlay(state), blocked_set)
    if state.reservations:
        keys: list[FlavorResource | str] = [*(resources if like.flavor is None else blocked_set.keys)]
        now = _plus_all(state.claims[blocked_set.pending.queue.root].reservations, keys, now)
    for_any_time = capacity_vector(now)
    if blocked_set.index.first(for_any_time) is None or (promise := backfill.promise()).is_closed:
        return []
    if promise.leftover is None:
        return [for_any_time]
    then = [min(now[at], amount) for at, amount in enumerate(_most(promise.leftover, blocked_set))]
    return [capacity_vector(now, promise.window_s(state)), capacity_vector(then)]


def _most(overlay: Overlay, blocked_set: BlockedSet) -> list[int]:
    """Of each resource, what the queue's caps and its quota allow: in the set's flavor, or in all of them together."""
    queue, flavor, amounts = blocked_set.pending.queue, blocked_set.like.flavor, []
    for name in blocked_set.resources:
        if flavor is not None:
            most = max(0, overlay.free(queue.account((flavor, name))))
        elif overlay.state.metering.may_need_no_quota(name):
            most = UNLIMITED
        else:
            most = sum([max(0, overlay.free(queue.account((each, name)))) for each in flavors_for(queue, name)])
        for level in queue.capped_path:
            most = min(most, _left(level.cap, overlay.tally(level.planned), name))
        amounts.append(most)
    return amounts


def _with_victims(state: State, blocked_set: BlockedSet) -> list[int]:
    """Quota that a preemptor could have: what is free, what it might reclaim, and what its own queue's victims hold."""
    queue, overlay = blocked_set.pending.queue, Overlay(state, planned_only=True)
    keys: list[FlavorResource | str] = [*blocked_set.keys]
    accounts = [queue.account(key) for key in blocked_set.keys]
    amounts, capacities = [overlay.free(account) for account in accounts], []
    reclaims = queue.reclaims and queue.parent is not None
    if reclaims and (state.catalog.fair_sharing or queue.policy.preemption.borrow != "Never"):
        return everything(blocked_set)
    if reclaims:
        amounts = [max(amounts[at], _without_borrowing(account)) for at, account in enumerate(accounts)]
    amounts = _plus_all(state.claims[queue.root].reservations, keys, amounts)
    if reclaims:
        capacities.append(capacity_vector(amounts))
    if queue.evicts_own:
        capacities += _by_priority(state.claims[queue].running(), keys, amounts, queue.evicts_equals)
    return capacities


def _without_borrowing(account: Account) -> int:
    """The most that can be added while some queue on the path, below the root, does not borrow."""
    most, kept_below = -UNLIMITED, 0
    while account.parent is not None:
        most = max(most, kept_below + account.total - account.planned)
        kept_below += max(0, account.kept - account.planned)
        account = account.parent
    return most
