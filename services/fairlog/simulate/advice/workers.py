"""Runs configurations on other processes, until the time is up."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from math import inf
from multiprocessing.synchronize import Event
from typing import NamedTuple, TypeVar

from fairlog.configuration.objects import Objects
from fairlog.errors import FairlogError, InputError
from fairlog.simulate.advice.scores import Score, score_of
from fairlog.simulate.advice.subjects import Subject
from fairlog.simulate.outcomes import Outcomes
from fairlog.simulate.summary import Summary

T = TypeVar("T")
_LOOK_UP_S = 0.25


class TimeIsUpError(Exception):
    """The budget ran out."""


class Trial(NamedTuple):
    configuration: Objects
    score: Score


class _Desk(NamedTuple):
    earlier: Subject
    whole: Subject
    summary: Summary


_desk: _Desk  # of this process, if it is a worker


class Workers:
    """`on_wait` is told how many configurations have been tried. `trials` are those that were valid."""

    def __init__(
        self, pool: ProcessPoolExecutor, count: int, budget_s: float, on_wait: Callable[[int], object]
    ) -> None:
        self.count = count
        self.trials: list[Trial] = []
        self._pool, self._on_wait = pool, on_wait
        self._deadline_s = time.time() + budget_s

    def first_trial(self, today: Objects) -> Trial:
        """It is run to its end, however long that takes."""
        self.trials.append(Trial(today, self._result(self._pool.submit(_score, today, frozenset(), inf))))
        return self.trials[-1]

    def start(self, configuration: Objects, ignored: frozenset[int] = frozenset()) -> Callable[[], Trial | None]:
        """What it returns waits for the trial, which is None if it is not valid. That may raise TimeIsUpError."""
        future = self._pool.submit(_score, configuration, ignored, self._deadline_s)

        def finish() -> Trial | None:
            try:
                self.trials.append(Trial(configuration, self._result(future)))
            except InputError:
                return None
            return self.trials[-1]

        return finish

    def run_later_part(self, configurations: list[Objects]) -> list[Outcomes]:
        return [self._result(future) for future in [self._pool.submit(_run_later, each) for each in configurations]]

    def _result(self, future: Future[T]) -> T:
        while not wait([future], _LOOK_UP_S).done:
            self._on_wait(len(self.trials))
        self._on_wait(len(self.trials))
        return future.result()


@contextmanager
def hired(
    earlier: Subject, whole: Subject, by: str, count: int, budget_s: float, on_wait: Callable[[int], object]
) -> Iterator[Workers]:
    context = multiprocessing.get_context("spawn")
    dismissal = context.Event()
    try:
        with ProcessPoolExecutor(count, context, _begin, (earlier, whole, by, dismissal)) as pool:
            try:
                yield Workers(pool, count, budget_s, on_wait)
            except BaseException:
                dismissal.set()
                raise
    except BrokenProcessPool:
        raise FairlogError("a worker was killed; if memory ran out, give fewer --workers") from None


def _begin(earlier: Subject, whole: Subject, by: str, dismissal: Event) -> None:
    global _desk
    _desk = _Desk(earlier, whole, Summary(earlier.jobs, by))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears it too
    threading.Thread(target=_leave_with_the_parent, args=(dismissal,), daemon=True).start()


def _leave_with_the_parent(dismissal: Event) -> None:
    parent = multiprocessing.parent_process()
    while parent and parent.is_alive() and not dismissal.is_set():
        time.sleep(_LOOK_UP_S)
    os._exit(1)


def _score(configuration: Objects, ignored: frozenset[int], deadline_s: float) -> Score:
    def advance(_: int) -> None:
        if time.time() > deadline_s:
            raise TimeIsUpError

    return score_of(_desk.earlier.run(configuration, advance), _desk.summary, ignored)


def _run_later(configuration: Objects) -> Outcomes:
    """The earlier jobs run too, since the later ones may have to wait for them."""
    first = len(_desk.earlier.jobs)
    return _desk.whole.run(configuration, lambda _: None).from_job(first, _desk.whole.arrival_ms(first))
