"""The geometry of a report's charts. The page's template draws it."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import count, pairwise
from typing import NamedTuple

from fairlog.simulate.outcomes import Outcomes
from fairlog.simulate.report import Study
from fairlog.simulate.wording import span
from fairlog_schemas.times import LATEST_MS

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 960, 250, 56, 916, 12, 220
_POINTS = 160
_MOST_TEAMS = 20
_MOST_TICKS = 7
_DAY_S = 86_400
_STEPS_S = (1, 5, 15, 60, 300, 900, 1800, *(hours * 3600 for hours in (1, 2, 3, 6, 12)), _DAY_S, 2 * _DAY_S)
_EARLIEST_DATE_MS = 10**11  # a trace that starts before 1973 counts from its own beginning

_Reading = Callable[[Outcomes, int, int], float]


class Tick(NamedTuple):
    at: float
    label: str


class LineChart(NamedTuple):
    """`lines` has the points of each run."""

    title: str
    caption: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    lines: list[str]


class Bar(NamedTuple):
    percent: float
    label: str


class BarChart(NamedTuple):
    """Each row is a team, with a bar for each run."""

    title: str
    caption: str
    rows: list[tuple[str, list[Bar]]]


def line_charts(study: Study) -> Iterator[LineChart]:
    start_ms = min(run.start_ms for run in study.outcomes if run.start_ms is not None)
    end_ms = max(start_ms + 1000, *(run.end_ms for run in study.outcomes))
    edges = [start_ms + (end_ms - start_ms) * point // _POINTS for point in range(_POINTS + 1)]
    x_ticks, caption = _time_ticks(start_ms, end_ms), f"Means over {span((end_ms - start_ms) / _POINTS / 1000)}."

    def chart(title: str, reading: _Reading, least_top: float, unit: str) -> LineChart:
        series = [[reading(run, *between) for between in pairwise(edges)] for run in study.outcomes]
        marks = marks_up_to(max(least_top, *map(max, series)))
        y_ticks = [Tick(y_of(mark, marks[-1]), f"{mark:,}{unit}") for mark in marks]
        return LineChart(title, caption, x_ticks, y_ticks, [_points(values, marks[-1]) for values in series])

    for name in sorted({name for run in study.report.runs for name in run.utilisation}):
        yield chart(f"Utilisation of {name}", _percent_used(study, name), 100, "%")
    yield chart("Jobs waiting", lambda run, start, end: run.waiting.area(start, end) / (end - start), 1, "")


def waits_by_team(study: Study) -> BarChart:
    runs = [run.same_jobs.mean_wait_s_by_team for run in study.report.runs]
    sizes = {team.name: team.jobs for run in study.report.runs for team in run.teams}
    names = sorted(sizes, key=lambda name: -sizes[name])[:_MOST_TEAMS]
    waits_s = {name: [run.get(name) for run in runs] for name in names}
    longest_s = max((wait_s or 0 for row in waits_s.values() for wait_s in row), default=0) or 1
    rows = [
        (
            name,
            [
                Bar(0, "no job to compare") if wait is None else Bar(round(88 * wait / longest_s, 2), span(wait))
                for wait in row
            ],
        )
        for name, row in sorted(waits_s.items(), key=lambda item: -(item[1][0] or 0))
    ]
    caption = f"The {len(names)} with the most jobs, of {len(sizes):,}." if len(sizes) > len(names) else ""
    return BarChart(f"Mean wait by {study.report.by}", caption, rows)


def _percent_used(study: Study, name: str) -> _Reading:
    used = {run: run.used(name) for run in study.outcomes}

    def reading(run: Outcomes, start_ms: int, end_ms: int) -> float:
        available = run.capacity[name].area(start_ms, end_ms)
        return round(100 * used[run].area(start_ms, end_ms) / available, 2) if available > 0 else 0

    return reading


def marks_up_to(highest: float) -> list[int]:
    """Round numbers from zero to the first that is not below it."""
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    step: int = next(step for step in steps if step * 5 >= highest)
    return [mark for mark in range(0, 6 * step, step) if mark - step < highest]


def y_of(value: float, top: float) -> float:
    return round(BOTTOM - (BOTTOM - TOP) * value / top, 1)


def _points(values: list[float], top: float) -> str:
    width = (RIGHT - LEFT) / len(values)
    return " ".join(f"{LEFT + width * (index + 0.5):.1f},{y_of(value, top)}" for index, value in enumerate(values))


def _time_ticks(start_ms: int, end_ms: int) -> list[Tick]:
    length_s = (end_ms - start_ms) / 1000
    weeks_s = (7 * _DAY_S * 2**power for power in count())
    step_s: int = next(step for steps in (_STEPS_S, weeks_s) for step in steps if step * _MOST_TICKS >= length_s)
    has_dates = start_ms >= _EARLIEST_DATE_MS and end_ms <= LATEST_MS
    pattern = "%Y-%m-%d" if step_s >= _DAY_S else "%b %d %H:%M" if step_s >= 60 else "%H:%M:%S"
    first_ms = start_ms + (-start_ms % (1000 * min(step_s, _DAY_S)) if has_dates else 0)

    def label(time_ms: int) -> str:
        if not has_dates:
            return span((time_ms - start_ms) / 1000)
        return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=time_ms)).strftime(pattern)

    return [
        Tick(round(LEFT + (RIGHT - LEFT) * (time_ms - start_ms) / (end_ms - start_ms), 1), label(time_ms))
        for time_ms in range(first_ms, end_ms + 1, step_s * 1000)
    ]
