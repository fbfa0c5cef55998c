"""What is kept of one run: a few numbers for each job, and some curves."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from math import nan
from typing import TypeVarTuple

from fairlog.formats.traces.jobs import Omissions
from fairlog.simulate.curves import Curve
from fairlog.simulate.live import Holding
from fairlog.simulate.stranded import Stranded

Rest = TypeVarTuple("Rest")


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
        self.capacity: defaultdict[str, Curve] = defaultdict(Curve)
        self.waiting = Curve()
        self.start_ms: int | None = None
        self.end_ms = 0
        self.left_out = Omissions()
        self.stranded = Stranded([], [])
        self.notes: list[str] = []
        self._evicted: list[tuple[int, str, Holding | None, int]] = []  # these two are as they were noted
        self._left: list[tuple[int, str, str]] = []
        self._holdings: dict[Holding, int] = {}
        self._spells = array("q")  # four numbers each: the job, its holding, its start and its end

    def make_room(self, jobs: int) -> None:
        missing = array("d", [nan]) * (jobs - len(self.wait_ms))
        self.wait_ms += missing
        self.slowdown += missing

    def note_job(self, job: int, wait_ms: float, slowdown: float = nan) -> None:
        if job >= len(self.wait_ms):
            self.make_room(job + 1)
        self.wait_ms[job], self.slowdown[job] = wait_ms, slowdown

    def note_spell(self, job: int, holding: Holding, start_ms: int, end_ms: int) -> None:
        self._spells.extend((job, self._holdings.setdefault(holding, len(self._holdings)), start_ms, end_ms))

    def note_eviction(self, job: int, reason: str, lost: Holding | None, run_ms: int) -> None:
        self._evicted.append((job, reason, lost, run_ms))
        self.evictions[reason] += 1
        self.evictions_of[job] += 1
        for _, name, amount in lost.cells if lost else ():
            self.lost_ms[name] += amount * run_ms

    def leave_out(self, job: int, cause: str, place: str) -> None:
        self._left.append((job, cause, place))
        self.left_out.add(cause, place)

    def from_job(self, first: int, arrival_ms: int) -> "Outcomes":
        """Of that job and the later ones, numbered from 0. Earlier jobs are left only in the count of waiting work."""
        later = Outcomes()
        later.wait_ms, later.slowdown = self.wait_ms[first:], self.slowdown[first:]
        later.start_ms, later.end_ms = arrival_ms, max(arrival_ms, self.end_ms)
        later.capacity, later.waiting = self.capacity, self.waiting.since(arrival_ms)
        later.still_waiting, later.notes = self.still_waiting, self.notes
        later.stranded = self.stranded._replace(jobs=list(_from_job(first, self.stranded.jobs)))
        for spell in _from_job(first, self.spells()):
            later.note_spell(*spell)
        for eviction in _from_job(first, self._evicted):
            later.note_eviction(*eviction)
        for omission in _from_job(first, self._left):
            later.leave_out(*omission)
        return later

    def spells(self) -> Iterator[tuple[int, Holding, int, int]]:
        """Each job with what it held, from when and until when, once for each attempt and size."""
        spells, holdings = self._spells, list(self._holdings)
        return zip(spells[::4], map(holdings.__getitem__, spells[1::4]), spells[2::4], spells[3::4], strict=True)

    def used(self, resource: str) -> Curve:
        """Only a chart needs it, so a run does not keep it up to date."""
        changes: Counter[int] = Counter()
        for _, holding, start_ms, end_ms in self.spells():
            amount = sum(amount for _, name, amount in holding.cells if name == resource)
            changes[start_ms] += amount
            changes[end_ms] -= amount
        curve, used = Curve(), 0
        for time_ms in sorted(changes):
            curve.set(time_ms, used := used + changes[time_ms])
        return curve


def _from_job(first: int, rows: Iterable[tuple[int, *Rest]]) -> Iterator[tuple[int, *Rest]]:
    return ((row[0] - first, *row[1:]) for row in rows if row[0] >= first)
