"""`fairlog trim`."""

import asyncio

import click
from tqdm import tqdm

from fairlog.cli.output import echo_json, note, output_option
from fairlog.cli.sending import read_seconds
from fairlog.errors import ProblemsError
from fairlog.settings import Settings


class _NotTrimmedError(ProblemsError):
    exit_status = 1


@click.command()
@click.option("--keep", required=True, metavar="TIME", help="How much stays in Kafka, such as 30d.")
@click.option("--dry-run", is_flag=True, help="Verify, and say what would go. Delete nothing.")
@output_option
def trim(keep: str, dry_run: bool, output: str) -> None:
    """Delete from the events and the ledger in Kafka what is older than --keep and is in the archive.

    It first verifies the segments that hold it. A partition in which anything differs loses nothing, and the exit
    status is 1. Afterwards schedulers, projectors and the API need FAIRLOG_ARCHIVE too.
    """
    from fairlog.archiver import trimming

    keep_s, settings = read_seconds("--keep", keep), Settings.from_environment()
    with tqdm(unit=" entries", delay=1, leave=False, disable=None) as bar:
        found = asyncio.run(trimming.trim(settings, keep_s, dry_run=dry_run, advance=bar.update))
    if output == "json":
        echo_json(found)
    else:
        entries, records = sum(each.entries for each in found), sum(each.records for each in found)
        click.echo(f"{'Would delete' if dry_run else 'Deleted'} {entries:,} entries and {records:,} events from Kafka.")
    if held := [str(each.partition) for each in found if each.stopped_by == "archive"]:
        note(f"Older entries stay in partition {', '.join(held)}, as an archiver has yet to seal them.")
    if problems := [f"partition {each.partition} was not trimmed: {each.problem}" for each in found if each.problem]:
        raise _NotTrimmedError(*problems)
