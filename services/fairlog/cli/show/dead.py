"""Dead records."""

import click

from fairlog.cli.output import echo_json, note, table
from fairlog.log.dead import DeadRecords

_EXCERPT_IN_A_CELL = 60


def show_dead(found: DeadRecords, output: str) -> None:
    records, total = found.items, found.total
    if output == "json":
        return echo_json(found)
    if not records:
        return note("No dead records found.")
    rows = (
        (
            dead.time,
            dead.source.partition,
            dead.source.offset,
            dead.bytes,
            dead.excerpt[:_EXCERPT_IN_A_CELL],
            dead.cause,
        )
        for dead in records
    )
    click.echo(table(("TIME", "PARTITION", "OFFSET", "BYTES", "BEGINS", "CAUSE"), rows))
    return note(f"The last {len(records):,} of {total:,}. For more, raise --limit.") if total > len(records) else None
