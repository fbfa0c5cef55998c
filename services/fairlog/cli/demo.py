"""`fairlog demo`: a small example cluster, scheduled in this process."""

from pathlib import Path

import click

from fairlog.cli.output import sections, table
from fairlog.cli.studying import html_option, titled, write_page
from fairlog.demo.example import Standing, morning, week
from fairlog.simulate import tables

_SHOWN_FIGURES = ("Mean wait", "Longest wait", "Evictions", "Lost gpu-hours")
_NEXT = (
    ("fairlog demo --html week.html", "the same comparison, with charts"),
    ("fairlog simulate TRACE", "your own sacct, SWF or CSV trace"),
    ("fairlog up", "the real thing, on Kafka and Redis"),
)


@click.command()
@html_option
def demo(html: Path | None) -> None:
    """Schedule a small example cluster with the real engine, and compare two policies. It needs no server."""
    happenings, standings = morning()
    study = week()
    report, figures = study.report, tables.figures(study.report)
    total = sum(standing.quota for standing in standings)
    text = sections(
        _heading(f"{len(standings)} teams share {total} GPUs. Each may borrow what the others leave idle."),
        table(("TIME", "EVENT", "DECISION"), happenings),
        _heading("Who runs, who borrows and who waits"),
        table(("TEAM", "QUOTA", "USED", "BORROWED", "RUNNING", "WAITING"), map(_row, standings)),
        _heading(f"What if nobody could borrow? A week of {report.jobs} jobs, run both ways"),
        table(figures.headers, [row for row in figures.rows if row[0] in _SHOWN_FIGURES]),
        titled(tables.gains_and_losses(report, report.runs[1])),
        _heading("Try next"),
        table((), _NEXT),
    )
    click.echo(text)
    write_page(study, html)


def _heading(text: str) -> str:
    return click.style(text, bold=True)


def _row(standing: Standing) -> tuple[object, ...]:
    return (*standing[:4], ", ".join(standing.running) or None, ", ".join(standing.waiting) or None)
