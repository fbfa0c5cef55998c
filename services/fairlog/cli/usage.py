"""`fairlog usage`."""

import asyncio
import csv
import sys
from collections.abc import Sequence
from decimal import Decimal
from typing import get_args

import click

from fairlog.audit import usage as audit
from fairlog.audit.moments import read_time_ms
from fairlog.audit.periods import Every
from fairlog.cli.backends import backend_for
from fairlog.cli.output import echo_json, note, printable, table
from fairlog.cli.past import PastCommand, from_option
from fairlog.errors import InputError

_DIMENSIONS: dict[str, audit.Dimension] = {name: name for name in get_args(audit.Dimension)}
_NUMBERS = ("hours", "preempted_hours", "running_hours", "seconds", "preempted_seconds", "running_seconds")
_IN_BYTES = ("memory", "ephemeral-storage", "hugepages-")
_STARTS_A_FORMULA = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # and their full-width forms


@click.command(cls=PastCommand)
@click.option("--pool", default="default", show_default=True, help="The pool to look at.")
@click.option("--by", multiple=True, metavar="WHAT,...", help=f"Any of {', '.join(_DIMENSIONS)}.  [default: user]")
@click.option("--since", metavar="TIME", help="The period's start: a time, or a date in UTC.")
@click.option("--until", metavar="TIME", help="The period's end, which is not part of it.")
@click.option("--every", type=click.Choice(get_args(Every)), help="A row for each such period, in UTC.")
@click.option("-u", "--user", help="Only this user's work.")
@click.option("--group", help="Only what was charged to this group.")
@click.option("-q", "--queue", help="Only work in this ClusterQueue.")
@click.option("--flavor", help="Only this flavor.")
@click.option("--resource", help="Only this resource.")
@from_option
@click.option("-o", "--output", type=click.Choice(["table", "json", "csv"]), default="table", help="How to print.")
def usage(
    pool: str,
    by: tuple[str, ...],
    since: str | None,
    until: str | None,
    every: Every | None,
    resource: str | None,
    files: tuple[str, ...],
    output: str,
    **only: str | None,
) -> None:
    """Add up resource-hours, from each attempt's admission to its release.

    Attempts that still run count up to now or, with --from, up to the last entry. The hours of attempts that were
    preempted, and of those that still run, are also shown apart.
    """
    query = audit.UsageQuery(
        pool=pool,
        by=_dimensions(by),
        only={_DIMENSIONS[name]: value for name, value in only.items() if value is not None},
        resource=resource,
        since_ms=None if since is None else read_time_ms(since),
        until_ms=None if until is None else read_time_ms(until),
        every=every,
    )
    found = asyncio.run(backend_for(files).usage(query))
    labels = (*(["start"] if every else []), *query.by)
    if output == "json":
        echo_json(found)
    elif output == "csv":
        _write_csv(found.items, labels)
    elif found.items:
        titles = [*map(str.upper, labels), "RESOURCE", "HOURS", "OF WHICH PREEMPTED", "STILL RUNNING"]
        click.echo(table(titles, [_cells(row, labels) for row in found.items]))
        note(f"From {found.since or 'the first entry'} until {found.until}.")
    else:
        note(f"No usage found from {found.since or 'the first entry'} until {found.until}.")


def _dimensions(given: tuple[str, ...]) -> tuple[audit.Dimension, ...]:
    words = dict.fromkeys(word.strip().lower() for text in given or ("user",) for word in text.split(","))
    for word in words:
        if word not in _DIMENSIONS:
            raise InputError(f'usage cannot be added up by "{word}"; choose from {", ".join(_DIMENSIONS)}')
    return tuple(_DIMENSIONS[word] for word in words)


def _cells(row: audit.UsageRow, labels: Sequence[str]) -> list[str | None]:
    resource, unit = (f"{row.resource} (Gi)", 2**30) if row.resource.startswith(_IN_BYTES) else (row.resource, 1)
    hours = (_rounded(each / unit) for each in (row.hours, row.preempted_hours, row.running_hours))
    return [*(getattr(row, label) or None for label in labels), resource, *hours]


def _rounded(hours: Decimal) -> str:
    return "<0.01" if 0 < hours < Decimal("0.01") else f"{hours:,.2f}"


def _write_csv(rows: Sequence[audit.UsageRow], labels: Sequence[str]) -> None:
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow([*labels, "resource", *_NUMBERS])
    for row in rows:
        texts = (_inert(getattr(row, label)) for label in (*labels, "resource"))
        writer.writerow([*texts, *(getattr(row, number) for number in _NUMBERS)])


def _inert(text: str) -> str:
    """A spreadsheet takes what follows an apostrophe as text. One that is there is doubled, so names stay distinct."""
    shown = printable(text)
    return f"'{shown}" if shown.lstrip().startswith((*_STARTS_A_FORMULA, "'")) else shown
