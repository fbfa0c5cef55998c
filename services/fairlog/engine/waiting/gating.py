"""Puts a line that has nothing to offer to sleep, at the gates where help can come from."""

from __future__ import annotations

from fairlog.engine.deciding.shares import standing
from fairlog.engine.fit_index import Key
from fairlog.engine.limits import owners_of
from fairlog.engine.shapes import WORKLOADS, Amounts, Cell
from fairlog.engine.state import State
from fairlog.engine.tree import Queue
from fairlog.engine.vectors import amount_at, pack, unpack
from fairlog.engine.waiting import obstacles as kinds
from fairlog.engine.waiting.lines import Line, Shelf
from fairlog.engine.waiting.obstacles import OWN_QUEUE, WHOLE_TREE, evictable, must_fit_now
from fairlog.engine.waiting.rooms import rooms_at
from fairlog.engine.waiting.wakeups import Gate
from fairlog_schemas.decisions import NO_FLAVOR


def put_to_sleep(state: State, line: Line) -> None:
    queue, wakeups = line.queue, state.wakeups
    for shelf in line.shelves.values() if line.moved else line.ungated:
        if not _register(state, shelf):
            shelf.leave_gate()
    line.moved, line.ungated = False, {}
    if line.open_limit_shelves:  # an ordered line stops at its first, and has yet to reach those behind
        line.open_limit_shelves = {shelf: None for shelf in line.open_limit_shelves if _lets_some_pass(state, shelf)}
    backfills = queue.strategy == "Backfill"
    if backfills or line.polled_by_tree:
        queue.root.polled[line] = None
    if backfills or line.polled_by_nodes:
        wakeups.polled_by_nodes[line] = None
    if backfills:
        wakeups.polled_by_config[line] = None
    watch_owners(state, line)


def _lets_some_pass(state: State, shelf: Shelf) -> bool:
    return any(shelf.index.first(room) is not None for room in rooms_at(state, shelf.line.queue, shelf.obstacle))


def watch_owners(state: State, line: Line) -> None:
    """Have it stirred when the owner of its first, or of its reservation, may have reached a limit."""
    queue = line.queue
    if queue.limited_path or line.watched:
        firsts = [each for each in (line.blocker, line.reservation.workload if line.reservation else None) if each]
        owners = [owner for each in firsts for owner in owners_of(each.user, state.owners.group_for(each, queue))]
        state.wakeups.watch(line, owners)


def least_standing(state: State, shelf: Shelf) -> int:
    """No offer from this shelf has a lower height or, under fair sharing, standing, until its queue's usage falls."""
    queue, obstacle = shelf.line.queue, shelf.obstacle
    if obstacle.kind != kinds.SHARE and queue.strategy == "StrictFIFO":
        return 0
    if obstacle.kind in (kinds.TURN, kinds.VACANCY):
        return kinds.RESERVING_HEIGHT
    if queue.parent is None:
        return 0
    if state.catalog.fair_sharing:
        return 0 if queue.root.height > 1 else least_fair_standing(state, shelf.line, _least_needs(shelf))
    return _least_height(shelf)


def least_fair_standing(state: State, line: Line, needs: Amounts) -> int:
    queue = line.queue
    flavors = {name: (NO_FLAVOR,) if queue.flavors_of is None else queue.flavors_of.get(name, ()) for name in needs}
    certain: dict[Cell, int] = {(flavors[name][0], name): needs[name] for name in needs if len(flavors[name]) == 1}
    return standing(state, queue, queue, certain, [] if line.reservation is None else [line.reservation])


def _least_needs(shelf: Shelf) -> Amounts:
    resources, least = shelf.obstacle.resources, shelf.index.least
    return {name: amount_at(least, len(resources) + 2, index) for index, name in enumerate(resources)}


def _least_height(shelf: Shelf) -> int:
    queue, obstacle = shelf.line.queue, shelf.obstacle
    priority = obstacle.priority if obstacle.reach else -shelf.index.first_key()[0]
    reach = OWN_QUEUE if obstacle.reach or obstacle.kind in (kinds.UNTRIED, kinds.UNCLEAR) else kinds.NOBODY
    height = 0
    for resource, need in _least_needs(shelf).items():
        flavors = (NO_FLAVOR,) if queue.flavors_of is None else queue.flavors_of.get(resource, ())
        least = -1
        for flavor in flavors:
            here = _least_cell_height(shelf.line, (flavor, resource), need, reach, priority)
            least = here if least < 0 else min(least, here)
        height = max(height, least)
    return height


def _least_cell_height(line: Line, cell: Cell, need: int, reach: int, priority: int) -> int:
    queue = line.queue
    account = queue.account(cell)
    reserved = line.reservation.cells.get(cell, 0) if line.reservation else 0
    if need <= account.total - account.planned + reserved + evictable(queue, reach, priority, cell):
        return 0
    while queue.parent is not None and account.parent is not None:
        queue, account = queue.parent, account.parent
        if account.total:
            break
    return queue.height


def _register(state: State, shelf: Shelf) -> bool:
    """Whether it waits at a gate. A change in its own queue always stirs its line, so that needs none."""
    line, obstacle = shelf.line, shelf.obstacle
    queue, kind = line.queue, obstacle.kind
    if line.polled_by_tree or line.polled_by_nodes:
        line.polled_by_tree.pop(shelf, None)
        line.polled_by_nodes.pop(shelf, None)
    if kind == kinds.UNCLEAR:
        line.polled_by_tree[shelf] = line.polled_by_nodes[shelf] = None
    elif kind == kinds.SHARE:
        return _wait_at(state, shelf, kind, queue.root, 0)
    elif kind in (kinds.NODES, kinds.VACANCY):
        if obstacle.reach == WHOLE_TREE or evictable(queue, obstacle.reach, obstacle.priority, WORKLOADS):
            line.polled_by_nodes[shelf] = None
        else:
            return _wait_at(state, shelf, kind, None, shelf.index.least)
    elif kind == kinds.PLENTY and queue.parent is queue.root:
        return _wait_at(state, shelf, kind, queue.root, shelf.index.least)
    elif kind == kinds.PLENTY:
        line.polled_by_tree[shelf] = None
    elif queue.parent is None or kind not in (kinds.CAP, kinds.QUOTA, kinds.ENTITLEMENT):
        return False
    elif obstacle.reach == WHOLE_TREE or (kind != kinds.CAP and _depends_on_cohorts_between(shelf)):
        line.polled_by_tree[shelf] = None
    elif kind == kinds.CAP and obstacle.level is not queue:
        keys = (*obstacle.resources, WORKLOADS)
        needs = zip(keys, unpack(shelf.index.least, len(keys) + 1), strict=False)
        shared = [need - evictable(queue, obstacle.reach, obstacle.priority, key) for key, need in needs]
        return _wait_at(state, shelf, kind, obstacle.level, pack([*shared, 0]))
    elif kind == kinds.QUOTA and (need := _need_from_root(shelf)) is not None:
        return _wait_at(state, shelf, kinds.FREE_QUOTA if must_fit_now(queue, obstacle) else kind, queue.root, need)
    return False


def _depends_on_cohorts_between(shelf: Shelf) -> bool:
    obstacle = shelf.obstacle
    for level in shelf.line.queue.path[1:-1]:
        for resource in obstacle.resources:
            account = level.account((obstacle.flavor, resource))
            if account.kept or (obstacle.kind == kinds.ENTITLEMENT and account.total):
                return True
    return False


def _need_from_root(shelf: Shelf) -> int | None:
    """None if the queue's own borrowing limit is in the way, whatever the root has."""
    line, obstacle = shelf.line, shelf.obstacle
    shared = []
    for resource, need in _least_needs(shelf).items():
        cell: Cell = (obstacle.flavor, resource)
        account = line.queue.account(cell)
        own = evictable(line.queue, obstacle.reach, obstacle.priority, cell)
        reserved = line.reservation.cells.get(cell, 0) if line.reservation else 0
        limit = account.borrowing_limit
        if limit is not None and need > account.total + limit - account.planned + own + reserved:
            return None
        shared.append(need - own - max(0, account.kept - min(account.planned, account.present)))
    return pack([*shared, 0, 0])


def _wait_at(state: State, shelf: Shelf, kind: str, level: Queue | None, need: int) -> bool:
    obstacle, gate = shelf.obstacle, shelf.gate
    key: Key = (least_standing(state, shelf), *shelf.index.first_key(), shelf.serial)
    if gate and gate.kind == kind and gate.queue is level and shelf.gate_need == need and shelf.gate_key == key:
        return True
    shelf.leave_gate()
    home = state.wakeups.node_gates if level is None else level.gates
    resources = () if kind == kinds.SHARE else obstacle.resources
    gate = home.get((kind, obstacle.flavor, resources))
    if gate is None:
        gate = Gate(home, kind, level, obstacle.flavor, resources)
        home[gate.key] = gate
    shelf.gate, shelf.gate_key, shelf.gate_need = gate, key, need
    gate.index.add(key, need, shelf)
    return True
