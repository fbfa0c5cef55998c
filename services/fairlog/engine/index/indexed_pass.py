"""The pass, less the tries that must fail."""

from collections.abc import Iterable, Iterator
from heapq import heapify, heappop, heapreplace
from typing import Final

from fairlog.engine.cycle import PlainPass
from fairlog.engine.index import capacities
from fairlog.engine.index.filing import Filing
from fairlog.engine.index.head_selection import HeadSelection
from fairlog.engine.index.needs import VICTIMS
from fairlog.engine.index.pending import BlockedSet, EquivalenceClass, PendingQueue
from fairlog.engine.index.signals import OWNER_CHARGED, Signals
from fairlog.engine.model.accounts import UNLIMITED
from fairlog.engine.model.fit_index import Key
from fairlog.engine.model.journal import Journal
from fairlog.engine.model.nodes import Node
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.owners import owners_of
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.vectors import fits, guard_bits
from fairlog.engine.model.workloads import Claim, Workload
from fairlog.engine.recorder import Recorder
from fairlog.engine.rules import blocked as why
from fairlog.engine.rules import budgets, heads, limits, ordering
from fairlog.engine.rules.backfill import Backfill
from fairlog.engine.rules.blocked import Blocked, WakeKey
from fairlog.engine.rules.flavor_groups import resource_groups
from fairlog.engine.rules.nomination import Nomination

_NO_NODES: Final[list[Node]] = []
_Cursor = tuple[Key, int, EquivalenceClass, BlockedSet, int]  # a rank, a tie-break, and where it was found


class IndexedPass(PlainPass):
    """It stays in step with the state for as long as `journal` is the state's."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.journal = state.journal = Journal()
        self._filing = Filing(state)
        self._signals = Signals(state, self._filing)
        self._time_ms = state.time_ms
        self._passing: dict[BlockedSet, None] | None = None
        self._last_blocked: tuple[Workload, list[Blocked]] | None = None
        for workload in state.by_uid.values():
            self._filing.update(workload)

    def run(self, recorder: Recorder) -> None:
        state, filing = self.state, self._filing
        if state.time_ms != self._time_ms and filing.has_sleepers:
            filing.signal(why.ANYTHING)
        self._time_ms = state.time_ms
        super().run(recorder)
        filing.signalled.clear()
        filing.reordered.clear()
        self._signals.eased_trees.clear()

    def catch_up(self) -> None:
        self._read_journal()
        if self.state.touched_reservations:
            before = [(claim, claim.expected_start_ms) for claim in self.state.touched_reservations]
            super().catch_up()
            for claim, expected_ms in before:
                self._signals.read_reservation(claim, expected_ms)

    def doubtful_reservations(self) -> list[Claim]:
        state, doubtful = self.state, self._signals.doubtful_reservations
        for queue in self._filing.reordered:
            if queue in state.claims and (reservation := state.claims[queue].reservation) is not None:
                doubtful[reservation] = None
        self._filing.reordered.clear()
        if _time_voids_claims(state):
            return list(state.reservations)
        return [claim for claim in doubtful if claim in state.reservations]

    def doubtful_holds(self) -> list[Claim]:
        if not (self._signals.holds_are_doubtful or _time_voids_claims(self.state)):
            return []
        self._signals.holds_are_doubtful = False
        self._signals.eased_trees.update({hold.queue.root: None for hold in self.state.holds})
        return list(self.state.holds)

    def promising_holds(self) -> list[Claim]:
        """Nodes are shared by all trees, whereas only a change in its own tree can bring a hold its quota."""
        self._read_journal()
        state, roots = self.state, [root for root in self._signals.eased_trees if root in self.state.claims]
        tables = [state.holds] if roots and state.catalog.has_nodes else [state.claims[root].holds for root in roots]
        overlay = Overlay(state)
        return [hold for holds in tables for hold in holds if not _lacks_its_only_flavor(overlay, hold)]

    def best_head(self) -> Nomination | None:
        filing, signals = self._filing, self._signals
        signals.doubtful_reservations.clear()  # the pass has found none void, and no hold ready
        signals.eased_trees.clear()
        if len(filing.requeued) > 1 or (filing.signalled and filing.wait_lists.by_wake_key):
            selection = HeadSelection(self.state, filing, self._ask)
            self._passing = selection.passing
            best, self._passing = selection.best(), None
            return best
        for pending in filing.requeued:
            return self._ask(pending)
        return None

    def in_line(self, queue: Queue) -> Iterable[Workload]:
        pending = self._filing.pending_of(queue)
        if (alone := self._lone_arrival(pending)) is not None:
            return alone
        in_line = [
            (each, capacities.everything(each)) for each in pending.sets.values() if each.reason != why.TOO_LARGE
        ]
        return self._in_rank_order(pending, in_line + self._open_limit_sets(pending))

    def within_nominal(self, queue: Queue) -> Iterable[Workload]:
        pending = self._filing.pending_of(queue)
        if (alone := self._lone_arrival(pending)) is not None:
            return alone
        modest = [(each, capacities.within_nominal(self.state, each)) for each in pending.sets.values()]
        return self._in_rank_order(pending, modest + self._open_limit_sets(pending))

    def worth_trying(self, queue: Queue, backfill: Backfill | None) -> Iterable[Workload]:
        state, filing, pending = self.state, self._filing, self._filing.pending[queue]
        if (alone := self._lone_arrival(pending)) is not None:
            return alone
        woken = dict.fromkeys(pending.open)
        if backfill is not None:  # the first in line may be another now
            woken.update({each: None for each in pending.sets.values() if each.reason == why.BACKFILL})
        for key in filing.signalled if len(filing.signalled) < len(pending.listed) else pending.listed:
            if key in filing.signalled and key in pending.listed:
                woken.update(pending.listed[key])
        for blocked_set in () if backfill is None else filing.class_of(backfill.first).places:
            if blocked_set.index.size == 1:  # the first cannot pass itself
                woken.pop(blocked_set, None)
        fitting = [
            (each, capacities.of_set(state, each, filing.signalled.get(each.like.wakes_on, _NO_NODES), backfill))
            for each in woken
            if each in pending.open or not each.is_listed or self._may_pass(each, backfill)
        ]
        line = self._in_rank_order(pending, fitting)
        if state.windows or queue.order_by_usage is not None:  # owners differ on nodes, or those behind may be older
            return line
        return self._less_those_that_would_fail_alike(line)

    def _may_pass(self, blocked_set: BlockedSet, backfill: Backfill | None) -> bool:
        """Whether its wait list has let it through in this round, or has yet to hear of it."""
        if self._passing is None or blocked_set in blocked_set.pending.unlisted:
            return True
        return blocked_set in self._passing or (
            backfill is not None and blocked_set.like.wakes_on not in self._filing.signalled
        )

    def is_worth_trying(self, first: Workload, queue: Queue) -> bool:
        filing, pending = self._filing, self._filing.pending_of(queue)
        if pending.blocked_first is not first or first.uid in pending.arrivals:
            return True
        for blocked_set, need in filing.class_of(first).places.items():
            nodes = filing.signalled.get(blocked_set.like.wakes_on)
            if blocked_set in pending.open or (blocked_set.is_listed and nodes is not None):
                guards = guard_bits(len(blocked_set.resources) + 2)
                if any(
                    fits(need, each, guards) for each in capacities.of_set(self.state, blocked_set, nodes or [], None)
                ):
                    return True
        return False

    def first_in_line(self, queue: Queue) -> Workload | None:
        state, pending = self.state, self._filing.pending_of(queue)
        goes_by_rank_alone = not (queue.limited_path or state.budgets.by_name or queue.order_by_usage)
        if goes_by_rank_alone and pending.first_stands_in == state.config_version:
            return pending.first
        first = ordering.first_of(state, queue, self._less_the_too_large(queue))
        stands = goes_by_rank_alone and first is not None and queue.strategy == "Backfill"
        pending.first_stands_in = state.config_version if stands else None
        keys: list[WakeKey] = [why.CONFIGURATION] if queue.strategy == "Backfill" and first is not None else []
        if first is not None and queue.limited_path:
            keys += [(OWNER_CHARGED, owner) for owner in owners_of(first.user, limits.group_for(state, first, queue))]
        if first is not None and state.budgets.by_name:  # time alone may take it past a budget
            is_covered = bool(budgets.covering(state, first, queue, limits.group_for(state, first, queue)))
            keys = [why.ANYTHING] if is_covered else list(dict.fromkeys([*keys, why.CONFIGURATION]))
        self._filing.watch(pending, keys)
        if first is not pending.first:
            pending.first, pending.blocked_first = first, None
        return first

    def backfill(self, queue: Queue, first: Workload) -> Backfill:
        pending, question = self._filing.pending[queue], (first, first.shape, self.state.config_version)
        if pending.backfill is None or pending.backfill[0] != question:
            pending.backfill = (question, super().backfill(queue, first))
        elif pending.backfill_version != queue.root.version:
            pending.backfill[1].note_usage_changed()
        pending.backfill_version = queue.root.version
        return pending.backfill[1]

    def note_blocked(self, workload: Workload, blockers: list[Blocked]) -> None:
        state, members = self.state, self._filing.class_of(workload)
        queue = members.pending.queue
        if workload is members.pending.first:
            members.pending.blocked_first = workload
        # Only nodes and time reach across trees.
        anything = why.ANYTHING if state.catalog.has_nodes else (why.USAGE_CHANGED, queue.root)
        if not why.are_certain(blockers):
            wakes_on = why.ANYTHING if queue.strategy == "Backfill" else anything
            blockers = [Blocked(why.UNCLEAR, wakes_on, workload.shape.pod_sets[0].total)]
        elif queue.strategy == "Backfill" and workload is not members.pending.first:
            for blocked in blockers:
                if blocked.reason == why.QUOTA:  # that set measures quota too, so the class need not move to and fro
                    blocked.reason, blocked.wakes_on = why.BACKFILL, (why.USAGE_CHANGED, queue.root)
        elif heads.preempts_at_will(state, workload, queue) and blockers[0].reason not in (why.LIMIT, why.TOO_LARGE):
            blockers = blockers + _wanting_victims(state, workload, queue, anything)
        self._filing.file(members, blockers)
        self._last_blocked = (workload, blockers)

    def _read_journal(self) -> None:
        if not self.journal.is_blank:
            self._signals.read(self.journal)

    def _ask(self, pending: PendingQueue) -> Nomination | None:
        filing, queue = self._filing, pending.queue
        head = self.head_of(queue) if queue.active and queue.waiting else None
        is_first_unfiled = queue.strategy != "BestEffortFIFO" and pending.blocked_first is not pending.first
        if head is not None and (pending.open or pending.arrivals or is_first_unfiled):
            filing.requeued[pending] = None  # otherwise the wait list that woke it will find it again
            return head
        filing.requeued.pop(pending, None)
        if pending.open:  # an ordered line stops at its first, and has yet to reach those behind
            pending.open = {each: None for each, fit in self._open_limit_sets(pending) if each.index.first(fit[0])}
        if pending.listed:
            filing.relist(pending, every_set=queue.parent is not None and filing.wait_lists.has_bounds)
        return head

    def _lone_arrival(self, pending: PendingQueue) -> list[Workload] | None:
        """A queue's only waiting workload is tried as it is, if its owner's limits let it. Others are classified."""
        if not pending.arrivals:
            return None
        arrivals = list(pending.arrivals.values())
        if len(arrivals) == 1 and not pending.classes and not limits.check(self.state, arrivals[0], pending.queue):
            return arrivals
        self._filing.classify_arrivals(pending)
        return None

    def _open_limit_sets(self, pending: PendingQueue) -> list[tuple[BlockedSet, list[int]]]:
        at_a_limit = [each for each in pending.open if each.reason == why.LIMIT]
        return [(each, capacities.of_set(self.state, each, _NO_NODES, None)) for each in at_a_limit]

    def _less_those_that_would_fail_alike(self, line: Iterator[Workload]) -> Iterator[Workload]:
        """Classes that differ only in owner or time limit: what blocked one blocks those behind that run no shorter."""
        failed: dict[object, tuple[int, list[Blocked]]] = {}
        for workload in line:
            kind = (
                workload.shape.key,
                workload.priority,
                workload.avoid_nodes,
                workload.failed_flavors,
                workload.claim,
                workload.cooldown_end_ms,
            )
            runtime_s, known = workload.max_runtime_s or UNLIMITED, failed.get(kind)
            if known is not None and runtime_s >= known[0] and workload.application is None:
                self._filing.file(self._filing.class_of(workload), known[1])
                continue
            self._last_blocked = None
            yield workload
            blockers = self._last_blocked_by(workload)
            if blockers is not None and workload.application is None:
                by_time = any(blocked.reason in (why.NODES, why.BACKFILL, why.RESERVABLE_NODES) for blocked in blockers)
                failed[kind] = (runtime_s if by_time else 0, blockers)

    def _last_blocked_by(self, workload: Workload) -> list[Blocked] | None:
        last = self._last_blocked
        return last[1] if last is not None and last[0] is workload and why.are_certain(last[1]) else None

    def _less_the_too_large(self, queue: Queue) -> Iterator[Workload]:
        for workload in self.in_line(queue):
            if (blocked := ordering.too_large(self.state, workload, queue)) is None:
                yield workload
            else:
                self.note_blocked(workload, [blocked])

    def _in_rank_order(self, pending: PendingQueue, sets: list[tuple[BlockedSet, list[int]]]) -> Iterator[Workload]:
        """The first of each class that fits a capacity of its set and passes its owner's limits. It may be refiled."""
        cursors: list[_Cursor] = []
        for blocked_set, vectors in sets:
            for vector in vectors:
                if (found := blocked_set.index.first(vector)) is not None:
                    cursors.append((found[0], len(cursors), found[1], blocked_set, vector))
        heapify(cursors)
        last: Key = ()
        while cursors:
            rank, serial, members, blocked_set, vector = cursors[0]
            if blocked_set.reason == why.RESERVATION_TAKEN and self._is_behind_the_reservation(members):
                heappop(cursors)
                continue
            if rank != last:
                last = rank
                if at_a_limit := limits.check(self.state, members.first, pending.queue):
                    self._filing.file(members, at_a_limit[:1])
                else:
                    if blocked_set.reason == why.LIMIT:
                        self._filing.retry(members)
                    yield members.first
            following = blocked_set.index.first(vector, rank)
            if following is None:
                heappop(cursors)
            else:
                heapreplace(cursors, (following[0], serial, following[1], blocked_set, vector))

    def _is_behind_the_reservation(self, members: EquivalenceClass) -> bool:
        """And so are all after it in its set, unless usage orders them."""
        if members.owner is not None:
            return False
        reservation = self.state.claims[members.pending.queue].reservation
        return reservation is not None and reservation.workload.rank < members.first.rank


def _time_voids_claims(state: State) -> bool:
    return bool(state.budgets.by_name) or bool(state.windows)


def _wanting_victims(state: State, workload: Workload, queue: Queue, wakes_on: WakeKey) -> list[Blocked]:
    """Any change may give a preemptor victims, as long as the totals leave enough for one group of its resources."""
    pods, blockers = max(workload.shape.pod_sets, key=lambda each: each.count), []
    groups = resource_groups(state, queue, pods)
    for group in groups[-1:]:
        for flavor in group.flavors:
            blocked = Blocked(VICTIMS, wakes_on, {name: pods.total[name] for name in group.resources})
            blocked.flavor, blocked.resources = flavor, group.resources
            blockers.append(blocked)
    return blockers if groups and groups[-1].resources else [Blocked(why.UNCLEAR, wakes_on)]


def _lacks_its_only_flavor(overlay: Overlay, hold: Claim) -> bool:
    queue = hold.queue
    if queue.flavors_of is None or overlay.state.claims[queue.root].reservations.buckets:
        return False
    for key, amount in hold.charges.items():
        if amount > overlay.free_at_present(queue.account(key)) and len(queue.flavors_of.get(key[1], ())) == 1:
            return True
    return False
