"""The most that can get past an obstacle now. A room may be too generous, but never too small."""

from __future__ import annotations

from fairlog.engine.accounts import UNLIMITED, Account
from fairlog.engine.nodes import Node
from fairlog.engine.shapes import WORKLOADS, Amounts, Cell, add_amounts
from fairlog.engine.state import State
from fairlog.engine.tallies import Tally
from fairlog.engine.tree import Queue
from fairlog.engine.trial import Trial
from fairlog.engine.vectors import all_most
from fairlog.engine.waiting import obstacles as kinds
from fairlog.engine.waiting.obstacles import (
    OWN_QUEUE,
    Obstacle,
    evictable,
    must_fit_now,
    plain_room,
    room_vector,
    shortage_room,
    victims_within,
)
from fairlog.engine.waiting.wakeups import Gate
from fairlog.engine.workloads import RUNNING


def rooms_at(state: State, queue: Queue, obstacle: Obstacle) -> list[int]:
    """For nodes, these cover only what has changed during this pass: twins are shelved when no other node will do."""
    kind, resources = obstacle.kind, obstacle.resources
    if kind == kinds.NODES:
        return _freed_rooms(state, resources, queue, obstacle) if state.wakeups.freed else []
    if kind == kinds.VACANCY:
        return _vacated_rooms(state, resources, obstacle) if state.wakeups.vacated else []
    if kind in (kinds.QUOTA, kinds.ENTITLEMENT):
        return _quota_rooms(state, queue, obstacle)
    if kind == kinds.PLENTY:
        return [shortage_room(Trial(state, planned_only=True).free(queue.account((obstacle.flavor, resources[0]))))]
    if obstacle.level is not None:
        return _ceiling_rooms(state, queue, obstacle, obstacle.level)
    if kind in (kinds.NEVER, kinds.TOO_LARGE):
        return []
    return [all_most(len(resources) + 2)]


def gate_rooms(state: State, gate: Gate) -> list[int]:
    level, resources = gate.queue, gate.resources
    if level is None:
        if gate.kind == kinds.NODES:
            return _freed_rooms(state, resources, None, None)
        return _vacated_rooms(state, resources, None)
    if gate.kind == kinds.SHARE:
        return [0]  # it is in order of standing, and that is what the contest tests
    if gate.kind == kinds.PLENTY:
        account = level.account((gate.flavor, resources[0]))
        return [shortage_room(account.total - account.planned)]
    reserved = level.root.reservations
    if gate.kind == kinds.CAP:
        keys = (*resources, WORKLOADS)
        *amounts, count = (_left(level.cap, level.planned, key) + reserved.total_below(UNLIMITED, key) for key in keys)
        return [room_vector(amounts, count)]
    amounts = []
    for resource in resources:
        cell: Cell = (gate.flavor, resource)
        account = level.account(cell)
        used = max(account.planned, account.present) if gate.kind == kinds.FREE_QUOTA else account.planned
        amounts.append(account.total - used + reserved.total_below(UNLIMITED, cell))
    return [plain_room(amounts)]


def evictable_room(queue: Queue, reach: int, priority: int, node: Node) -> Amounts:
    """A node's room if all that the queue might evict were gone."""
    victims = victims_within(queue, reach, priority)
    if victims is None:
        return node.free if reach else node.room()
    room = dict(node.free)
    for claim in node.claims:
        near = claim.queue is queue if reach == OWN_QUEUE else claim.queue.root is queue.root
        if near and claim.kind == RUNNING and claim.priority < victims[1]:
            add_amounts(room, claim.on_nodes[node.name], 1)
    return room


def _quota_rooms(state: State, queue: Queue, obstacle: Obstacle) -> list[int]:
    amounts = []
    trial = Trial(state, planned_only=not must_fit_now(queue, obstacle))
    for resource in obstacle.resources:
        cell: Cell = (obstacle.flavor, resource)
        account = queue.account(cell)
        room = trial.free(account) if obstacle.kind == kinds.QUOTA else _without_borrowing(account)
        amounts.append(room + evictable(queue, obstacle.reach, obstacle.priority, cell))
    if not queue.root.reservations.rungs:
        return [plain_room(amounts)]
    cells = [(obstacle.flavor, resource) for resource in obstacle.resources]
    return _with_reservations_displaced(queue, [*cells, WORKLOADS], [*amounts, UNLIMITED])


def _without_borrowing(account: Account) -> int:
    """The most that can be added while some queue on the path, below the root, does not borrow."""
    most = -UNLIMITED
    kept_below = 0
    while account.parent is not None:
        most = max(most, kept_below + account.total - account.planned)
        kept_below += max(0, account.kept - account.planned)
        account = account.parent
    return most


def _ceiling_rooms(state: State, queue: Queue, obstacle: Obstacle, level: Queue) -> list[int]:
    keys = [*obstacle.resources, WORKLOADS]
    if obstacle.owner is not None:
        allowed = (level.allowances.of(obstacle.owner) if level.allowances else None) or {}
        tally = state.owners.tally(obstacle.owner, level)
        *amounts, count = (_left(allowed, tally, key) for key in keys)
        return [room_vector(amounts, count)]
    if obstacle.reach:
        reach, priority = obstacle.reach, obstacle.priority
        amounts = [_left(level.cap, level.planned, key) + evictable(queue, reach, priority, key) for key in keys]
    else:
        amounts = [min(_left(level.cap, level.planned, key), _left(level.cap, level.present, key)) for key in keys]
    return _with_reservations_displaced(queue, list(keys), amounts)


def _left(ceiling: Amounts, tally: Tally, key: str) -> int:
    return ceiling.get(key, UNLIMITED) - tally.amounts.get(key, 0)


def _with_reservations_displaced(queue: Queue, keys: list[Cell | str], amounts: list[int]) -> list[int]:
    rooms = [room_vector(amounts[:-1], amounts[-1])]
    reserved = queue.root.reservations
    if reserved.rungs:
        *more, count = (left + reserved.total_below(UNLIMITED, key) for key, left in zip(keys, amounts, strict=True))
        rooms.append(room_vector(more, count, above_priority=min(reserved.rungs)))
    return rooms


def _freed_rooms(state: State, resources: tuple[str, ...], queue: Queue | None, obstacle: Obstacle | None) -> list[int]:
    rooms: dict[int, None] = {}
    for node in state.wakeups.freed:
        if not _is_wanted(node, obstacle):
            continue
        room = evictable_room(queue, obstacle.reach, obstacle.priority, node) if queue and obstacle else node.free
        amounts = [room.get(resource, 0) for resource in resources]
        reservation = node.reservation
        if reservation is None:
            rooms[plain_room(amounts)] = None
            continue
        rooms[room_vector(amounts, above_priority=reservation.priority)] = None
        if reservation.expected_start_ms is not None:
            rooms[room_vector(amounts, (reservation.expected_start_ms - state.time_ms) // 1000)] = None
    return list(rooms)


def _vacated_rooms(state: State, resources: tuple[str, ...], obstacle: Obstacle | None) -> list[int]:
    rooms = {
        room_vector(
            [node.allocatable.get(resource, 0) for resource in resources],
            above_priority=None if node.reservation is None else node.reservation.priority - 1,
        ): None
        for node in state.wakeups.vacated
        if _is_wanted(node, obstacle)
    }
    return list(rooms)


def _is_wanted(node: Node, obstacle: Obstacle | None) -> bool:
    return node.passes(obstacle.wanted) if obstacle and obstacle.wanted else node.schedulable
