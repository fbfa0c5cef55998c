"""A report as rows of text, for the terminal and the page alike."""

from collections.abc import Iterator
from typing import NamedTuple

from fairlog.simulate.prices import unit_of
from fairlog.simulate.report import JobChange, Report, Run, Team, TeamChange
from fairlog.simulate.wording import counted, signed_span, span

Row = list[str | None]
_WAITS = {"Mean wait": "mean", "Median wait": "median", "95% waited at most": "p95", "Longest wait": "max"}


class Table(NamedTuple):
    headers: list[str]
    rows: list[Row]


def headline(report: Report) -> str:
    left_out = sum(omission.count for omission in report.left_out)
    return f"{report.source}: {counted(report.jobs, 'job')}" + (f", and {left_out:,} left out" if left_out else "")


def figures(report: Report, *, of_own_jobs: bool = False) -> Table:
    """A column for each run, over the jobs that they all ran or else its own. A row that none has is dropped."""
    runs = report.runs
    same = [run if of_own_jobs else run.same_jobs for run in runs]
    listed: list[Row] = [["Jobs", *(f"{report.jobs:,}" for _ in runs)]]
    if any(run.cannot_run for run in runs):
        listed.append(["Cannot run", *(f"{run.cannot_run:,}" for run in runs)])
        listed.append(["Waits are those of", *(counted(each.jobs, "job") for each in same)])
    for title, figure in _WAITS.items():
        listed.append([title, *(span(getattr(each.wait_s, figure)) if each.wait_s else None for each in same)])
    listed.append(["Bounded slowdown", *(_decimal(each.bounded_slowdown) for each in same)])
    for name in sorted({name for run in runs for name in run.utilisation}):
        shares = (run.utilisation.get(name) for run in runs)
        listed.append([f"Utilisation of {name}", *(None if share is None else f"{share:.1%}" for share in shares)])
    listed.append([f"Fairness by {report.by}", *(_decimal(each.fairness) for each in same)])
    listed.append(["Most waiting at once", *(f"{run.most_waiting:,}" for run in runs)])
    if any(run.still_waiting for run in runs):
        listed.append(["Waiting at the end", *(f"{run.still_waiting:,}" for run in runs)])
    listed.append(["Evictions", *(f"{sum(run.evictions.values()):,}" for run in runs)])
    for name in sorted({name for run in runs for name in run.lost_hours}):
        listed.append([f"Lost {unit_of(name)[0]}-hours", *(_hours(run.lost_hours, name) for run in runs)])
    listed.append(["Cost", *(_decimal(run.cost) for run in runs)])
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


def use(report: Report) -> Table:
    """A row for each team in each run, from the team that held most. Only a comparison names the runs."""
    names, is_priced = sorted({name for run in report.runs for name in run.hours}), report.runs[0].cost is not None
    runs = [(run.policy, {team.name: team for team in run.teams}) for run in report.runs]
    totals = {name: max(run.hours.get(name, 0) for run in report.runs) or 1 for name in names}

    def size(team: Team) -> float:
        return team.cost or max((hours / totals.get(name, 1) for name, hours in team.hours.items()), default=0)

    ranked = sorted((team for run in report.runs for team in run.teams), key=size, reverse=True)
    rows: list[Row] = []
    for name in dict.fromkeys(team.name for team in ranked):
        for policy, listed in runs:
            hours, cost = (team.hours, team.cost) if (team := listed.get(name)) else ({}, 0)
            cells = [*(_hours(hours, each) for each in names), *[_decimal(cost)] * is_priced]
            rows.append([name, *[policy] * (len(runs) > 1), *cells])
    measures = [*(f"{unit_of(name)[0]}-hours" for name in names), *["cost"] * is_priced]
    return Table([report.by, *["under"] * (len(runs) > 1), *measures], rows)


def verdict(report: Report, run: Run) -> str:
    """Its counts add up to the report's jobs."""
    lost, won = sum(team.no_longer_run for team in run.team_changes), sum(team.newly_run for team in run.team_changes)
    counts = {"can no longer run": lost, "can now run": won, "can run under neither": run.cannot_run - lost}
    parts = [f"{count:,} {what}" for what, count in counts.items() if count]
    if (change := run.change) and (change.sooner or change.later):
        parts.append(f"{change.sooner:,} wait less, {change.later:,} longer and {change.same:,} just as long")
    elif change:
        parts.append(f"{change.same:,} wait just as long" if parts else "every job waits just as long")
    return f'Under {run.policy}, compared with "{report.runs[0].policy}": {", ".join(parts)}.'


def gains_and_losses(report: Report, run: Run) -> Table:
    """The teams that the policy touches: those that lose jobs, and then from the greatest gain to the greatest loss."""
    touched = [
        team
        for team in run.team_changes
        if team.no_longer_run or team.newly_run or (team.change and (team.change.sooner or team.change.later))
    ]
    touched.sort(key=lambda team: (-team.no_longer_run, -team.newly_run, team.change.mean_wait_s if team.change else 0))
    headers = [report.by, "", "can no longer run", "can now run"]
    headers += ["mean wait", "was", "change", "wait less", "wait longer", "evictions"]
    rows = [_team_change(team) for team in touched]
    kept = [index for index in range(len(headers)) if index not in (2, 3) or any(row[index] != "0" for row in rows)]
    return Table([headers[index] for index in kept], [[row[index] for index in kept] for row in rows])


def _team_change(team: TeamChange) -> Row:
    change = team.change
    loss = team.no_longer_run or -team.newly_run or (change.mean_wait_s if change else 0)
    return [
        team.name,
        "gains" if loss < 0 else "loses" if loss > 0 else "even",
        f"{team.no_longer_run:,}",
        f"{team.newly_run:,}",
        *(None if wait_s is None else span(wait_s) for wait_s in (team.mean_wait_s, team.mean_wait_before_s)),
        *([signed_span(change.mean_wait_s), f"{change.sooner:,}", f"{change.later:,}"] if change else [None] * 3),
        f"{team.evictions:,}",
    ]


def job_changes(report: Report, changes: list[JobChange]) -> Table:
    rows: list[Row] = [[job.name, job.team, span(job.wait_s), span(job.wait_before_s)] for job in changes]
    return Table(["job", report.by, "wait", "was"], rows)


def omissions(report: Report) -> list[Table]:
    """What the heading counts as left out, and then what the figures count as unable to run."""
    left_out: list[Row] = [[f"{each.count:,}", each.cause, each.first] for each in report.left_out]
    cannot_run: list[Row] = []
    for run in report.runs:
        under = f"under {run.policy}, " if len(report.runs) > 1 else ""
        cannot_run += [[f"{each.count:,}", under + each.cause, each.first] for each in run.left_out]
    listed = {"left out": left_out, "cannot run": cannot_run}
    return [Table([title, "because", "first at"], rows) for title, rows in listed.items() if rows]


def notes(report: Report) -> Iterator[str]:
    yield from report.notes
    shared = [note for note in report.runs[0].notes if all(note in run.notes for run in report.runs)]
    yield from shared
    yield from (f"{run.policy}: {note}" for run in report.runs for note in run.notes if note not in shared)


def _hours(hours: dict[str, float], resource: str) -> str:
    return f"{hours.get(resource, 0) / unit_of(resource)[1]:,.1f}"


def _decimal(figure: float | None) -> str | None:
    return None if figure is None else f"{figure:,.2f}"
