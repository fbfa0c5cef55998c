"""Amounts that change in steps over time."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable


class Curve:
    """It is zero before its first step, and keeps its last value."""

    __slots__ = ("_areas", "_times_ms", "_values")

    def __init__(self) -> None:
        self._times_ms = array("q")
        self._values = array("d")
        self._areas = array("d")  # up to each step

    def set(self, time_ms: int, value: float) -> None:
        if self._times_ms and self._times_ms[-1] == time_ms:
            self._values[-1] = value
        elif not self._values or self._values[-1] != value:
            self._areas.append(self._area_from(len(self._values) - 1, time_ms))
            self._times_ms.append(time_ms)
            self._values.append(value)

    def area(self, start_ms: int, end_ms: int) -> float:
        """In value-milliseconds."""
        start, end = (self._area_from(bisect_right(self._times_ms, at) - 1, at) for at in (start_ms, end_ms))
        return end - start

    def less_one_from(self, moments_ms: Iterable[int]) -> "Curve":
        """Lower by one from each of these moments on."""
        if not (moments := sorted(moments_ms)):
            return self
        lowered = Curve()
        for time_ms in sorted({*self._times_ms, *moments}):
            step = bisect_right(self._times_ms, time_ms) - 1
            lowered.set(time_ms, (self._values[step] if step >= 0 else 0) - bisect_right(moments, time_ms))
        return lowered

    def since(self, start_ms: int) -> "Curve":
        later = Curve()
        for step in range(max(0, bisect_right(self._times_ms, start_ms) - 1), len(self._values)):
            later.set(max(start_ms, self._times_ms[step]), self._values[step])
        return later

    def peak(self) -> float:
        return max(self._values, default=0)

    def _area_from(self, step: int, time_ms: int) -> float:
        return 0 if step < 0 else self._areas[step] + self._values[step] * (time_ms - self._times_ms[step])
