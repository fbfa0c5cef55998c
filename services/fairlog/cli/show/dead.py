"""Dead records, which are read from Kafka."""

from collections import deque

import click

from fairlog.cli.output import echo_json, note, table
from fairlog.log.dead import DeadRecord, read_dead
from fairlog.settings import Settings

_EXCERPT_IN_A_CELL = 60


async def show_dead(settings: Settings, limit: int, output: str) -> None:
    """The last `limit` of them."""
    records: deque[DeadRecord] = deque(maxlen=min(limit, 2**31))
    total = 0
    async for record in read_dead(settings):
        records.append(record)
        total += 1
    if output == "json":
        return echo_json({"items": list(records), "total": total})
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
