"""Dead records, which are read from Kafka or through the API."""

import click

from fairlog.cli.output import echo_json, note, table
from fairlog.log.dead import DeadRecords, last_dead
from fairlog.readmodel.reader import MAX_PAGE_SIZE
from fairlog.remote.address import api_url
from fairlog.settings import Settings

_EXCERPT_IN_A_CELL = 60


async def show_dead(limit: int, output: str) -> None:
    """The last `limit` of them."""
    if not api_url():
        return _print(await last_dead(Settings.from_environment(), limit), output)
    from fairlog.remote.session import open_session

    async with open_session() as session:
        return _print(await session.get(DeadRecords, "dead", limit=min(limit, MAX_PAGE_SIZE)), output)


def _print(found: DeadRecords, output: str) -> None:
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
