"""`fairlog usage`."""

import asyncio
from contextlib import ExitStack
from json import detect_encoding
from typing import get_args

import click

from fairlog.audit import usage as audit
from fairlog.audit.moments import read_time_ms
from fairlog.audit.periods import Every, read_zone
from fairlog.audit.rates import Rates, read_rates
from fairlog.cli.backends import backend_for
from fairlog.cli.output import echo_json, note
from fairlog.cli.past import PastCommand, from_option
from fairlog.cli.show.usage import usage_table, write_csv
from fairlog.formats.files import explained, name_of_file, open_file

_CHOICES = f"Any of {', '.join(audit.DIMENSIONS)} and {audit.TAG}NAME"


@click.command(cls=PastCommand)
@click.option("--pool", default="default", show_default=True, help="The pool to look at.")
@click.option("--by", multiple=True, metavar="WHAT,...", help=f"{_CHOICES}.  [default: user]")
@click.option("--since", metavar="TIME", help="The period's start: a time, or a date.")
@click.option("--until", metavar="TIME", help="The period's end, which is not part of it.")
@click.option("--every", type=click.Choice(get_args(Every)), help="A row for each such period.")
@click.option("--time-zone", metavar="ZONE", help="That of dates and periods, such as Europe/Berlin.  [default: UTC]")
@click.option("--rates", metavar="FILE", help="Add what it costs, by the prices in this file.")
@click.option("-u", "--user", help="Only this user's work.")
@click.option("--group", help="Only what was charged to this group.")
@click.option("--account", help="Only what was billed to this account.")
@click.option("-q", "--queue", help="Only work in this ClusterQueue, or below this cohort.")
@click.option("--cohort", help="Only work below this cohort.")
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
    time_zone: str | None,
    rates: str | None,
    resource: str | None,
    files: tuple[str, ...],
    output: str,
    **only: str | None,
) -> None:
    """Add up resource-hours, from each attempt's admission to its release.

    Attempts that still run count up to now or, with --from, up to the last entry. The hours of attempts that were
    preempted, that still run, or that have not started are also shown apart.
    """
    zone = read_zone(time_zone)
    query = audit.UsageQuery(
        pool=pool,
        by=audit.read_dimensions(by or ("user",)),
        only={name: value for name, value in only.items() if value is not None},
        resource=resource,
        since_ms=None if since is None else read_time_ms(since, zone),
        until_ms=None if until is None else read_time_ms(until, zone),
        every=every,
        time_zone=time_zone,
        rates=None if rates is None else _rates_in(rates),
    )
    found = asyncio.run(backend_for(files).usage(query))
    labels = (*(["start"] if every else []), *query.by)
    if output == "json":
        echo_json(found)
    elif output == "csv":
        write_csv(found, labels)
    elif found.items:
        click.echo(usage_table(found, labels))
        note(f"From {found.since or 'the first entry'} until {found.until}.")
    else:
        note(f"No usage found from {found.since or 'the first entry'} until {found.until}.")


def _rates_in(path: str) -> Rates:
    with explained(path), ExitStack() as stack:
        data = open_file(path, stack).read()
        return read_rates(data.decode(detect_encoding(data)), name_of_file(path))
