"""Every configuration that was tried, as a dot."""

from collections.abc import Callable, Iterator
from math import dist, log
from typing import NamedTuple

from fairlog.simulate.advice.results import Advice, Point
from fairlog.simulate.charts import LEFT, RIGHT, Tick, marks_up_to, y_of
from fairlog.simulate.wording import span

_WAITS_S = (0, 10, 60, 180, 600, 1800, 3600, 10_800, 28_800, *(86_400 * 3**power for power in range(12)))
_RADIUS, _RING = 6, 3


class Dot(NamedTuple):
    """`run` is the place of its policy in the report, if it has one."""

    x: float
    y: float
    radius: float
    run: int | None
    label: str


class DotChart(NamedTuple):
    """`goal` is a level line."""

    title: str
    caption: str
    x_title: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    dots: list[Dot]
    goal: Tick | None = None


class _Axis(NamedTuple):
    """`share` says how far along it an amount lies, from 0 to 1."""

    title: str
    reading: Callable[[Point], float]
    written: Callable[[float], str]
    marks: list[float]
    share: Callable[[float], float]


def dot_charts(advice: Advice) -> Iterator[DotChart]:
    today, runs = advice.tried[0], [run.policy for run in advice.later.runs]
    points = [point for point in advice.tried if point.measures.cannot_run <= today.measures.cannot_run]
    shown = "Each dot was tried on the earlier part"
    if hidden := len(advice.tried) - len(points):
        shown += f", and so were {hidden:,} more under which fewer jobs can run"
    if (goal_s := advice.wait_p95_s) is not None:
        waits = _wait_axis("The wait of 95% of the jobs", lambda point: point.measures.p95_wait_s, points, goal_s)
        others = " The other kinds of hardware vary too." * (len(today.hardware) > 1)
        for kind in today.hardware:
            chart = _chart(_hardware_axis(kind, points), waits, points, runs, f"{shown}.{others}")
            yield chart._replace(goal=Tick(y_of(waits.share(goal_s), 1), f"goal: {span(goal_s)}"))
        return
    waits = _wait_axis("mean wait", lambda point: point.measures.mean_wait_s, points)
    if today.measures.fairness is not None:
        fairness = _even_axis("Fairness", lambda point: point.measures.fairness or 1, "{:.2f}", points, 100)
        yield _chart(waits, fairness, points, runs, f"{shown}. Higher and further left is better.")
    lost = _even_axis("Hours lost", lambda point: point.measures.lost_share, "{:.1%}", points, 1000)
    yield _chart(waits, lost, points, runs, f"{shown}. Lower and further left is better.")


def _hardware_axis(kind: str, points: list[Point]) -> _Axis:
    return _even_axis(kind, lambda point: point.hardware[kind], "{:,.0f}", points, 1)


def _even_axis(title: str, reading: Callable[[Point], float], form: str, points: list[Point], steps: int) -> _Axis:
    """From zero. Its marks are whole multiples of one over `steps`."""
    marks = [mark / steps for mark in marks_up_to(max(1, round(steps * max(map(reading, points)), 6)))]
    return _Axis(title, reading, form.format, marks, lambda amount: amount / marks[-1])


def _wait_axis(title: str, reading: Callable[[Point], float], points: list[Point], *others_s: float) -> _Axis:
    """Waits differ a thousandfold, so their scale is logarithmic."""
    waits_s = [*map(reading, points), *others_s]
    least_s = max(each for each in _WAITS_S if each <= min(waits_s))
    most_s = min((each for each in _WAITS_S if each > max(waits_s)), default=max(waits_s) + 1)
    marks: list[float] = [each for each in _WAITS_S if least_s <= each <= most_s]

    def share(seconds: float) -> float:
        return log((10 + seconds) / (10 + least_s), (10 + most_s) / (10 + least_s))

    return _Axis(title, reading, span, marks[:: 1 + len(marks) // 10], share)


def _chart(across: _Axis, up: _Axis, points: list[Point], runs: list[str], caption: str) -> DotChart:
    def x_of(amount: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * across.share(amount), 1)

    dots: list[Dot] = []  # from the top down, so that a named dot under another can be made to show as a ring
    for point in sorted(points, key=lambda point: point.name is None):
        along, high = across.reading(point), up.reading(point)
        x, y = x_of(along), y_of(up.share(high), 1)
        radius = _RADIUS + _RING * sum(dist((x, y), dot[:2]) < _RADIUS for dot in dots) if point.name else _RADIUS / 2
        label = f"{point.name or 'tried'}: {across.written(along)}, {up.written(high)}"
        dots.append(Dot(x, y, radius, runs.index(point.name) if point.name else None, label))
    return DotChart(
        f"{up.title}, by {across.title}",
        caption,
        across.title,
        [Tick(x_of(mark), across.written(mark)) for mark in across.marks],
        [Tick(y_of(up.share(mark), 1), up.written(mark)) for mark in up.marks],
        dots[::-1],
    )
