"""From the journal of what has changed to the wake keys that it signals, and the claims that it puts in doubt."""

from fairlog.engine.index.filing import Filing
from fairlog.engine.model.journal import Booking, Journal
from fairlog.engine.model.nodes import Node
from fairlog.engine.model.owners import owners_of
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import HELD, RESERVED, Claim
from fairlog.engine.rules import blocked as why
from fairlog.engine.rules.large_pools import is_large

OWNER_CHARGED = "owner_charged"  # the first of an ordered line may have reached a limit


class Signals:
    def __init__(self, state: State, filing: Filing) -> None:
        self._state = state
        self._filing = filing
        self._was_large = is_large(state)
        self.doubtful_reservations: dict[Claim, None] = dict.fromkeys(state.reservations)
        self.holds_are_doubtful = True
        self.eased_trees: dict[Queue, None] = {}  # where a preemptor may now be able to start
        self.choosy_holds: dict[Claim, None] = {hold: None for hold in state.holds if _has_linked_choices(hold)}
        self._note_depth()

    def read(self, journal: Journal) -> None:
        state, filing = self._state, self._filing
        for workload in journal.workloads:
            filing.update(workload)
            if workload.attempt is not None and workload.attempt.queue.min_runtime_ms:  # it may be a victim now
                filing.signal((why.USAGE_CHANGED, workload.attempt.queue.root))
                filing.signal(why.ANYTHING)
        if journal.is_reconfigured:
            self._read_configuration(journal)
        if journal.used or journal.eased_budgets:
            for owner in dict.fromkeys(journal.used):
                filing.reorder_owner(owner)
            for name in journal.eased_budgets:
                filing.signal((why.BUDGET_EASED, name))
        if self._was_large != is_large(state):
            self._was_large = is_large(state)
            for pending in filing.pending.values():
                if pending.queue.preempts and pending.queue.waiting:
                    filing.retry_all(pending)
        if journal.bookings and (filing.has_sleepers or state.holds or state.reservations or self.choosy_holds):
            for booking in journal.bookings:
                self._read_claims(booking)
                self._read_usage(booking)
            filing.signal(why.ANYTHING)
        journal.clear()

    def read_reservation(self, claim: Claim, expected_before_ms: int | None) -> None:
        """Something has changed on its nodes."""
        self._filing.retry(self._filing.class_of(claim.workload))
        if (claim.expected_start_ms or 0) > (expected_before_ms or 0):  # there is more time for backfill
            self.eased_trees[claim.queue.root] = None
            for name in claim.on_nodes:
                self._signal_node(why.NODE_FREED, self._state.cluster.nodes[name])

    def _read_claims(self, booking: Booking) -> None:
        state, claim = self._state, booking.claim
        if booking.kind == HELD and booking.is_credit:
            self.choosy_holds.pop(claim, None)
        elif booking.kind == HELD and _has_linked_choices(claim):
            self.choosy_holds[claim] = None
        if booking.is_credit or self.choosy_holds:
            self.eased_trees[booking.path[-1]] = None
        if claim.application is not None:  # waiting members take their count and their group from it
            self.holds_are_doubtful = True
            pending = self._filing.pending.get(claim.queue)
            for members in list(pending.by_application.get(claim.application, ())) if pending else []:
                self._filing.retry(members)
        if claim.application is not None or (claim.queue.limited_path and not booking.is_credit):
            for reservation in state.reservations:
                holder = reservation.workload
                if holder.user == claim.workload.user or (booking.group is not None and holder.groups):
                    self.doubtful_reservations[reservation] = None

    def _read_usage(self, booking: Booking) -> None:
        filing, queue, root = self._filing, booking.path[0], booking.path[-1]
        filing.signal((why.USAGE_CHANGED, root))
        if queue.limited_path and booking.kind != RESERVED:
            for owner in owners_of(booking.claim.workload.user, booking.group):
                filing.signal((why.OWNER_RELEASED if booking.is_credit else OWNER_CHARGED, owner))
        if not booking.is_credit and booking.kind != RESERVED:
            return
        if queue.parent is not None and (pending := filing.pending.get(queue)) is not None:
            filing.relist(pending, every_set=True)  # its heads may now do better than its places say
            if pending in filing.requeued:
                filing.requeue(pending)
        if not booking.is_credit:
            return
        for flavor in {key[0]: None for key in booking.charges}:
            filing.signal((why.QUOTA_FREED, root, flavor))
        for level in queue.capped_path:
            filing.signal((why.USAGE_FELL, level))
        for node in booking.nodes:
            self._signal_node(why.NODE_FREED, node)
            if booking.kind == RESERVED:
                self._signal_node(why.NODE_VACATED, node)
        if booking.kind == RESERVED:
            filing.signal((why.RESERVATION_ENDED, queue))

    def _read_configuration(self, journal: Journal) -> None:
        state, filing = self._state, self._filing
        self.holds_are_doubtful = True
        if journal.trees or journal.subtrees:
            self.doubtful_reservations = dict.fromkeys(state.reservations)
            self._note_depth()
        if journal.trees or journal.is_reweighed:
            filing.reorder_all()
        for queue in journal.removed:
            if (removed := filing.pending.pop(queue, None)) is not None:
                filing.watch(removed, [])
                filing.requeued.pop(removed, None)
        roots = [queue for queue in state.queues.values() if queue.parent is None] if journal.is_reweighed else []
        retried = {queue: None for top in dict.fromkeys(journal.subtrees) for queue in top.subtree()}
        reopened = {queue: None for top in dict.fromkeys(journal.trees + roots) for queue in top.subtree()}
        for queue in retried | reopened:
            if (pending := filing.pending.get(queue)) is None:
                continue
            if queue in retried:
                filing.retry_all(pending)
            else:
                filing.relist(pending, every_set=True)
                pending.open.update({each: None for each in pending.sets.values() if each.like.wanted is None})
                filing.requeue(pending)
        for node in journal.improved_nodes:
            for signal in (why.NODE_FREED, why.NODE_VACATED, why.NODE_IMPROVED):
                self._signal_node(signal, node)
        for node in journal.improved_nodes + journal.changed_nodes:
            if node.reservation is not None:
                self.doubtful_reservations[node.reservation] = None
        filing.signal(why.CONFIGURATION)
        filing.signal(why.ANYTHING)

    def _note_depth(self) -> None:
        state, filing = self._state, self._filing
        has_bounds = not (state.catalog.fair_sharing and state.has_nested_cohorts())
        if has_bounds != filing.wait_lists.has_bounds:
            filing.wait_lists.has_bounds = has_bounds
            for pending in filing.pending.values():
                filing.relist(pending, every_set=True)

    def _signal_node(self, signal: str, node: Node) -> None:
        if self._filing.sets_on_nodes:
            self._filing.signal((signal, None), node)
            for label in node.labels:
                self._filing.signal((signal, label), node)


def _has_linked_choices(hold: Claim) -> bool:
    """Whether an early choice can spoil a later one, so that even less room may let the preemptor start elsewhere."""
    if len(hold.assignments) > 1:
        return True
    return bool(hold.on_nodes) and len({hold.queue.group_of.get(name) for name in hold.shape.resources}) > 1
