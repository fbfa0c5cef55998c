"""The one place where a claim is charged or credited, so that every total equals a recount."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fairlog.engine.limits import owners_of
from fairlog.engine.state import State
from fairlog.engine.workloads import EVICTING, HELD, RESERVED, RUNNING, Attempt, Claim


def book(state: State, claim: Claim, sign: int) -> None:
    queue, kind = claim.queue, claim.kind
    planned = 0 if kind == EVICTING else sign
    present = 0 if kind == HELD else sign
    for cell, amount in claim.cells.items():
        account = queue.account(cell)
        account.add_usage(planned * amount, present * amount)
        if kind == RUNNING:
            account.attempts += sign
    for level in queue.capped_path:
        if planned:
            level.planned.add(claim, sign)
        if present:
            level.present.add(claim, sign)
    _list(queue.claims, claim, sign)

    if kind == RESERVED:
        _book_reservation(state, claim, sign)
    else:
        _book_owners(state, claim, sign)
        for name in claim.on_nodes:
            node = state.cluster.node(name)
            node.add(claim, sign)
            state.cluster.note_change(node)
            state.wakeups.node_changed(node, freed=sign < 0)
        _count(state, claim, sign)

    state.wakeups.usage_changed(queue, fell=sign < 0)
    if claim.application is not None:
        members = len(state.owners.applications.get(claim.application, ()))
        # A lone member may be a preemptor, which no longer follows another.
        if members <= (2 if state.holds else 1 if sign > 0 else 0) or kind == RESERVED:
            note_application(state, claim)
    if sign < 0 and len(queue.root.accounts) > queue.root.most_accounts:
        queue.root.drop_idle_accounts()
    if (changes := state.changes) is not None:
        changes.workloads[claim.workload.uid] = claim.workload
        changes.queues.add(queue.id)
        changes.nodes.update(claim.on_nodes)
        changes.owners.update(owners_of(claim.workload.user, claim.group))


def note_application(state: State, claim: Claim) -> None:
    """Its application has begun, ended or changed group, and waiting members take their count and group from it."""
    if claim.application is not None and claim.queue.line is not None:
        claim.queue.line.retry_application(claim.application)
        state.wakeups.holds_due = state.wakeups.holds_in_doubt = True


@contextmanager
def rebooked(state: State, claims: Sequence[Claim]) -> Iterator[None]:
    """Take claims off the books while they, or the queues above them, change."""
    for claim in claims:
        book(state, claim, -1)
    yield
    for claim in claims:
        book(state, claim, 1)


def _list(claims: dict[Claim, None], claim: Claim, sign: int) -> None:
    if sign > 0:
        claims[claim] = None
    else:
        del claims[claim]


def _count(state: State, claim: Claim, sign: int) -> None:
    queue = claim.queue
    if not isinstance(claim, Attempt):
        state.in_transit += sign
        _list(state.holds, claim, sign)
        _list(queue.root.holds, claim, sign)
        if sign < 0:
            state.wakeups.choosy_holds.pop(claim, None)
        elif claim.has_linked_choices:
            state.wakeups.choosy_holds[claim] = None
        return
    state.attempts += sign
    if claim.kind != RUNNING:
        state.in_transit += sign
        queue.evicting += sign
        return
    queue.admitted += sign
    for level in queue.path:
        if level.ladder is not None:
            level.ladder.add(claim, sign)
    endings = queue.root.endings
    if endings is not None and (end_ms := claim.end_ms) is not None:
        (endings.add if sign > 0 else endings.remove)((end_ms, claim.order, claim))


def _book_owners(state: State, claim: Claim, sign: int) -> None:
    state.owners.add(claim, sign)
    wakeups = state.wakeups
    if wakeups.limit_shelves or wakeups.watchers:
        for owner in owners_of(claim.workload.user, claim.group):
            wakeups.owner_changed(owner, fell=sign < 0)


def _book_reservation(state: State, claim: Claim, sign: int) -> None:
    _list(state.reservations, claim, sign)
    claim.queue.root.reservations.add(claim, sign)
    count = state.reserved_priorities.pop(claim.priority, 0) + sign
    if count:
        state.reserved_priorities[claim.priority] = count
    if claim.queue.line is not None:
        claim.queue.line.reservation = claim if sign > 0 else None
    for name in claim.on_nodes:
        node = state.cluster.node(name)
        node.reservation = claim if sign > 0 else None
        state.cluster.note_change(node)
        state.wakeups.node_changed(node, freed=sign < 0, vacated=sign < 0)
