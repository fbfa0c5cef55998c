"""A local search: it tries the neighbours of the best policies so far, until none is left or the time is up."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from hashlib import blake2b
from itertools import chain, zip_longest

from fairlog.configuration.objects import Objects
from fairlog.formats.plain import plain
from fairlog.simulate.advice.aims import AIMS, Aim, is_as_good
from fairlog.simulate.advice.dimensions import Dimension
from fairlog.simulate.advice.quotas import with_objects
from fairlog.simulate.advice.workers import Trial, Workers
from fairlog.simulate.setup import Setup
from fairlog_schemas.codec import encode


class Search:
    """It keeps the trials that no other is as good as, among those that run every job that runs today."""

    def __init__(self, today: Trial, dimensions: Sequence[Dimension]) -> None:
        self._today, self._dimensions = today, dimensions
        self._kept = [today]
        self._untried = {id(today): self._neighbours(today)}
        self._seen = {_fingerprint(today.configuration)}
        self._turn = 0

    def run(self, workers: Workers) -> None:
        """Results are taken in the order in which they were asked for, so that a search can be repeated."""
        running: deque[Callable[[], Trial | None]] = deque()
        while True:
            while len(running) < workers.count and (configuration := self._next()) is not None:
                running.append(workers.start(configuration, self._today.score.cannot_run))
            if not running:
                return
            if trial := running.popleft()():
                self._consider(trial)

    def picks(self) -> list[tuple[Aim, Trial]]:
        """For each aim in which something beats today. A trial is named once."""
        today, picks = self._today.score.measures, dict[int, tuple[Aim, Trial]]()
        for aim in AIMS:
            if aim.measure.gain((best := aim.best(self._kept, today)).score.measures, today) > 0:
                picks.setdefault(id(best), (aim, best))
        return list(picks.values())

    def _consider(self, trial: Trial) -> None:
        if trial.score.cannot_run <= self._today.score.cannot_run and not any(is_as_good(k, trial) for k in self._kept):
            self._kept = [*(kept for kept in self._kept if not is_as_good(trial, kept)), trial]
            self._untried[id(trial)] = self._neighbours(trial)

    def _next(self) -> Objects | None:
        """The aims take turns. Last comes today, even if it has been beaten, since a gain may lie another way."""
        self._turn = (self._turn + 1) % len(AIMS)
        aims = AIMS[self._turn :] + AIMS[: self._turn]
        for trial in (*(aim.best(self._kept, self._today.score.measures) for aim in aims), *self._kept, self._today):
            for configuration in self._untried[id(trial)]:
                if (fingerprint := _fingerprint(configuration)) not in self._seen:
                    self._seen.add(fingerprint)
                    return configuration
        return None

    def _neighbours(self, trial: Trial) -> Iterator[Objects]:
        """The dimensions take turns."""
        setup = Setup(trial.configuration.values())
        in_turn = chain.from_iterable(zip_longest(*(dimension(setup, trial.score) for dimension in self._dimensions)))
        return (with_objects(trial.configuration, events) for events in in_turn if events)


def _fingerprint(configuration: Objects) -> bytes:
    return blake2b(b"".join(sorted(encode(plain(event)) for event in configuration.values()))).digest()
