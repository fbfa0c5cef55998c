"""In a large pool, preemptors take turns, so that an event costs a few searches for victims and not one for everybody.

A workload searches in the entry in which it is submitted or updated. Work that would fit its queue's unused nominal
quota searches when some of the queue's work ends unpreempted, and at one tick in every round. The first in line
searches in one round out of a few. Both also search when their queue is configured. Each such turn ends after a few
failures, and a request that has failed is not tried again in that entry. After every change, ticks are due until
everyone has had a turn.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Final

from fairlog.engine.model.accounts import Account
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Workload
from fairlog.engine.rules import admission, empty_pool, limits, ordering, quota
from fairlog.engine.rules.flavors import plan_to_start
from fairlog.engine.rules.large_pools import is_large
from fairlog.engine.rules.nomination import Nomination

FAILURES_AMONG_NEW_WORK: Final = 4
FAILURES_WITHIN_NOMINAL: Final = 8
FAILURES_AT_THE_FRONT: Final = 1
MISFITS_AT_THE_FRONT: Final = 8  # requests that no eviction could help, which would take every turn of those behind
QUEUES_A_TICK: Final = 2  # or as many more as end a round within LONGEST_ROUND
LONGEST_ROUND: Final = 30  # ticks
ROUNDS_FOR_THE_FRONT: Final = 4
TICK_INTERVAL_MS: Final = 1000

Line = Callable[[Queue], Iterable[Workload]]


def ticks_in_a_round(state: State) -> int:
    return min(LONGEST_ROUND, -(-len(state.preempting_queues()) // QUEUES_A_TICK))


def next_tick_ms(state: State) -> int | None:
    """When the next tick of a round is due, if some queue has had no turn since the last change."""
    if not is_large(state) or state.idle_ticks >= ROUNDS_FOR_THE_FRONT * ticks_in_a_round(state):
        return None
    if not any(queue.waiting for queue in state.preempting_queues()):
        return None
    return state.time_ms if state.tick_ms is None else max(state.time_ms, state.tick_ms + TICK_INTERVAL_MS)


def ticks_until_its_turn(state: State, queue: Queue, *, is_within_nominal: bool) -> int:
    period = ticks_in_a_round(state) * (1 if is_within_nominal else ROUNDS_FOR_THE_FRONT)
    return (state.preempting_queues().index(queue) - state.ticks - 1) % period + 1


def has_turns(state: State) -> bool:
    agenda = state.agenda
    return bool(state.preempting_queues()) and bool(
        agenda.ticked or agenda.submitted or agenda.relieved or agenda.configured
    )


def is_owed_quota(queue: Queue) -> bool:
    """Whether it has any that it could lend and take back."""
    return queue.reclaims and queue.parent is not None and any(account.total for account in queue.accounts.values())


def is_within_nominal(state: State, workload: Workload, queue: Queue) -> bool:
    """Whether it would start on empty nodes, with only the quota that its queue has and does not use.

    A resource of which the queue has no quota at all is left aside, as long as it has some of another.
    """
    overlay = _UnusedNominal(state, workload)
    plan = plan_to_start(overlay, workload, queue)
    plan.keeps_reasons = False
    if not plan.make(empty_pool.choosing_order(state, workload, queue)):
        return False
    # A guarantee does not bound a plan, so it is checked here.
    return quota.fits(overlay, queue, plan.charges) and any(queue.account(key).total for key in plan.charges)


class _UnusedNominal(Overlay):
    def __init__(self, state: State, workload: Workload) -> None:
        super().__init__(state, empty=True)
        self._real = Overlay(state, planned_only=True).without([] if workload.claim is None else [workload.claim])

    def free(self, account: Account) -> int:
        return account.total - self._real.used(account) if account.total else super().free(account)


class _Turn:
    def __init__(
        self, queue: Queue, failures: int, line: Line, *, misfits: int = 0, is_within_nominal: bool = False
    ) -> None:
        self.queue = queue
        self.most_failures = failures
        self.most_misfits = misfits
        self.line = line
        self.is_within_nominal = is_within_nominal


class Turns:
    """Those of one entry. `in_line` gives a queue's line, and `within_nominal` at least the part that is so."""

    def __init__(self, state: State, in_line: Line, within_nominal: Line) -> None:
        self._state = state
        self._in_line = in_line
        self._failed: set[object] = set()
        self._within_nominal: dict[object, bool] = {}
        self._new: dict[Queue, list[Workload]] = {}
        for workload in sorted(state.agenda.submitted, key=lambda each: each.rank):
            if workload.queued_in is not None and workload.queued_in.active and workload.queued_in.preempts:
                self._new.setdefault(workload.queued_in, []).append(workload)
        in_this_tick, agenda = _queues_of_this_tick(state, 1), state.agenda
        relieved = _waiting(in_this_tick + agenda.configured + agenda.relieved)
        owed = [queue for queue in relieved if is_owed_quota(queue)]
        fronts = _waiting(_queues_of_this_tick(state, ROUNDS_FOR_THE_FRONT) + agenda.configured)
        self._turns = [_Turn(q, FAILURES_WITHIN_NOMINAL, within_nominal, is_within_nominal=True) for q in owed]
        self._turns += [_Turn(queue, FAILURES_AMONG_NEW_WORK, self._new_work) for queue in self._new]
        self._turns += [_Turn(queue, FAILURES_AT_THE_FRONT, in_line, misfits=MISFITS_AT_THE_FRONT) for queue in fronts]
        self._turns.reverse()

    def nominate(self) -> Nomination | None:
        """The next preemption. None if there is no more, or if the next in turn fits and must first meet the heads."""
        while self._turns:
            found = self._nominate(self._turns[-1])
            if found is not None:
                return found if found.victims else None
            self._turns.pop()
        return None

    def _nominate(self, turn: _Turn) -> Nomination | None:
        state, queue = self._state, turn.queue
        line = turn.line(queue)
        if queue.strategy != "BestEffortFIFO":
            first = ordering.first_of(state, queue, self._in_line(queue))
            is_its_turn = first is not None and (turn.line != self._new_work or first in self._new[queue])
            line = [first] if first is not None and is_its_turn else []
        passed_over: set[object] = set()
        misfits = 0
        for workload in line:
            request = _request_of(state, workload, queue)
            if request in passed_over or not admission.may_preempt(workload, queue):
                continue
            passed_over.add(request)
            if turn.is_within_nominal and not self._is_within_nominal(request, workload, queue):
                continue
            if request not in self._failed:
                found = admission.nominate(state, workload, queue, True)
                if isinstance(found, Nomination):
                    return found
                self._failed.add(request)
            if misfits < turn.most_misfits and _is_misfit(state, workload, queue):
                misfits += 1
            if len(passed_over & self._failed) >= turn.most_failures + misfits:
                break
        return None

    def _is_within_nominal(self, request: object, workload: Workload, queue: Queue) -> bool:
        question = (request, queue.version)
        if question not in self._within_nominal:
            self._within_nominal[question] = is_within_nominal(self._state, workload, queue)
        return self._within_nominal[question]

    def _new_work(self, queue: Queue) -> Iterable[Workload]:
        waiting = (each for each in self._new[queue] if each.queued_in is queue and not each.is_preempting)
        return (each for each in waiting if not limits.check(self._state, each, queue))


def _is_misfit(state: State, workload: Workload, queue: Queue) -> bool:
    return bool(empty_pool.check(state, workload, queue, empty_pool.choosing_order(state, workload, queue)))


def _request_of(state: State, workload: Workload, queue: Queue) -> object:
    """Equal where a search for one would go as that for the other."""
    by_windows = bool(state.windows) and (workload.user, workload.groups, workload.max_runtime_s)
    return (
        queue,
        workload.shape.key,
        workload.priority,
        workload.avoid_nodes,
        workload.claim,
        workload.failed_flavors,
        by_windows,
    )


def _queues_of_this_tick(state: State, rounds: int) -> list[Queue]:
    period = rounds * ticks_in_a_round(state)
    return state.preempting_queues()[state.ticks % period :: period] if state.agenda.ticked else []


def _waiting(queues: list[Queue]) -> list[Queue]:
    chosen = {queue.name: queue for queue in queues if queue.active and queue.preempts and queue.waiting}
    return [chosen[name] for name in sorted(chosen)]
