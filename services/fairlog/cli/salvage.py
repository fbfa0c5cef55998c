"""`fairlog salvage`."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from fairlog.cli.output import note
from fairlog.cli.restore import export_lines
from fairlog.errors import InputError
from fairlog.log import salvage as salvaging
from fairlog.log.backup import check_export
from fairlog.settings import Settings


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option(
    "--backup",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="An earlier export, for entries that the topic has lost.",
)
def salvage(folder: Path, backup: Path | None) -> None:
    """Save what is sound of a damaged log in the new FOLDER. Stop the schedulers first.

    FOLDER/ledger.jsonl gets the entries whose chain is whole, for `fairlog restore`. FOLDER/events.jsonl gets the
    events that have no entry there, for `fairlog publish`.
    """
    if folder.exists():
        raise InputError(f"{folder} exists; name a new folder")
    settings = Settings.from_environment()
    _ = settings.kafka  # fail before the file is read
    if backup:
        check_export(export_lines(backup, "checking"), str(backup), lambda *_: None)
    try:
        with TemporaryDirectory(dir=folder.parent) as scratch:  # so that half a salvage is never taken for a whole one
            (draft := Path(scratch, "draft")).mkdir()
            done = _fill(draft, settings, backup)
            draft.rename(folder)
    except OSError as error:
        raise InputError(f"cannot write {folder} ({error.strerror}); name another folder") from None
    for damage in done.damage:
        note(f"fairlog: warning: {damage}")
    note(f"saved {done.entries:,} entries, and {done.events:,} events that have no entry")


def _fill(folder: Path, settings: Settings, backup: Path | None) -> salvaging.Salvaged:
    with (folder / "ledger.jsonl").open("wb") as entries, (folder / "events.jsonl").open("wb") as events:
        return asyncio.run(
            salvaging.salvage(
                settings,
                export_lines(backup, "copying") if backup else (),
                lambda line: entries.write(line + b"\n"),
                lambda line: events.write(line + b"\n"),
            )
        )
