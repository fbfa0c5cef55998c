"""Who is first in a ClusterQueue's line, and which of the queues' heads goes first."""

from collections.abc import Callable, Iterable

from fairlog.engine.model.fit_index import Key
from fairlog.engine.model.overlay import Overlay
from fairlog.engine.model.state import State
from fairlog.engine.model.tree import Queue
from fairlog.engine.model.workloads import Workload
from fairlog.engine.rules import empty_pool, limits
from fairlog.engine.rules.blocked import CONFIGURATION, TOO_LARGE, Blocked, are_certain
from fairlog.engine.rules.fair_share import admission_key, present_standing
from fairlog.engine.rules.nomination import Nomination
from fairlog.engine.rules.usage_order import place_of


def in_line(state: State, queue: Queue) -> list[Workload]:
    """In order, less the preemptors, who have been seen to, and those at their owner's limit."""
    waiting = [each for each in state.waiting_in(queue) if not (each.is_preempting or limits.check(state, each, queue))]
    return sorted(waiting, key=lambda each: place_of(state, each, queue))


def is_ahead(state: State, one: Workload, other: Workload, queue: Queue) -> bool:
    return place_of(state, one, queue) < place_of(state, other, queue)


def too_large(state: State, workload: Workload, queue: Queue) -> Blocked | None:
    """A Backfill line passes over work that could never fit."""
    if queue.strategy != "Backfill" or empty_pool.could_ever_fit(state, workload, queue):
        return None
    blocked = Blocked(TOO_LARGE, CONFIGURATION)
    blocked.is_certain = are_certain(empty_pool.check(state, workload, queue, workload.shape.units))
    return blocked


def first_of(state: State, queue: Queue, line: Iterable[Workload]) -> Workload | None:
    """Of a StrictFIFO or Backfill line. A strict one has none while a preemptor heads it."""
    for workload in line:
        if queue.strategy == "StrictFIFO":
            for hold in state.claims[queue.root].holds:
                if hold.queue is queue and is_ahead(state, hold.workload, workload, queue):
                    return None
        if too_large(state, workload, queue) is None:
            return workload
    return None


def best_of(state: State, heads: list[Nomination]) -> Nomination | None:
    """The lowest borrowing height and then rank, or under fair sharing the winner of the tournament."""
    admissions = [head for head in heads if not head.reserves]
    if state.catalog.fair_sharing and len(admissions) > 1:
        return _tournament(state, admissions)
    best: Nomination | None = None  # min() with a key would leave compiled code for each head
    for head in heads:
        if best is None or head.height < best.height or (head.height == best.height and head.rank < best.rank):
            best = head
    return best


def by_present_share(
    state: State, queues: list[Queue], head_of: Callable[[Queue], Nomination | None]
) -> Nomination | None:
    """The head of the first queue that has one, going down the tree to the lowest share, and then by name."""
    reserving: list[Nomination] = []
    paths = {
        queue: [(present_standing(state, level), level.id) for level in queue.path[-2::-1] or [queue]]
        for queue in queues
    }
    for queue in sorted(paths, key=paths.__getitem__):
        head = head_of(queue)
        if head is not None and not head.reserves:
            return head
        reserving += [] if head is None else [head]
    return best_of(state, reserving)


def key_at(state: State, head: Nomination, level: Queue) -> Key:
    """How a head competes under fair sharing for a queue on its path, with its request added there."""
    if head.overlay is None:
        own = head.workload.claim
        head.overlay = Overlay(state, planned_only=True).without([] if own is None else [own])
        head.overlay.add_charges(head.queue, head.charges, 1)
    return admission_key(head.overlay, level, head.charges), *head.rank


def top_of(queue: Queue) -> Queue:
    """The level at which a queue's tree meets the others: just below its root."""
    return queue.path[-2] if len(queue.path) > 1 else queue


def _tournament(state: State, heads: list[Nomination]) -> Nomination:
    """Each cohort compares its children's winners, from the leaves up, and so do the trees."""
    winners = {head.queue: head for head in heads}
    cohorts: dict[Queue, dict[Queue, None]] = {}
    for head in heads:
        for child, cohort in zip(head.queue.path, head.queue.path[1:-1], strict=False):
            cohorts.setdefault(cohort, {})[child] = None
    for cohort in sorted(cohorts, key=lambda each: each.height):
        winners[cohort] = winners[min(cohorts[cohort], key=lambda child: key_at(state, winners[child], child))]
    tops = {top_of(head.queue): None for head in heads}
    return winners[min(tops, key=lambda top: key_at(state, winners[top], top))]
