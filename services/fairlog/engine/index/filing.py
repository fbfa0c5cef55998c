"""Every waiting workload, filed under what blocks it, and the signals that wake it."""

from collections.abc import Iterable
from typing import Final

from fairlog.engine.index.needs import UNTRIED, VICTIMS, need_vector
from fairlog.engine.index.pending import BlockedSet, EquivalenceClass, PendingQueue, distinctions
from fairlog.engine.index.wait_lists import WaitLists, is_shared
from fairlog.engine.model.fit_index import Key
from fairlog.engine.model.nodes import Node
from fairlog.engine.model.recent_usage import UsageKey
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Workload
from fairlog.engine.rules import blocked as why
from fairlog.engine.rules import usage_order
from fairlog.engine.rules.blocked import Blocked, WakeKey
from fairlog.engine.threads import let_other_threads_run

# `capacities` knows how much can get past these. Any other reason has all its classes tried again when it is signalled.
_MEASURED: Final = frozenset(
    [why.LIMIT, why.CAP, why.QUOTA, why.NODES, why.RESERVABLE_NODES, why.RESERVATION_TAKEN, why.BACKFILL, VICTIMS]
)
_MOST_NODES_A_SIGNAL: Final = 64  # past this, all that waits for them is simply tried again


class Filing:
    def __init__(self, state: State) -> None:
        self._state = state
        self.pending: dict[Queue, PendingQueue] = {}
        self.wait_lists = WaitLists(state)
        self._class_of: dict[int, EquivalenceClass] = {}  # by uid
        self._unclassed: dict[int, PendingQueue] = {}  # arrivals and preemptors
        self._sleepers: dict[WakeKey, dict[BlockedSet, None]] = {}  # the sets that no wait list wakes
        self._watchers: dict[WakeKey, dict[PendingQueue, None]] = {}
        self._by_owner: dict[UsageKey, dict[EquivalenceClass, None]] = {}  # in queues that order by usage
        self._sets_made = 0
        self.sets_on_nodes = 0

        # What the pass has yet to look at.
        self.requeued: dict[PendingQueue, Key | None] = {}  # with the best that each could nominate, once known
        self.signalled: dict[WakeKey, list[Node]] = {}  # of the wait lists, with the nodes that it was for
        self.reordered: dict[Queue, None] = {}  # ordered queues whose first may have changed

    @property
    def has_sleepers(self) -> bool:
        return bool(self._class_of or self._watchers)

    def pending_of(self, queue: Queue) -> PendingQueue:
        pending = self.pending.get(queue)
        if pending is None:
            pending = self.pending[queue] = PendingQueue(self._state, queue)
        return pending

    def class_of(self, workload: Workload) -> EquivalenceClass:
        if workload.uid in self._unclassed:
            self.classify_arrivals(self._unclassed[workload.uid])
        return self._class_of[workload.uid]

    def requeue(self, pending: PendingQueue) -> None:
        self.requeued[pending] = None
        if pending.queue.strategy != "BestEffortFIFO":
            self.reordered[pending.queue] = None

    def update(self, workload: Workload) -> None:
        """Take it out, and put it back if it is in a line."""
        if (before := self._unclassed.pop(workload.uid, None)) is not None:
            before.arrivals.pop(workload.uid, None)
        elif (members := self._class_of.pop(workload.uid, None)) is not None:
            before = members.pending
            self._leave_class(members, workload)
        if before is not None and before.queue.strategy != "BestEffortFIFO":
            before.note_move(workload)
            self.requeue(before)
        if workload.queued_in is None:
            return
        pending = self._unclassed[workload.uid] = self.pending_of(workload.queued_in)
        pending.note_move(workload)
        if workload.is_preempting:
            self.requeue(pending)
            return
        pending.arrivals[workload.uid] = workload
        if pending.classes:
            self.classify_arrivals(pending)
        else:
            self.requeue(pending)  # most work starts on arrival, and need never be filed

    def classify_arrivals(self, pending: PendingQueue) -> None:
        arrivals, pending.arrivals = pending.arrivals, {}
        for workload in arrivals.values():
            key, application = pending.class_key(workload)
            members = pending.classes.get(key)
            if members is None:
                members = pending.classes[key] = EquivalenceClass(pending, key, workload, application)
                if application is not None:
                    pending.by_application.setdefault(application, {})[members] = None
                self.retry(members)
            elif workload.uid > members.first.uid:
                members.add_later(workload)
            else:
                members.add_later(members.first)
                members.lead_by(workload)
                self.retry(members)
            del self._unclassed[workload.uid]
            self._class_of[workload.uid] = members

    def file(self, members: EquivalenceClass, blockers: list[Blocked]) -> None:
        let_other_threads_run()
        first, pending, before = members.first, members.pending, members.places
        places: dict[BlockedSet, int] = {}
        for blocked in blockers:
            blocked_set = self._set_for(pending, blocked, first.claim is not None)
            if blocked_set not in places:
                places[blocked_set] = need_vector(blocked, first)
            elif need_vector(blocked, first) != places[blocked_set]:  # two of its pod sets need the same thing
                places[blocked_set] = 0
        for blocked_set, need in before.items():
            if places.get(blocked_set) != need:
                blocked_set.index.remove(members.rank)
                if not blocked_set.index.size and blocked_set not in places:
                    self._drop(blocked_set)
        for blocked_set, need in places.items():
            if before.get(blocked_set) != need:
                blocked_set.index.add(members.rank, need, members)
                if blocked_set.is_listed:
                    pending.unlisted[blocked_set] = None
        members.places = places

    def reorder_owner(self, owner: UsageKey) -> None:
        for members in list(self._by_owner.get(owner, ())):
            self._reorder(members)

    def reorder_all(self) -> None:
        for owner in list(self._by_owner):
            self.reorder_owner(owner)

    def _reorder(self, members: EquivalenceClass) -> None:
        """Move it to where its owner's usage puts it now. What blocks it stays as it is."""
        state, queue = self._state, members.pending.queue
        owner = None if queue.order_by_usage is None else usage_order.owner_key(state, members.first, queue)
        self._give_owner(members, owner)
        handicap = 0 if owner is None else usage_order.handicap(state, queue, owner)
        if handicap != members.handicap:
            members.handicap = handicap
            members.lead_by(members.first)
            if queue.strategy != "BestEffortFIFO":
                self.requeue(members.pending)
            if state.claims[queue].reservation is not None:  # others may now be ahead of its holder
                self.signal((why.RESERVATION_ENDED, queue))

    def _give_owner(self, members: EquivalenceClass, owner: UsageKey | None) -> None:
        if owner == members.owner:
            return
        if members.owner is not None:
            del self._by_owner[members.owner][members]
            if not self._by_owner[members.owner]:
                del self._by_owner[members.owner]
        members.owner = owner
        if owner is not None:
            self._by_owner.setdefault(owner, {})[members] = None

    def retry(self, members: EquivalenceClass) -> None:
        if members.pending.queue.order_by_usage is not None or members.owner is not None:
            self._reorder(members)
        self.file(members, [Blocked(UNTRIED, why.OWN_CONFIGURATION, members.first.shape.pod_sets[0].total)])
        members.pending.open.update(dict.fromkeys(members.places))
        self.requeue(members.pending)

    def retry_all(self, pending: PendingQueue) -> None:
        """The queue's policy has changed, and with it perhaps what tells its classes apart."""
        now = distinctions(self._state, pending.queue)
        if now == pending.distinctions:
            for members in pending.classes.values():
                self.retry(members)
        else:
            for members in list(pending.classes.values()):
                for workload in [members.first, *(members.later or {}).values()]:
                    del self._class_of[workload.uid]
                    pending.arrivals[workload.uid], self._unclassed[workload.uid] = workload, pending
                self._dissolve(members)
            pending.distinctions = now
        self.requeue(pending)

    def signal(self, key: WakeKey, node: Node | None = None) -> None:
        nodes = self.signalled.setdefault(key, [])
        if node is not None and node not in nodes:
            nodes.append(node)
            if len(nodes) > _MOST_NODES_A_SIGNAL:
                nodes.clear()
                self._retry_sets([s for each in self.pending.values() for s in each.listed.get(key, {})])
        if (sleepers := self._sleepers.get(key)) is not None:
            self._retry_sets([blocked_set for blocked_set in sleepers if blocked_set.reason not in _MEASURED])
            for blocked_set in sleepers:
                blocked_set.pending.open[blocked_set] = None
                self.requeue(blocked_set.pending)
        for pending in self._watchers.get(key, ()):
            self.requeue(pending)

    def watch(self, pending: PendingQueue, keys: list[WakeKey]) -> None:
        """Have the queue asked when any of these is signalled, in place of those that it watched before."""
        for key in pending.watched:
            del self._watchers[key][pending]
            if not self._watchers[key]:
                del self._watchers[key]
        pending.watched = keys
        for key in keys:
            self._watchers.setdefault(key, {})[pending] = None

    def relist(self, pending: PendingQueue, *, every_set: bool) -> None:
        listed = [each for sets in pending.listed.values() for each in sets] if every_set else list(pending.unlisted)
        for blocked_set in listed:
            self.wait_lists.enter(blocked_set)
        pending.unlisted.clear()

    def _retry_sets(self, blocked_sets: Iterable[BlockedSet]) -> None:
        for blocked_set in blocked_sets:
            for members in blocked_set.index.items():
                self.retry(members)

    def _leave_class(self, members: EquivalenceClass, workload: Workload) -> None:
        if members.first is not workload:
            del (members.later or {})[workload.uid]
        elif (following := members.pop_next()) is None:
            self._dissolve(members)
        else:
            members.lead_by(following)

    def _dissolve(self, members: EquivalenceClass) -> None:
        self.file(members, [])
        self._give_owner(members, None)
        pending = members.pending
        del pending.classes[members.key]
        if members.application is not None:
            del pending.by_application[members.application][members]
            if not pending.by_application[members.application]:
                del pending.by_application[members.application]

    def _set_for(self, pending: PendingQueue, blocked: Blocked, is_holder: bool) -> BlockedSet:
        key = (
            blocked.reason,
            blocked.wakes_on,
            tuple(blocked.needs),
            blocked.flavor,
            blocked.resources,
            blocked.level,
            blocked.wanted,
            is_holder,
        )
        table = pending.limit_sets if blocked.reason in why.OUT_OF_LINE else pending.sets
        blocked_set = table.get(key)
        if blocked_set is None:
            self._sets_made += 1
            blocked_set = table[key] = BlockedSet(pending, key, blocked, is_holder, self._sets_made)
            blocked_set.is_listed = is_shared(blocked, pending.queue)
            self._woken_by(blocked_set).setdefault(blocked.wakes_on, {})[blocked_set] = None
            self.sets_on_nodes += blocked.wanted is not None
        return blocked_set

    def _drop(self, blocked_set: BlockedSet) -> None:
        pending, wakes_on, by_key = blocked_set.pending, blocked_set.like.wakes_on, self._woken_by(blocked_set)
        del (pending.limit_sets if blocked_set.reason in why.OUT_OF_LINE else pending.sets)[blocked_set.key]
        del by_key[wakes_on][blocked_set]
        if not by_key[wakes_on]:
            del by_key[wakes_on]
        self.sets_on_nodes -= blocked_set.like.wanted is not None
        self.wait_lists.leave(blocked_set)
        pending.open.pop(blocked_set, None)
        pending.unlisted.pop(blocked_set, None)

    def _woken_by(self, blocked_set: BlockedSet) -> dict[WakeKey, dict[BlockedSet, None]]:
        return blocked_set.pending.listed if blocked_set.is_listed else self._sleepers
