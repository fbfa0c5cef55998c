"""The figures of one or more runs of the same jobs. These structs are also the JSON that `-o json` prints."""

from typing import NamedTuple

from msgspec import Struct

from fairlog.formats.traces.jobs import Omission
from fairlog.simulate.outcomes import Outcomes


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


class TeamChange(Struct, frozen=True, kw_only=True):
    """Against the first run. The waits are over the team's jobs that both have."""

    name: str
    no_longer_run: int
    newly_run: int
    mean_wait_s: float | None
    mean_wait_before_s: float | None
    change: Change | None
    evictions: int


class Figures(Struct, frozen=True, kw_only=True):
    jobs: int
    wait_s: Waits | None
    bounded_slowdown: float | None
    fairness: float | None
    mean_wait_s_by_team: dict[str, float]


class Team(Struct, frozen=True, kw_only=True):
    name: str
    jobs: int
    wait_s: Waits
    bounded_slowdown: float | None
    evictions: int
    hours: dict[str, float]
    cost: float | None
    change: Change | None


class Run(Struct, frozen=True, kw_only=True):
    """`fairness` is Jain's index of the teams' mean bounded slowdown. `lost_hours` is work that evictions undid.

    The figures cover the `jobs` that this policy can run. Those in `same_jobs` cover the jobs that every policy can,
    and are the ones to compare.
    """

    policy: str
    jobs: int
    cannot_run: int
    start: str
    end: str
    wait_s: Waits | None
    bounded_slowdown: float | None
    utilisation: dict[str, float]
    fairness: float | None
    same_jobs: Figures
    most_waiting: int
    still_waiting: int
    evictions: dict[str, int]
    hours: dict[str, float]
    cost: float | None
    lost_hours: dict[str, float]
    teams: list[Team]
    change: Change | None
    team_changes: list[TeamChange]
    gain_most: list[JobChange]
    lose_most: list[JobChange]
    left_out: list[Omission]
    notes: list[str]


class Report(Struct, frozen=True, kw_only=True):
    """`by` says what a team is. `left_out` is what no run was given; a run's own is what it `cannot_run`."""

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
