"""A report as rows of text, for the terminal and the page alike."""

from collections.abc import Iterator
from typing import NamedTuple

from fairlog.simulate.report import Change, JobChange, Report, Run, Team
from fairlog.simulate.wording import counted, signed_span, span

Row = list[str | None]
_WAITS = {"Mean wait": "mean", "Median wait": "median", "95% waited at most": "p95", "Longest wait": "max"}
_IN_BYTES = ("memory", "ephemeral-storage")


class Table(NamedTuple):
    headers: list[str]
    rows: list[Row]


def headline(report: Report) -> str:
    left_out = sum(omission.count for omission in report.left_out)
    return f"{report.source}: {counted(report.jobs, 'job')}" + (f", and {left_out:,} left out" if left_out else "")


def figures(report: Report) -> Table:
    """A column for each run. A row that none of them has is dropped."""
    runs = report.runs
    listed: list[Row] = [["Jobs", *(f"{run.jobs:,}" for run in runs)]]
    for title, figure in _WAITS.items():
        listed.append([title, *(span(getattr(run.wait_s, figure)) if run.wait_s else None for run in runs)])
    listed.append(["Bounded slowdown", *(_decimal(run.bounded_slowdown) for run in runs)])
    for name in sorted({name for run in runs for name in run.utilisation}):
        shares = (run.utilisation.get(name) for run in runs)
        listed.append([f"Utilisation of {name}", *(None if share is None else f"{share:.1%}" for share in shares)])
    listed.append([f"Fairness by {report.by}", *(_decimal(run.fairness) for run in runs)])
    listed.append(["Most waiting at once", *(f"{run.most_waiting:,}" for run in runs)])
    if any(run.still_waiting for run in runs):
        listed.append(["Waiting at the end", *(f"{run.still_waiting:,}" for run in runs)])
    listed.append(["Evictions", *(f"{sum(run.evictions.values()):,}" for run in runs)])
    for name in sorted({name for run in runs for name in run.lost_hours}):
        unit, size = (f"{name} Gi", 2**30) if name in _IN_BYTES else (name, 1)
        listed.append([f"Lost {unit}-hours", *(f"{run.lost_hours.get(name, 0) / size:,.1f}" for run in runs)])
    return Table(["", *(run.policy for run in runs)], [row for row in listed if any(row[1:])])


def teams(report: Report) -> Table:
    """Of the first run, those that waited longest first."""
    rows: list[Row] = [
        [
            team.name,
            f"{team.jobs:,}",
            span(team.wait_s.mean),
            span(team.wait_s.p95),
            _decimal(team.bounded_slowdown),
            f"{team.evictions:,}",
        ]
        for team in sorted(report.runs[0].teams, key=lambda team: -team.wait_s.mean)
    ]
    return Table([report.by, "jobs", "mean wait", "95% at most", "slowdown", "evictions"], rows)


def verdict(report: Report, run: Run) -> str:
    change, against = run.change, f'Under {run.policy}, compared with "{report.runs[0].policy}"'
    if change is None:
        return f"{against}: no job ran under both."
    if not change.sooner and not change.later:
        return f"{against}: every job waits just as long."
    return f"{against}: {change.sooner:,} wait less, {change.later:,} longer and {change.same:,} just as long."


def gains_and_losses(report: Report, run: Run) -> Table:
    """The teams that the policy touches, from the greatest gain to the greatest loss."""
    before = {team.name: team for team in report.runs[0].teams}
    changed = [(team.change, team) for team in run.teams if team.change and (team.change.sooner or team.change.later)]
    changed.sort(key=lambda pair: pair[0].mean_wait_s)
    rows = [_team_change(before[team.name], team, change) for change, team in changed]
    return Table([report.by, "", "mean wait", "was", "change", "wait less", "wait longer", "evictions"], rows)


def _team_change(before: Team, team: Team, change: Change) -> Row:
    return [
        team.name,
        "gains" if change.mean_wait_s < 0 else "loses" if change.mean_wait_s > 0 else "even",
        span(team.wait_s.mean),
        span(before.wait_s.mean),
        signed_span(change.mean_wait_s),
        f"{change.sooner:,}",
        f"{change.later:,}",
        f"{team.evictions:,}",
    ]


def job_changes(report: Report, changes: list[JobChange]) -> Table:
    rows: list[Row] = [[job.name, job.team, span(job.wait_s), span(job.wait_before_s)] for job in changes]
    return Table(["job", report.by, "wait", "was"], rows)


def left_out(report: Report) -> Table:
    rows: list[Row] = [[f"{each.count:,}", each.cause, each.first] for each in report.left_out]
    for run in report.runs:
        under = f"under {run.policy}, " if len(report.runs) > 1 else ""
        rows += [[f"{each.count:,}", under + each.cause, each.first] for each in run.left_out]
    return Table(["left out", "because", "first at"], rows)


def notes(report: Report) -> Iterator[str]:
    yield from report.notes
    shared = [note for note in report.runs[0].notes if all(note in run.notes for run in report.runs)]
    yield from shared
    yield from (f"{run.policy}: {note}" for run in report.runs for note in run.notes if note not in shared)


def _decimal(figure: float | None) -> str | None:
    return None if figure is None else f"{figure:,.2f}"
