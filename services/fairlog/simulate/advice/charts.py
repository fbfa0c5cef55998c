"""Every configuration that was tried, as a dot."""

from collections.abc import Callable, Iterator
from math import log
from typing import NamedTuple

from fairlog.simulate.advice.results import Advice, Point
from fairlog.simulate.charts import LEFT, RIGHT, Tick, marks_up_to, y_of
from fairlog.simulate.wording import span

_WAITS_S = (0, 10, 60, 600, 3600, 21_600, *(86_400 * 10**power for power in range(7)))


class Dot(NamedTuple):
    """`run` is the place of its policy in the report, if it has one."""

    x: float
    y: float
    run: int | None
    label: str


class DotChart(NamedTuple):
    title: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    dots: list[Dot]


def dot_charts(advice: Advice) -> Iterator[DotChart]:
    today = advice.tried[0]
    for kind in today.hardware:
        yield _chart(advice, f"Hardware: {kind}", "", lambda point, kind=kind: point.hardware[kind])
    if not today.hardware and today.measures.fairness is not None:
        yield _chart(advice, "Fairness", "%", lambda point: 100 * (point.measures.fairness or 1))
    if not today.hardware:
        yield _chart(advice, "Hours lost", "%", lambda point: 100 * point.measures.lost_share)


def _chart(advice: Advice, title: str, unit: str, height: Callable[..., float]) -> DotChart:
    """Waits differ a thousandfold, so their scale is logarithmic."""
    is_sizing, runs = bool(advice.tried[0].hardware), [run.policy for run in advice.later.runs]

    def wait_s(point: Point) -> float:
        return point.measures.p95_wait_s if is_sizing else point.measures.mean_wait_s

    points = [point for point in advice.tried if point.measures.cannot_run <= advice.tried[0].measures.cannot_run]
    waits_s, marks = [wait_s(point) for point in points], marks_up_to(max(1, *map(height, points)))
    least_s = max(each for each in _WAITS_S if each <= min(waits_s))
    most_s = min((each for each in _WAITS_S if each > max(waits_s)), default=max(waits_s) + 1)

    def x_of(seconds: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * log((1 + seconds) / (1 + least_s), (1 + most_s) / (1 + least_s)), 1)

    dots = [
        Dot(
            x_of(wait_s(point)),
            y_of(height(point), marks[-1]),
            runs.index(point.name) if point.name else None,
            f"{point.name or 'tried'}: {span(wait_s(point))}, {height(point):,.4g}{unit}",
        )
        for point in sorted(points, key=lambda point: point.name is not None)
    ]
    return DotChart(
        f"{title}, against the {'wait of 95% of the jobs' if is_sizing else 'mean wait'}",
        [Tick(x_of(each), span(each)) for each in _WAITS_S if least_s <= each <= most_s],
        [Tick(y_of(mark, marks[-1]), f"{mark:,}{unit}") for mark in marks],
        dots,
    )
