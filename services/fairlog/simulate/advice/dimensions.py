"""The ways in which a policy can differ. Each yields the neighbours of a trial, the boldest first.

A neighbour is only the objects that change. One that the pool would refuse is dropped by the search.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

from msgspec.structs import replace

from fairlog.simulate.advice.quotas import apportioned, nominals, step_of, with_each_quota, with_nominals
from fairlog.simulate.advice.scores import Score
from fairlog.simulate.prices import Cell
from fairlog.simulate.setup import Setup
from fairlog.simulate.summary import NO_TEAM
from fairlog_schemas import events as ev
from fairlog_schemas.events import ClusterQueueSet
from fairlog_schemas.quantity import Quantity

Neighbours = Iterator[Sequence[ev.ConfigEvent]]
Dimension = Callable[[Setup, Score], Neighbours]
Change = Callable[[ClusterQueueSet], ClusterQueueSet]

_COHORT = "shared"
_MOST_TEAMS = 4
_MOST_TRADERS = 4


def strategies(setup: Setup, score: Score) -> Neighbours:
    choices = ("Backfill", "BestEffortFIFO", "StrictFIFO")
    return _for_all_and_then_each(setup, score, [partial(replace, strategy=each) for each in choices])


def borrowing(setup: Setup, score: Score) -> Neighbours:
    """Without limit, up to the queue's own quota again, or not at all; and with or without taking it back."""
    cohorts = {queue.cohort for queue in setup.cluster_queues.values() if queue.cohort}
    cohort = cohorts.pop() if len(cohorts) == 1 else _COHORT

    def changed(queue: ClusterQueueSet, times: int | None, reclaim: str) -> ClusterQueueSet:
        def limit(nominal: Quantity) -> Quantity | None:
            return None if times is None else Quantity.from_milli(times * nominal.milli)

        limited = with_each_quota(queue, lambda _, quota: replace(quota, borrowing_limit=limit(quota.nominal)))
        return replace(limited, cohort=queue.cohort or cohort, preemption=replace(queue.preemption, reclaim=reclaim))

    choices = [*product((None, 1), ("Never", "Any")), (0, "Never")] if len(setup.cluster_queues) > 1 else []
    return _for_all_and_then_each(setup, score, [partial(changed, times=times, reclaim=how) for times, how in choices])


def quotas(setup: Setup, score: Score) -> Neighbours:
    """Each total stays. Shares follow use, or else go from the queues that wait least to those that wait most."""
    queues = _longest_waiting_first(setup, score)
    totals = sum((Counter(nominals(queue)) for queue in queues), Counter[Cell]())
    used = {queue.name: score.held_by_queue.get(queue.name, Counter()) for queue in queues}
    by_use = {}
    for cell, total in totals.items():
        if any((weights := {q.name: used[q.name][cell] for q in queues if cell in nominals(q)}).values()):
            by_use[cell] = apportioned(total, weights, step_of(cell[1]))
    yield [with_nominals(q, {cell: shares.get(q.name, 0) for cell, shares in by_use.items()}) for q in queues]
    flavors = [[cell for cell in totals if cell[0] == flavor] for flavor in dict.fromkeys(cell[0] for cell in totals)]
    bundles = flavors + [[cell] for cells in flavors if len(cells) > 1 for cell in cells]
    for halvings, cells in product(range(2, 8), bundles):
        for taker, giver in product(queues[:_MOST_TRADERS], queues[::-1][:_MOST_TRADERS]):
            if taker is not giver:
                yield _traded(taker, giver, {cell: totals[cell] >> halvings for cell in cells})


def teams(setup: Setup, score: Score) -> Neighbours:
    """Cuts a lone queue into one for each of the largest teams and one for the rest, which lend to each other."""
    if len(setup.cluster_queues) != 1 or setup.has_rules or len(score.held_by_team) < 2:
        return
    (whole,) = setup.cluster_queues.values()
    held, taken = score.held, {NO_TEAM, "default", whole.name, *(queue.name for queue in setup.local_queues)}
    sizes = {team: max(cells[c] / held[c] for c in held) for team, cells in score.held_by_team.items() if held}
    names = sorted(sorted(sizes.keys() - taken), key=lambda team: -sizes[team])[:_MOST_TEAMS]
    by_use, even = {}, {}
    for cell, total in nominals(whole).items():
        weights = {name: score.held_by_team[name][cell] for name in names}
        weights[whole.name] = max(1, held[cell] - sum(weights.values()))
        by_use[cell] = apportioned(total, weights, step_of(cell[1]))
        even[cell] = apportioned(total, dict.fromkeys(weights, 1), step_of(cell[1]))
    ways = [ev.LocalQueueSet(name=name, cluster_queue=name) for name in names]
    ways.append(ev.LocalQueueSet(name="default", cluster_queue=whole.name))
    for reclaim, shares in product(("Never", "Any") if names and whole.quotas else (), (by_use, even)):
        lender = replace(whole, cohort=whole.cohort or _COHORT, preemption=replace(whole.preemption, reclaim=reclaim))
        cut = {name: {cell: each[name] for cell, each in shares.items()} for name in (*names, whole.name)}
        yield [*(replace(with_nominals(lender, amounts), name=name) for name, amounts in cut.items()), *ways]


def protection(setup: Setup, score: Score) -> Neighbours:
    """A minimum run time of an hour, ten minutes, a minute or none, where anything preempts."""
    policies = [queue.preemption for queue in setup.cluster_queues.values()]
    preempts = any((each.within_queue, each.reclaim) != ("Never", "Never") for each in policies)
    choices = (3600, 600, 60, None) if preempts else ()
    return _for_all_and_then_each(setup, score, [partial(replace, min_runtime_s=each) for each in choices])


DIMENSIONS: dict[str, Dimension] = {
    "strategy": strategies,
    "borrowing": borrowing,
    "quotas": quotas,
    "teams": teams,
    "min-runtime": protection,
}


def _for_all_and_then_each(setup: Setup, score: Score, changes: Sequence[Change]) -> Neighbours:
    queues = _longest_waiting_first(setup, score)
    for chosen in (queues, *([queue] for queue in queues)):
        for change in changes:
            yield [change(queue) for queue in chosen]


def _longest_waiting_first(setup: Setup, score: Score) -> list[ClusterQueueSet]:
    return sorted(setup.cluster_queues.values(), key=lambda queue: -score.mean_wait_ms_by_queue.get(queue.name, 0))


def _traded(taker: ClusterQueueSet, giver: ClusterQueueSet, amounts: dict[Cell, int]) -> list[ClusterQueueSet]:
    has, gives = nominals(taker), nominals(giver)
    moved = {
        cell: min(gives[cell], max(1, amount // step_of(cell[1])) * step_of(cell[1]))
        for cell, amount in amounts.items()
        if cell in has and cell in gives
    }
    return [
        with_nominals(taker, {cell: has[cell] + amount for cell, amount in moved.items()}),
        with_nominals(giver, {cell: gives[cell] - amount for cell, amount in moved.items()}),
    ]
