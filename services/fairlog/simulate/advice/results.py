"""The advice. These structs are also the JSON that `fairlog advise -o json` prints."""

from typing import Any

from msgspec import Struct

from fairlog.simulate.advice.scores import Measures
from fairlog.simulate.report import Report


class Hardware(Struct, frozen=True):
    kind: str
    today: int
    needed: int


class Suggestion(Struct, frozen=True, kw_only=True):
    """It `holds` if what it was chosen for is so in the later part too.

    `changes` are those `events` that are not as today, and `differences` says of each in what, and what is removed.
    """

    name: str
    holds: bool
    verdict: str
    earlier: Measures
    later: Measures
    hardware: list[Hardware] = []
    differences: list[str]
    changes: list[dict[str, Any]]
    events: list[dict[str, Any]]


class Point(Struct, frozen=True):
    """A configuration that was tried on the earlier part. `name` is that of a suggestion, or `today`."""

    name: str | None
    measures: Measures
    hardware: dict[str, int] = {}


class Advice(Struct, frozen=True, kw_only=True):
    """`later` compares today with each suggestion on the jobs that the search did not see.

    `wait_p95_s` is the goal, if hardware was searched.
    """

    source: str
    earlier_jobs: int
    later_jobs: int
    wait_p95_s: float | None
    ran_out_of_time: bool
    conclusion: str
    suggestions: list[Suggestion]
    tried: list[Point]
    later: Report
