"""`fairlog restore`."""

import asyncio
import codecs
from collections.abc import Iterator
from pathlib import Path

import click
from tqdm import tqdm

from fairlog.archive.files import archive_of
from fairlog.audit.backups import Backup
from fairlog.cli.output import note
from fairlog.errors import InputError
from fairlog.formats.files import explained
from fairlog.log.backup import restore_ledger
from fairlog.settings import Settings


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(files: tuple[Path, ...]) -> None:
    """Fill empty topics from the archive, if there is one, and then from each FILE that `fairlog ledger` printed.

    Everything is checked before anything is written. New topics get FAIRLOG_PARTITIONS partitions, however many
    the old ones had. If a restore is interrupted, run it again.
    """
    for file in files:
        if not file.is_file():
            raise InputError(f"{file} can be read only once, and a restore reads it twice; save it as a file")
    settings = Settings.from_environment()
    _ = settings.kafka  # fail before the files are read
    if not files and settings.archive is None:
        raise InputError("there is nothing to restore from; name an export, or set FAIRLOG_ARCHIVE")
    backup = Backup(archive_of(settings), files, export_lines)
    heads = backup.check()
    done = asyncio.run(restore_ledger(settings, backup.lines, heads))
    note(f"restored {done.entries:,} entries of {done.pools:,} pools to {done.partitions} partitions")


def export_lines(file: Path, title: str) -> Iterator[bytes]:
    """An editor's byte order mark and line ends are no part of an entry."""
    with explained(str(file)):
        bar = tqdm(None, title, file.stat().st_size, unit="B", unit_scale=True, delay=1, leave=False, disable=None)
        with bar, file.open("rb") as stream:
            for line in stream:
                bar.update(len(line))
                yield line.removeprefix(codecs.BOM_UTF8).strip()
