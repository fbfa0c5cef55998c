"""Finds the least hardware with which the waits meet a goal."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from fairlog.configuration.objects import Objects
from fairlog.errors import InputError
from fairlog.simulate.advice.hardware import kinds_in
from fairlog.simulate.advice.workers import Trial, Workers
from fairlog.simulate.setup import Setup
from fairlog.simulate.summary import by_resource

Units = tuple[int, ...]  # of each kind
MOST_GROWTH = 64
_MOST_NODES = 20_000


class Sizing:
    """All kinds grow together until the goal is met. They then shrink together, and last one by one.

    `least` is the smallest so far that meets the goal, and runs every job that more hardware would run.
    """

    def __init__(self, today: Trial, goal_s: float, wanted_labels: Collection[str]) -> None:
        self._today, self._goal_s = today, goal_s
        self._resources = by_resource(today.score.held).keys() & Setup(today.configuration.values()).capacity().keys()
        self.kinds = kinds_in(today.configuration, self._resources, wanted_labels)
        if not self.kinds:
            raise InputError("there is no hardware to size; give the policy quotas or nodes, or give --capacity")
        self.trials: dict[Units, Trial | None] = {tuple(kind.today for kind in self.kinds): today}
        self.least: Units | None = None
        self._hopeless = today.score.cannot_run

    def run(self, workers: Workers) -> None:
        percent = self._grow(workers)
        if self.least is not None and len(self.kinds) > 1:
            self._shrink(workers, percent, self._scaled)
        for index in range(len(self.kinds)):
            if (now := self.least) is not None:
                self._shrink(workers, now[index], partial(_with_one_changed, now, index))

    def _grow(self, workers: Workers) -> int:
        """Returns the percentage of today's that `least` is."""
        percent = found = 100
        nodes = len(Setup(self._today.configuration.values()).nodes)
        while percent <= 100 * MOST_GROWTH and (percent == 100 or nodes * percent <= 100 * _MOST_NODES):
            (trial,) = self._try(workers, [units := self._scaled(percent)])
            if trial and trial.score.cannot_run < self._hopeless:
                self._hopeless, self.least = trial.score.cannot_run, None
            if self.least is None and self._meets(trial):
                self.least, found = units, percent
            if self.least is not None and not self._hopeless:
                break
            percent *= 2
        return found

    def _shrink(self, workers: Workers, enough: int, units_at: Callable[[int], Units]) -> None:
        """Bisection, with as many cuts at once as there are workers."""
        tried = (point for point in reversed(range(enough)) if units_at(point) in self.trials)
        too_few = next((point for point in tried if not self._meets(self.trials[units_at(point)])), -1)
        while enough - too_few > 1:
            gap, cuts = enough - too_few, range(1, workers.count + 1)
            points = sorted({too_few + max(1, gap * cut // (workers.count + 1)) for cut in cuts})
            trials = self._try(workers, [units_at(point) for point in points])
            enough = min(
                (point for point, trial in zip(points, trials, strict=True) if self._meets(trial)), default=enough
            )
            too_few = max((point for point in points if point < enough), default=too_few)
            self.least = units_at(enough)

    def _try(self, workers: Workers, sizes: Sequence[Units]) -> list[Trial | None]:
        new = {units: self._configuration(units) for units in sizes if units not in self.trials}
        # A resource that the pool had none of would not be counted, and every job would seem to fit.
        viable = {
            units: each for units, each in new.items() if self._resources <= Setup(each.values()).capacity().keys()
        }
        for units, finish in [(units, workers.start(each)) for units, each in viable.items()]:
            self.trials[units] = finish()
        return [self.trials.get(units) for units in sizes]

    def _meets(self, trial: Trial | None) -> bool:
        return bool(
            trial and trial.score.cannot_run <= self._hopeless and trial.score.measures.p95_wait_s <= self._goal_s
        )

    def _scaled(self, percent: int) -> Units:
        return tuple(-(-kind.today * percent // 100) for kind in self.kinds)

    def _configuration(self, sizes: Units) -> Objects:
        configuration = self._today.configuration
        for kind, units in zip(self.kinds, sizes, strict=True):
            configuration = configuration if units == kind.today else kind.resized(configuration, units)
        return configuration


def _with_one_changed(sizes: Units, index: int, units: int) -> Units:
    return (*sizes[:index], units, *sizes[index + 1 :])
