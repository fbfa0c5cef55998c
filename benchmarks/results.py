"""What a benchmark is given and what it reports."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


@dataclass(frozen=True)
class Options:
    yunikorn: Path | None = None
    alibaba: Path | None = None
    scale: float = 1.0  # below 1 only to see that a benchmark runs

    def scaled(self, size: int) -> int:
        return max(2, round(size * self.scale))


class Row(NamedTuple):
    work: str
    measured: str
    ratio: float | None = None
    at_most: float | None = None
    at_least: float | None = None

    @property
    def target(self) -> str:
        if self.at_most is not None:
            return f"≤ {self.at_most:g}"
        return "" if self.at_least is None else f"≥ {self.at_least:g}"

    @property
    def verdict(self) -> str:
        if self.ratio is None or not self.target:
            return ""
        met = (self.at_most is None or self.ratio <= self.at_most) and self.ratio >= (self.at_least or 0)
        return "met" if met else "missed"


def compared(work: str, small_s: float, large_s: float, *, at_most: float | None) -> Row:
    return Row(work, f"{duration(small_s)} → {duration(large_s)}", large_s / small_s, at_most=at_most)


def duration(seconds: float) -> str:
    if seconds < 0.001:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1000:.1f} ms" if seconds < 1 else f"{seconds:.1f} s"
