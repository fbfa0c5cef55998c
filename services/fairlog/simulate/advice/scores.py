"""What a search needs to know of a run."""

from collections import Counter, defaultdict
from math import isnan, nan
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct

from fairlog.simulate.outcomes import Outcomes
from fairlog.simulate.prices import Cell
from fairlog.simulate.summary import Summary, by_resource


class Measures(Struct, frozen=True, kw_only=True):
    """`lost_share` is the part of what was held that evictions undid, of the resource where that is greatest."""

    cannot_run: int
    mean_wait_s: float
    p95_wait_s: float
    fairness: float | None
    lost_share: float


class Score(NamedTuple):
    """What was held is in thousandths times milliseconds."""

    measures: Measures
    cannot_run: frozenset[int]
    held_by_queue: dict[str, Counter[Cell]]
    held_by_team: dict[str, Counter[Cell]]
    mean_wait_ms_by_queue: dict[str, float]

    @property
    def held(self) -> Counter[Cell]:
        return sum(self.held_by_queue.values(), Counter[Cell]())


def score_of(run: Outcomes, summary: Summary, ignored: frozenset[int]) -> Score:
    """The waits of the `ignored` jobs do not count, so that a policy is not blamed for letting them run."""
    cannot_run = frozenset(job for job, wait_ms in enumerate(run.wait_ms) if isnan(wait_ms))
    for job in ignored:
        run.note_job(job, nan)
    held: defaultdict[str, Counter[Cell]] = defaultdict(Counter)
    waits_ms: defaultdict[str, list[float]] = defaultdict(list)
    for job, holding, start_ms, end_ms in run.spells():
        for flavor, resource, amount in holding.cells:
            held[holding.queue][flavor, resource] += amount * (end_ms - start_ms)
        if not isnan(run.wait_ms[job]):
            waits_ms[holding.queue].append(run.wait_ms[job])
    figures, totals = summary.figures(run), by_resource(sum(held.values(), Counter[Cell]()))
    measures = Measures(
        cannot_run=len(cannot_run),
        mean_wait_s=figures.wait_s.mean if figures.wait_s else 0,
        p95_wait_s=figures.wait_s.p95 if figures.wait_s else 0,
        fairness=figures.fairness,
        lost_share=round(
            max((lost / totals[name] for name, lost in run.lost_ms.items() if totals[name]), default=0), 6
        ),
    )
    mean_waits_ms = {queue: fmean(listed) for queue, listed in waits_ms.items()}
    return Score(measures, cannot_run, dict(held), dict(summary.held_by_team(run)), mean_waits_ms)
