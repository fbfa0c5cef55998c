"""What makes one policy better than another."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fairlog.simulate.advice.scores import Measures
from fairlog.simulate.advice.workers import Trial

_LONGER_WAIT_ALLOWED = 1.1  # for another gain; all teams would fare alike if all waited for ever


class Measure(NamedTuple):
    """Less `badness` is better. A difference within `noise` of today's is none."""

    better: str
    worse: str
    badness: Callable[[Measures], float]
    noise: Callable[[float], float]

    def gain(self, measures: Measures, today: Measures) -> int:
        """1 if it is better than today, -1 if it is worse, and else 0."""
        before, after = self.badness(today), self.badness(measures)
        return 0 if abs(before - after) <= self.noise(before) else 1 if after < before else -1


WAITS = Measure("shorter waits", "longer waits", lambda m: m.mean_wait_s, lambda today: today / 100)
FAIRNESS = Measure("more fairness", "less fairness", lambda m: -(m.fairness or 1), lambda _: 0.01)
LOSS = Measure("fewer lost hours", "more lost hours", lambda m: m.lost_share, lambda today: today / 100)
JOBS = Measure("more jobs that can run", "fewer jobs that can run", lambda m: m.cannot_run, lambda _: 0)
MEASURES = (WAITS, FAIRNESS, LOSS, JOBS)


class Aim(NamedTuple):
    """The best in `measure`, among those that it `allows` beside today's."""

    name: str
    measure: Measure
    allows: Callable[[Measures, Measures], bool]

    def best(self, trials: Sequence[Trial], today: Measures) -> Trial:
        """A tie goes to the shorter waits, and then to the earlier, which is nearer to today."""
        allowed = (trial for trial in trials if self.allows(trial.score.measures, today))
        return min(
            allowed, key=lambda trial: [each.badness(trial.score.measures) for each in (self.measure, *MEASURES)]
        )


def _waits_little_longer(measures: Measures, today: Measures) -> bool:
    return measures.mean_wait_s <= today.mean_wait_s * _LONGER_WAIT_ALLOWED


AIMS = (
    Aim("shortest-waits", WAITS, lambda *_: True),
    Aim("no-worse", WAITS, lambda measures, today: all(each.gain(measures, today) >= 0 for each in MEASURES)),
    Aim("fairest", FAIRNESS, _waits_little_longer),
    Aim("least-lost", LOSS, _waits_little_longer),
    Aim("most-jobs", JOBS, lambda *_: True),
)


def is_as_good(one: Trial, other: Trial) -> bool:
    return all(each.badness(one.score.measures) <= each.badness(other.score.measures) for each in MEASURES)
