"""`fairlog publish`."""

import asyncio
import sys

import click
from tqdm import tqdm

from fairlog.cli.output import note
from fairlog.errors import FairlogError, UnavailableError
from fairlog.formats.files import read_files
from fairlog.log import publisher
from fairlog.remote.address import api_url
from fairlog.remote.wire import NOT_IN_THE_LEDGER
from fairlog.settings import Settings
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.events import PoolSet
from fairlog_schemas.records import Record

_CARRIER = Rejected(reason="", message="")  # only the pool and the JSON are sent, so no event is kept in memory


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--pool", metavar="NAME", help="The pool of events and manifests that name none.")
def publish(files: tuple[str, ...], pool: str | None) -> None:
    """Send files of events and manifests to Kafka, in order, and do not wait for the verdicts.

    All files are read first, so nothing is sent if one cannot be read. - is standard input.
    """
    if not api_url():
        _ = Settings.from_environment().kafka  # fail before the files are read
    read = read_files(files, pool=pool, warn=lambda text: note(f"fairlog: warning: {text}"), settings_of=_settings_of)
    with tqdm(read, "reading", unit=" events", delay=1, leave=False, disable=None) as reading:
        records = [Record(record.pool, record.json, _CARRIER) for record in reading]
    acknowledged: list[int] = []
    with tqdm(None, "sending", len(records), unit=" events", delay=1, leave=False, disable=None) as bar:

        def advance(count: int) -> None:
            acknowledged.append(count)
            bar.update(count)

        try:
            refusals = _send(records, advance)
        except publisher.UnacknowledgedError as error:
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


def _settings_of(pool: str) -> PoolSet | None:
    if not api_url():
        from fairlog.configuration.pool_settings import pool_settings

        return asyncio.run(pool_settings(Settings.from_environment(), pool))
    return None


def _send(records: list[Record], advance: publisher.Progress) -> list[str]:
    """What the API refused to send on. Kafka takes anything."""
    if not api_url():
        asyncio.run(publisher.publish(Settings.from_environment(), records, advance))
        return []
    from fairlog.remote.publisher import publish_and_wait

    try:
        entries = asyncio.run(publish_and_wait(records, advance))
    except UnavailableError as error:
        raise publisher.UnacknowledgedError(str(error)) from None
    return [
        f"event {number:,} was refused ({entry.refusal.reason}): {entry.refusal.message}"
        for number, entry in enumerate(entries, 1)
        if entry.seq == NOT_IN_THE_LEDGER and isinstance(entry.refusal, Rejected)
    ]
