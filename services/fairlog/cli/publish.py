"""`fairlog publish`."""

import asyncio
import sys

import click
from tqdm import tqdm

from fairlog.cli.backends import live_backend
from fairlog.cli.output import note
from fairlog.errors import FairlogError, UnavailableError
from fairlog.formats.files import read_files
from fairlog.log.publisher import UnacknowledgedError
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.records import Record

_CARRIER = Rejected(reason="", message="")  # only the pool and the JSON are sent, so no event is kept in memory


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--pool", metavar="NAME", help="The pool of events and manifests that name none.")
def publish(files: tuple[str, ...], pool: str | None) -> None:
    """Send files of events and manifests to Kafka, in order, and do not wait for the verdicts.

    All files are read first, so nothing is sent if one cannot be read. - is standard input.
    """
    backend = live_backend()
    backend.require_address()  # before the files are read
    read = read_files(
        files,
        pool=pool,
        warn=lambda text: note(f"fairlog: warning: {text}"),
        settings_of=lambda name: asyncio.run(backend.pool_settings(name)),
    )
    with tqdm(read, "reading", unit=" events", delay=1, leave=False, disable=None) as reading:
        records = [Record(record.pool, record.json, _CARRIER) for record in reading]
    acknowledged: list[int] = []
    with tqdm(None, "sending", len(records), unit=" events", delay=1, leave=False, disable=None) as bar:

        def advance(count: int) -> None:
            acknowledged.append(count)
            bar.update(count)

        try:
            refusals = asyncio.run(backend.publish(records, advance))
        except UnacknowledgedError as error:
            raise UnavailableError(
                f"{error}. The first {sum(acknowledged):,} of {len(records):,} events are stored and some more may "
                "be; those with an `id` are safe to send again"
            ) from None
    for refusal in refusals:
        note(f"fairlog: {refusal}")
    count = len(records) - len(refusals)
    note(f"published {count:,} event{'' if count == 1 else 's'}")
    if refusals:
        sys.exit(FairlogError.exit_status)
