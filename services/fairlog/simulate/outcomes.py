"""What is kept of one run: a few numbers for each job, and some curves."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from math import nan

from fairlog.formats.traces.jobs import Omissions
from fairlog.simulate.curves import Curve
from fairlog.simulate.live import Holding
from fairlog.simulate.stranded import Stranded


class Outcomes:
    """Jobs are numbered in order of arrival, and NaN marks a job that has no such figure.

    A job with no wait cannot run. It is counted in `left_out` or is one of the `stranded`.
    """

    def __init__(self) -> None:
        self.wait_ms = array("d")
        self.slowdown = array("d")
        self.evictions_of: Counter[int] = Counter()
        self.evictions: Counter[str] = Counter()
        self.lost_ms: defaultdict[str, float] = defaultdict(float)  # per resource, times its thousandths
        self.still_waiting = 0
        self.used: defaultdict[str, Curve] = defaultdict(Curve)
        self.capacity: defaultdict[str, Curve] = defaultdict(Curve)
        self.waiting = Curve()
        self.start_ms: int | None = None
        self.end_ms = 0
        self.left_out = Omissions()
        self.stranded = Stranded([], [])
        self.notes: list[str] = []
        self._holdings: dict[Holding, int] = {}
        self._spells = array("q")  # three numbers each: the job, its holding and the milliseconds

    def make_room(self, jobs: int) -> None:
        missing = array("d", [nan]) * (jobs - len(self.wait_ms))
        self.wait_ms += missing
        self.slowdown += missing

    def note_job(self, job: int, wait_ms: int, slowdown: float = nan) -> None:
        if job >= len(self.wait_ms):
            self.make_room(job + 1)
        self.wait_ms[job], self.slowdown[job] = wait_ms, slowdown

    def note_spell(self, job: int, holding: Holding, length_ms: int) -> None:
        self._spells.extend((job, self._holdings.setdefault(holding, len(self._holdings)), length_ms))

    def spells(self) -> Iterator[tuple[int, Holding, int]]:
        """Each job with what it held and for how many milliseconds, once for each attempt and size."""
        holdings, numbers = list(self._holdings), iter(self._spells)
        return ((job, holdings[index], ms) for job, index, ms in zip(numbers, numbers, numbers, strict=True))
