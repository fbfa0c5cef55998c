"""The simple model that the engine's shelves, gates and bounds must agree with: try everyone, every time."""

from contextlib import contextmanager
from unittest import mock

from fairlog.engine.deciding import backfill, claims, contest, offers, scheduling
from fairlog.engine.deciding.reserving import expected_start_ms
from fairlog.engine.workloads import HELD


def _line(state, line):
    """By rank, less those whom their owner's limit holds and, under Backfill, those who could never fit."""
    queue = line.queue
    waiting = sorted((each for each in state.by_uid.values() if each.line is line), key=lambda each: each.rank)
    for workload in waiting:
        line.fitting, line.shadow = (), None
        if workload.claim and workload.claim.kind == HELD:
            if queue.policy.strategy == "StrictFIFO":
                return
        elif not any(state.owners.shortfalls(workload, queue)) and (
            queue.policy.strategy != "Backfill" or backfill.could_ever_fit(state, line, workload)
        ):
            yield workload


def _offer(state, workload, queue):
    offer = offers.admission_offer(state, workload, queue, preempts=queue.preempts and workload.may_preempt)
    if offer is None and offers.may_reserve(state, workload) and offers.is_its_turn_to_reserve(workload):
        return offers.reservation_offer(state, workload, queue)
    return offer


def _head(state, line):
    queue, waiting = line.queue, list(_line(state, line))
    if queue.policy.strategy == "BestEffortFIFO":
        return next(filter(None, (_offer(state, each, queue) for each in waiting)), None)
    offer = _offer(state, waiting[0], queue) if waiting else None
    if offer or queue.policy.strategy == "StrictFIFO" or not waiting:
        return offer
    shadow = backfill.shadow_of(state, line, waiting[0])
    for later in waiting[1:] if shadow else ():
        also = None if shadow.is_gone_by_then(state, later) else shadow.trial
        if offer := offers.admission_offer(state, later, queue, preempts=False, also=also):
            return offer
    return None


class _Contest:
    def __init__(self, state):
        self.state = state

    def best_offer(self):
        state = self.state
        heads = [offer for queue in state.queues.values() if queue.active and (offer := _head(state, queue.line))]
        if heads and state.catalog.settings.fair_sharing:
            return contest.knock_out(state, heads)
        return min(heads, key=lambda offer: (offer.height, offer.rank), default=None)


def _stir_everything(state):
    state.wakeups.everything = False
    state.wakeups.holds_due = state.wakeups.holds_in_doubt = True
    state.wakeups.stirred = {queue.line: None for queue in state.queues.values() if queue.line}
    for reservation in state.reservations:
        reservation.expected_start_ms = expected_start_ms(state, reservation)


def _first_in_line(state, line):
    first = next(_line(state, line), None)
    return first and mock.Mock(first=first)


@contextmanager
def exhaustively():
    with (
        mock.patch.multiple(scheduling, Contest=_Contest, stir_lines=_stir_everything),
        mock.patch.multiple(claims, first_in_line=_first_in_line, _promising_holds=lambda state: state.holds),
    ):
        yield
