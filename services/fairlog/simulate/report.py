"""The figures of one or more runs of the same jobs. These structs are also the JSON that `-o json` prints."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from heapq import nlargest, nsmallest
from math import ceil, isnan
from statistics import fmean
from typing import NamedTuple, Protocol

from msgspec import Struct

from fairlog.formats.traces.jobs import Omission
from fairlog.simulate.recorder import Outcomes
from fairlog_schemas.times import LATEST_MS, format_time

NO_TEAM = "(none)"
_LISTED_JOBS = 10
_MILLI_MS_PER_HOUR = 1000 * 3_600_000


class Owned(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def queue(self) -> str: ...
    @property
    def user(self) -> str: ...
    @property
    def groups(self) -> tuple[str, ...]: ...


class Waits(Struct, frozen=True):
    mean: float
    median: float
    p95: float
    max: float


class Change(Struct, frozen=True):
    """Against the first run, over the jobs that both have. A negative `mean_wait_s` is a gain."""

    sooner: int
    later: int
    same: int
    mean_wait_s: float


class JobChange(Struct, frozen=True):
    name: str
    team: str
    wait_before_s: float
    wait_s: float


class Team(Struct, frozen=True, kw_only=True):
    name: str
    jobs: int
    wait_s: Waits
    bounded_slowdown: float | None
    evictions: int
    change: Change | None


class Run(Struct, frozen=True, kw_only=True):
    """`fairness` is Jain's index of the teams' mean bounded slowdown. `lost_hours` is work that evictions undid."""

    policy: str
    jobs: int
    start: str
    end: str
    wait_s: Waits | None
    bounded_slowdown: float | None
    utilisation: dict[str, float]
    fairness: float | None
    most_waiting: int
    still_waiting: int
    evictions: dict[str, int]
    lost_hours: dict[str, float]
    teams: list[Team]
    change: Change | None
    gain_most: list[JobChange]
    lose_most: list[JobChange]
    left_out: list[Omission]
    notes: list[str]


class Report(Struct, frozen=True, kw_only=True):
    """`by` says what a team is. `left_out` is what no run was given; a run lists what it left out itself."""

    source: str
    jobs: int
    by: str
    left_out: list[Omission]
    notes: list[str]
    runs: list[Run]


class Study(NamedTuple):
    """A report, and the curves behind each of its runs."""

    report: Report
    outcomes: list[Outcomes]


def team_of(job: Owned, by: str) -> str:
    return (next(iter(job.groups), "") if by == "group" else job.user if by == "user" else job.queue) or NO_TEAM


def first_that_divides(jobs: Sequence[Owned], candidates: Sequence[str]) -> str:
    return next((by for by in candidates if len({team_of(job, by) for job in jobs}) > 1), candidates[0])


def summarise(runs: Sequence[tuple[str, Outcomes]], jobs: Sequence[Owned], by: str) -> list[Run]:
    members: defaultdict[str, list[int]] = defaultdict(list)
    for number, job in enumerate(jobs):
        members[team_of(job, by)].append(number)
    first = runs[0][1]
    return [_run(name, outcomes, None if outcomes is first else first, jobs, by, members) for name, outcomes in runs]


def _run(
    policy: str, run: Outcomes, first: Outcomes | None, jobs: Sequence[Owned], by: str, members: dict[str, list[int]]
) -> Run:
    everyone = range(len(jobs))
    teams = [team for name in sorted(members) if (team := _team(name, members[name], run, first))]
    start_ms = run.start_ms or 0
    moved = [] if first is None else [(more, n) for n in everyone if abs(more := run.wait_ms[n] - first.wait_ms[n]) > 0]

    def listed(changes: Iterable[tuple[float, int]]) -> list[JobChange]:
        return [
            JobChange(jobs[n].name, team_of(jobs[n], by), (run.wait_ms[n] - more) / 1000, run.wait_ms[n] / 1000)
            for more, n in changes
        ]

    return Run(
        policy=policy,
        jobs=sum(team.jobs for team in teams),
        start=format_time(start_ms),
        end=format_time(min(run.end_ms, LATEST_MS)),
        wait_s=_waits(_known(run.wait_ms, everyone)),
        bounded_slowdown=_mean(_known(run.slowdown, everyone)),
        utilisation={
            name: round(run.used[name].area(start_ms, run.end_ms) / available, 4)
            for name, capacity in sorted(run.capacity.items())
            if (available := capacity.area(start_ms, run.end_ms))
        },
        fairness=_jain([team.bounded_slowdown for team in teams if team.bounded_slowdown is not None]),
        most_waiting=round(run.waiting.peak()),
        still_waiting=run.still_waiting,
        evictions=dict(sorted(run.evictions.items())),
        lost_hours={name: round(lost / _MILLI_MS_PER_HOUR, 3) for name, lost in sorted(run.lost_ms.items())},
        teams=teams,
        change=_change(everyone, run, first),
        gain_most=listed(nsmallest(_LISTED_JOBS, (each for each in moved if each[0] < 0))),
        lose_most=listed(nlargest(_LISTED_JOBS, (each for each in moved if each[0] > 0))),
        left_out=run.left_out.listed(),
        notes=run.notes,
    )


def _team(name: str, members: list[int], run: Outcomes, first: Outcomes | None) -> Team | None:
    waits_ms = _known(run.wait_ms, members)
    if (waits := _waits(waits_ms)) is None:
        return None
    return Team(
        name=name,
        jobs=len(waits_ms),
        wait_s=waits,
        bounded_slowdown=_mean(_known(run.slowdown, members)),
        evictions=sum(run.evictions_of.get(number, 0) for number in members),
        change=_change(members, run, first),
    )


def _known(figures: Sequence[float], numbers: Iterable[int]) -> list[float]:
    return [figure for number in numbers if not isnan(figure := figures[number])]


def _mean(figures: list[float]) -> float | None:
    return round(fmean(figures), 3) if figures else None


def _waits(waits_ms: list[float]) -> Waits | None:
    if not waits_ms:
        return None
    waits_ms.sort()
    median, p95, longest = (waits_ms[ceil(len(waits_ms) * percent / 100) - 1] / 1000 for percent in (50, 95, 100))
    return Waits(round(fmean(waits_ms) / 1000, 3), median, p95, longest)


def _jain(figures: list[float]) -> float | None:
    if len(figures) < 2:
        return None
    return round(sum(figures) ** 2 / (len(figures) * sum(figure**2 for figure in figures)), 4)


def _change(numbers: Iterable[int], run: Outcomes, first: Outcomes | None) -> Change | None:
    more_ms = [] if first is None else [more for n in numbers if not isnan(more := run.wait_ms[n] - first.wait_ms[n])]
    if not more_ms:
        return None
    sooner, later = sum(more < 0 for more in more_ms), sum(more > 0 for more in more_ms)
    return Change(sooner, later, len(more_ms) - sooner - later, round(fmean(more_ms) / 1000, 3))
