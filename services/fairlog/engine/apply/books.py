"""The one place where a claim is charged or credited, so that every total equals a recount."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fairlog.engine.apply.budgets import draw
from fairlog.engine.model.journal import Booking
from fairlog.engine.model.owners import owners_of
from fairlog.engine.model.state import State
from fairlog.engine.model.workloads import CHECKING, EVICTING, HELD, RESERVED, Claim


def book(state: State, claim: Claim, sign: int) -> None:
    queue, kind = claim.queue, claim.kind
    _book_quota_and_caps(claim, sign)
    _list(state.claims[queue].own, claim, sign)
    if kind == RESERVED:
        _book_reservation(state, claim, sign)
    else:
        state.owners.add(claim, sign)
        _count(state, claim, sign)
        if state.budgets.by_name:
            draw(state, claim, sign)

    booking = None
    if (journal := state.journal) is not None:
        booking = Booking(claim, is_credit=sign < 0)
        journal.bookings.append(booking)
        journal.is_blank = False
    for name in claim.on_nodes:
        node = state.cluster.node(name)
        if kind == RESERVED:
            node.reservation = claim if sign > 0 else None
        else:
            node.add(claim, sign)
        state.cluster.note_change(node)
        if node.reservation is not None:
            state.touched_reservations[node.reservation] = None
        if booking is not None:
            booking.nodes.append(node)

    if sign < 0 and len(queue.root.accounts) > queue.root.most_accounts:
        queue.root.drop_idle_accounts()
    if (changes := state.changes) is not None:
        changes.workloads[claim.workload.uid] = claim.workload
        changes.queues.add(queue.id)
        changes.nodes.update(claim.on_nodes)
        changes.owners.update(owners_of(claim.workload.user, claim.group))


@contextmanager
def rebooked(state: State, claims: Sequence[Claim]) -> Iterator[None]:
    """Take claims off the books while they, or the queues above them, change."""
    for claim in claims:
        book(state, claim, -1)
    yield
    for claim in claims:
        book(state, claim, 1)


def _book_quota_and_caps(claim: Claim, sign: int) -> None:
    queue, kind = claim.queue, claim.kind
    planned = 0 if kind == EVICTING else sign
    present = 0 if kind == HELD else sign
    for key, amount in claim.charges.items():
        account = queue.account(key)
        account.add_usage(planned * amount, present * amount)
        if planned and present and kind != RESERVED:
            account.attempts += sign
    for level in queue.path:
        level.version += 1
    for level in queue.capped_path:
        if planned:
            level.planned.add(claim.shape.total, claim.application, sign)
        if present:
            level.present.add(claim.shape.total, claim.application, sign)


def _list(claims: dict[Claim, None], claim: Claim, sign: int) -> None:
    if sign > 0:
        claims[claim] = None
    else:
        del claims[claim]


def _count(state: State, claim: Claim, sign: int) -> None:
    queue = claim.queue
    if claim.kind == HELD:
        state.in_transit += sign
        _list(state.holds, claim, sign)
        _list(state.claims[queue.root].holds, claim, sign)
        return
    if claim.kind == CHECKING:
        queue.checking += sign
        _list(state.checking, claim, sign)
        if (by_priority := state.claims[queue].by_priority) is not None:
            by_priority.add(claim, sign)
        return
    state.attempts += sign
    if claim.kind == EVICTING:
        state.in_transit += sign
        queue.evicting += sign
        return
    queue.admitted += sign
    if (by_priority := state.claims[queue].by_priority) is not None:
        by_priority.add(claim, sign)
    if (endings := state.claims[queue.root].endings) is not None:
        endings.add(claim, sign)


def _book_reservation(state: State, claim: Claim, sign: int) -> None:
    _list(state.reservations, claim, sign)
    state.touched_reservations.pop(claim, None)
    state.reservation_sums.clear()
    state.claims[claim.queue].reservation = claim if sign > 0 else None
    state.claims[claim.queue.root].reservations.add(claim, sign)
    count = state.reserved_priorities.pop(claim.priority, 0) + sign
    if count:
        state.reserved_priorities[claim.priority] = count
