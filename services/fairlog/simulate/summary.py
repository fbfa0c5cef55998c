"""From the outcomes of runs to their figures."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from heapq import nlargest, nsmallest
from math import ceil, isnan
from statistics import fmean
from typing import Protocol

from msgspec.structs import replace

from fairlog.simulate.live import Holding
from fairlog.simulate.outcomes import Outcomes
from fairlog.simulate.prices import MILLI_MS_PER_HOUR, Cell, Prices, notes_on, price_of
from fairlog.simulate.report import Change, Figures, JobChange, Run, Team, TeamChange, Waits
from fairlog_schemas.times import LATEST_MS, format_time

NO_TEAM = "(none)"
_LISTED_JOBS = 10


class Owned(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def queue(self) -> str: ...
    @property
    def user(self) -> str: ...
    @property
    def groups(self) -> tuple[str, ...]: ...


def team_of(job: Owned, by: str) -> str:
    return (next(iter(job.groups), "") if by == "group" else job.user if by == "user" else job.queue) or NO_TEAM


def first_that_divides(jobs: Sequence[Owned], candidates: Sequence[str]) -> str:
    return next((by for by in candidates if len({team_of(job, by) for job in jobs}) > 1), candidates[0])


class Summary:
    """For runs of these jobs. `by` says what a team is."""

    def __init__(self, jobs: Sequence[Owned], by: str, prices: Prices | None = None) -> None:
        self._jobs, self._prices = jobs, prices or {}
        self._teams = [team_of(job, by) for job in jobs]
        members: defaultdict[str, list[int]] = defaultdict(list)
        for number, team in enumerate(self._teams):
            members[team].append(number)
        self._members = dict(sorted(members.items()))

    def runs(self, named: Sequence[tuple[str, Outcomes]], place_of: Callable[[int], str]) -> list[Run]:
        """Each after the first is compared with the first."""
        runs = [run for _, run in named]
        compared = [run for run in runs if not all(map(isnan, run.wait_ms))]
        held = [self.held_by_team(run) for run in runs]
        notes = notes_on(self._prices, {cell for teams in held for cells in teams.values() for cell in cells})
        found = (
            self._run(policy, run, runs[0] if index else None, compared, held[index], place_of)
            for index, (policy, run) in enumerate(named)
        )
        return [replace(run, notes=run.notes + notes) for run in found]

    def figures(self, run: Outcomes, others: Sequence[Outcomes] = ()) -> Figures:
        """Over the jobs for which the others have the figure too."""
        waits_ms = self._by_team(run.wait_ms, [other.wait_ms for other in others if other is not run])
        slowdowns = self._by_team(run.slowdown, [other.slowdown for other in others if other is not run])
        return Figures(
            jobs=sum(map(len, waits_ms.values())),
            wait_s=_waits([each for team in waits_ms.values() for each in team]),
            bounded_slowdown=_mean([each for team in slowdowns.values() for each in team]),
            fairness=_jain([fmean(team) for team in slowdowns.values()]),
            mean_wait_s_by_team={name: round(fmean(team) / 1000, 3) for name, team in waits_ms.items()},
        )

    def held_by_team(self, run: Outcomes) -> defaultdict[str, Counter[Cell]]:
        """The sums are exact, in thousandths times milliseconds."""
        held_ms: Counter[tuple[str, Holding]] = Counter()
        for job, holding, start_ms, end_ms in run.spells():
            held_ms[self._teams[job], holding] += end_ms - start_ms
        sums: defaultdict[str, Counter[Cell]] = defaultdict(Counter)
        for (team, holding), length_ms in held_ms.items():
            for flavor, resource, amount in holding.cells:
                sums[team][flavor, resource] += amount * length_ms
        return sums

    def _by_team(self, figures: Sequence[float], others: list[Sequence[float]]) -> dict[str, list[float]]:
        found = {}
        for name, members in self._members.items():
            for other in others:
                members = [number for number in members if not isnan(other[number])]
            if known := _known(figures, members):
                found[name] = known
        return found

    def _run(
        self,
        policy: str,
        run: Outcomes,
        first: Outcomes | None,
        compared: list[Outcomes],
        held: dict[str, Counter[Cell]],
        place_of: Callable[[int], str],
    ) -> Run:
        everyone, start_ms, own = range(len(self._jobs)), run.start_ms or 0, self.figures(run)
        moved = [(more, n) for n in everyone if abs(more := run.wait_ms[n] - first.wait_ms[n]) > 0] if first else []
        all_held = sum(held.values(), Counter[Cell]())

        def listed(changes: Iterable[tuple[float, int]]) -> list[JobChange]:
            return [
                JobChange(self._jobs[n].name, self._teams[n], (run.wait_ms[n] - more) / 1000, run.wait_ms[n] / 1000)
                for more, n in changes
            ]

        return Run(
            policy=policy,
            jobs=own.jobs,
            cannot_run=len(self._jobs) - own.jobs,
            start=format_time(start_ms),
            end=format_time(min(run.end_ms, LATEST_MS)),
            wait_s=own.wait_s,
            bounded_slowdown=own.bounded_slowdown,
            utilisation={
                name: round(by_resource(all_held)[name] / available, 4)
                for name, capacity in sorted(run.capacity.items())
                if (available := capacity.area(start_ms, run.end_ms))
            },
            fairness=own.fairness,
            same_jobs=self.figures(run, compared) if len(compared) > 1 else own,
            most_waiting=round(run.waiting.peak()),
            still_waiting=run.still_waiting,
            evictions=dict(sorted(run.evictions.items())),
            hours=_hours(all_held),
            cost=self._cost(all_held),
            lost_hours={name: round(lost / MILLI_MS_PER_HOUR, 3) for name, lost in sorted(run.lost_ms.items())},
            teams=[team for name in self._members if (team := self._team(name, run, first, held[name]))],
            change=_change(everyone, run, first),
            team_changes=[_team_change(*each, run, first) for each in self._members.items()] if first else [],
            gain_most=listed(nsmallest(_LISTED_JOBS, (each for each in moved if each[0] < 0))),
            lose_most=listed(nlargest(_LISTED_JOBS, (each for each in moved if each[0] > 0))),
            left_out=sorted(run.stranded.omissions(place_of) + run.left_out.listed(), key=lambda each: -each.count),
            notes=run.notes,
        )

    def _team(self, name: str, run: Outcomes, first: Outcomes | None, held: Counter[Cell]) -> Team | None:
        members = self._members[name]
        waits_ms = _known(run.wait_ms, members)
        if (waits := _waits(waits_ms)) is None:
            return None
        return Team(
            name=name,
            jobs=len(waits_ms),
            wait_s=waits,
            bounded_slowdown=_mean(_known(run.slowdown, members)),
            evictions=_evictions(members, run),
            hours=_hours(held),
            cost=self._cost(held),
            change=_change(members, run, first),
        )

    def _cost(self, held: Counter[Cell]) -> float | None:
        cost = sum(amount * price_of(cell, self._prices) for cell, amount in held.items()) / MILLI_MS_PER_HOUR
        return round(cost, 2) if self._prices else None


def by_resource(held: Counter[Cell]) -> Counter[str]:
    sums: Counter[str] = Counter()
    for (_, resource), amount in held.items():
        sums[resource] += amount
    return sums


def _hours(held: Counter[Cell]) -> dict[str, float]:
    return {resource: round(amount / MILLI_MS_PER_HOUR, 3) for resource, amount in sorted(by_resource(held).items())}


def _evictions(members: list[int], run: Outcomes) -> int:
    return sum(run.evictions_of.get(number, 0) for number in members)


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


def _team_change(name: str, members: list[int], run: Outcomes, first: Outcomes) -> TeamChange:
    ran_before, runs_now = ({n for n in members if not isnan(each.wait_ms[n])} for each in (first, run))
    both = ran_before & runs_now
    before_s, now_s = (_mean([each.wait_ms[n] / 1000 for n in both]) for each in (first, run))
    return TeamChange(
        name=name,
        no_longer_run=len(ran_before - both),
        newly_run=len(runs_now - both),
        mean_wait_s=now_s,
        mean_wait_before_s=before_s,
        change=_change(both, run, first),
        evictions=_evictions(members, run),
    )
