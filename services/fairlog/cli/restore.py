"""`fairlog restore`."""

import asyncio
import codecs
from collections.abc import Iterator
from pathlib import Path

import click
from tqdm import tqdm

from fairlog.cli.output import note
from fairlog.engine.pool import Pool
from fairlog.errors import InputError
from fairlog.log.backup import check_export, restore_ledger
from fairlog.settings import Settings


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(file: Path) -> None:
    """Fill empty topics from FILE, which `fairlog ledger` printed.

    All of FILE is checked before anything is written. New topics get FAIRLOG_PARTITIONS partitions, however many
    the old ones had. If a restore is interrupted, run it again.
    """
    if not file.is_file():
        raise InputError(f"{file} can be read only once, and a restore reads it twice; save it as a file")
    settings = Settings.from_environment()
    _ = settings.kafka  # fail before the file is read
    pools: dict[str, Pool] = {}

    def accept(pool: str, line: bytes) -> None:
        """A scheduler must be able to open what is written."""
        (pools.get(pool) or pools.setdefault(pool, Pool(pool))).apply(line)

    heads = check_export(export_lines(file, "checking"), str(file), accept)
    pools.clear()
    done = asyncio.run(restore_ledger(settings, lambda: export_lines(file, "writing"), heads))
    note(f"restored {done.entries:,} entries of {done.pools:,} pools to {done.partitions} partitions")


def export_lines(file: Path, title: str) -> Iterator[bytes]:
    """An editor's byte order mark and line ends are no part of an entry."""
    bar = tqdm(None, title, file.stat().st_size, unit="B", unit_scale=True, delay=1, leave=False, disable=None)
    with bar, file.open("rb") as stream:
        for line in stream:
            bar.update(len(line))
            yield line.removeprefix(codecs.BOM_UTF8).strip()
