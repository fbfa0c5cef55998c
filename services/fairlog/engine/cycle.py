"""The scheduling pass, plainly: after each event, try every waiting workload in order, until nothing more can be done.

This is the definition of what the scheduler does. The index subclasses `PlainPass` only to skip tries that must fail.
"""

from collections.abc import Iterable

from fairlog.engine.follow_up import update_lines
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import HELD, Attempt, Claim, Workload
from fairlog.engine.recorder import Recorder
from fairlog.engine.rules import heads, holds, limits, ordering, reservation
from fairlog.engine.rules.admission import has_its_room
from fairlog.engine.rules.backfill import Backfill
from fairlog.engine.rules.blocked import Blocked
from fairlog.engine.rules.large_pools import goes_by_present_share, is_large
from fairlog.engine.rules.nomination import Nomination
from fairlog.engine.rules.turns import Turns, has_turns
from fairlog_schemas.decisions import Held, Reserved


class PlainPass:
    def __init__(self, state: State) -> None:
        self.state = state

    def run(self, recorder: Recorder) -> None:
        state = self.state
        turns = Turns(state, self.in_line, self.within_nominal) if is_large(state) and has_turns(state) else None
        while True:
            self.catch_up()
            # 1. End a reservation that no longer stands. The end of one may be enough for the others.
            if state.reservations and (void := self._worst_void_reservation()) is not None:
                recorder.give_up(void)
                continue
            # 2. A preemptor whose room is ready goes before all others.
            if state.holds and self._see_to_holds(recorder):
                continue
            # 3. Each queue nominates its head. The best is taken, unless a preemptor whose turn it is goes before it.
            preemptor = None if turns is None else turns.nominate()
            best = self.best_head()
            if preemptor is not None:
                best = _earlier(state, preemptor, best)
            if best is None:
                return
            _act(recorder, best)

    def head_of(self, queue: Queue) -> Nomination | None:
        """The first in the queue's line who can do something, as far as its strategy lets anyone pass."""
        state = self.state
        if queue.strategy == "BestEffortFIFO":
            for workload in self.worth_trying(queue, None):
                if (head := self._if_nominated(workload, heads.nominate(state, workload, queue))) is not None:
                    return head
            return None
        first = self.first_in_line(queue)
        if first is None:
            return None
        head = (
            self._if_nominated(first, heads.nominate(state, first, queue))
            if self.is_worth_trying(first, queue)
            else None
        )
        if head is not None or queue.strategy == "StrictFIFO":
            return head
        backfill = self.backfill(queue, first)
        for later in self.worth_trying(queue, backfill):
            if not ordering.is_ahead(state, first, later, queue):
                continue
            if (head := self._if_nominated(later, backfill.nominate(later))) is not None:
                return head
        return None

    # The index narrows each of these.

    def catch_up(self) -> None:
        if self.state.touched_reservations:
            reservation.update_expected_starts(self.state)

    def doubtful_reservations(self) -> list[Claim]:
        return list(self.state.reservations)

    def doubtful_holds(self) -> list[Claim]:
        return list(self.state.holds)

    def promising_holds(self) -> list[Claim]:
        return list(self.state.holds)

    def best_head(self) -> Nomination | None:
        queues = [queue for queue in self.state.queues.values() if queue.active and queue.waiting]
        if goes_by_present_share(self.state):
            return ordering.by_present_share(self.state, queues, self.head_of)
        return ordering.best_of(self.state, [head for queue in queues if (head := self.head_of(queue)) is not None])

    def in_line(self, queue: Queue) -> Iterable[Workload]:
        return ordering.in_line(self.state, queue)

    def within_nominal(self, queue: Queue) -> Iterable[Workload]:
        return self.in_line(queue)

    def worth_trying(self, queue: Queue, backfill: Backfill | None) -> Iterable[Workload]:
        return self.in_line(queue)

    def is_worth_trying(self, first: Workload, queue: Queue) -> bool:
        return True

    def first_in_line(self, queue: Queue) -> Workload | None:
        return ordering.first_of(self.state, queue, self.in_line(queue))

    def backfill(self, queue: Queue, first: Workload) -> Backfill:
        return Backfill(self.state, queue, first)

    def note_blocked(self, workload: Workload, blockers: list[Blocked]) -> None:
        """The plain pass remembers nothing."""

    def _if_nominated(self, workload: Workload, found: Nomination | list[Blocked]) -> Nomination | None:
        if isinstance(found, Nomination):
            return found
        self.note_blocked(workload, found)
        return None

    def _worst_void_reservation(self) -> Claim | None:
        for claim in _worst_first(self.doubtful_reservations()):
            if not reservation.still_stands(self.state, claim):
                return claim
            if claim.queue.strategy != "BestEffortFIFO" and self.first_in_line(claim.queue) is not claim.workload:
                return claim
        return None

    def _see_to_holds(self, recorder: Recorder) -> bool:
        """Give up those that can no longer be honoured, and let one be used. Return whether anything changed."""
        before = len(recorder.decisions)
        for hold in _worst_first(self.doubtful_holds()):
            if not holds.still_stands(self.state, hold):
                recorder.give_up(hold)
        if (nomination := holds.nominate(self.state, self.promising_holds(), self.in_line)) is not None:
            _act(recorder, nomination)
        return len(recorder.decisions) > before


def _worst_first(claims: list[Claim]) -> list[Claim]:
    return sorted(claims, key=lambda claim: claim.workload.rank, reverse=True) if len(claims) > 1 else claims


def _earlier(state: State, preemptor: Nomination, head: Nomination | None) -> Nomination | None:
    if head is None or head.reserves:
        return preemptor
    if head.queue is preemptor.queue:
        return head if ordering.is_ahead(state, head.workload, preemptor.workload, head.queue) else preemptor
    return ordering.best_of(state, [preemptor, head])


def _act(recorder: Recorder, nomination: Nomination) -> None:
    state, workload, queue, pod_sets = recorder.state, nomination.workload, nomination.queue, nomination.assignments
    key, uid = workload.key, workload.uid
    group = limits.group_for(state, workload, queue)
    for displaced in nomination.displaced:
        recorder.give_up(displaced)
    if workload.claim is not None:
        recorder.give_up(workload.claim)
    if nomination.reserves:
        nodes = tuple(sorted({name for assignment in pod_sets for name in assignment.nodes}))
        recorder.record(Reserved(workload=key, uid=uid, cluster_queue=queue.name, nodes=nodes, pod_sets=pod_sets))
        return
    if nomination.victims:
        for victim, rule in nomination.victims.items():
            if isinstance(victim, Attempt):
                recorder.evict(victim, "preempted", key, rule)
            else:
                recorder.give_up(victim, key)
        update_lines(recorder)
        if state.in_transit and not has_its_room(Overlay(state), Claim(HELD, workload, queue, pod_sets)):
            recorder.record(Held(workload=key, uid=uid, cluster_queue=queue.name, group=group, pod_sets=pod_sets))
            return
    recorder.start(workload, queue, pod_sets, group)
