"""`fairlog publish`."""

import asyncio

import click
from tqdm import tqdm

from fairlog.cli.output import note
from fairlog.errors import UnavailableError
from fairlog.formats.files import read_files
from fairlog.log import publisher
from fairlog.settings import Settings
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
    settings = Settings.from_environment()
    _ = settings.kafka  # fail before the files are read
    read = read_files(files, pool=pool, warn=lambda message: note(f"fairlog: warning: {message}"))
    with tqdm(read, "reading", unit=" events", delay=1, leave=False, disable=None) as reading:
        records = [Record(record.pool, record.json, _CARRIER) for record in reading]
    acknowledged: list[int] = []
    with tqdm(None, "sending", len(records), unit=" events", delay=1, leave=False, disable=None) as bar:

        def advance(count: int) -> None:
            acknowledged.append(count)
            bar.update(count)

        try:
            asyncio.run(publisher.publish(settings, records, advance))
        except publisher.UnacknowledgedError as error:
            raise UnavailableError(
                f"{error}. The first {sum(acknowledged):,} of {len(records):,} events are stored and some more may "
                "be; those with an `id` are safe to send again"
            ) from None
    note(f"published {len(records):,} event{'' if len(records) == 1 else 's'}")
