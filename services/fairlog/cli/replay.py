"""`fairlog replay`: the engine on files, with no server."""

import sys
from pathlib import Path
from typing import NoReturn

import click
from tqdm import tqdm

from fairlog.cli.output import printable
from fairlog.cli.rules import rules_option
from fairlog.engine.pool import Pool
from fairlog.formats.files import read_files

_OUTPUT_BUFFER_BYTES = 1 << 16


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--pool", "default_pool", metavar="NAME", help="The pool of events and manifests that name none.")
@rules_option("The version of the rules under which each pool begins.")
def replay(files: tuple[str, ...], default_pool: str | None, rules: int) -> None:
    """Decide files of events and manifests, and print the ledger, an entry a line.

    A FILE holds fairlog events, Kueue manifests or YuniKorn's queues.yaml; - is standard input.
    A rejected event is an entry like any other. A file that cannot be read is exit status 2.
    """
    pools: dict[str, Pool] = {}
    output = bytearray()
    with _progress_bar(files) as bar:
        try:
            for record in read_files(files, pool=default_pool, warn=_warn, live=False, advance=bar.update):
                if record.pool not in pools:
                    pools[record.pool] = Pool(record.pool, rules=rules)
                output += pools[record.pool].decide(record, None)[1] + b"\n"
                if len(output) >= _OUTPUT_BUFFER_BYTES or not bar.total:
                    _flush(output)
        finally:
            _flush(output)


def _progress_bar(files: tuple[str, ...]) -> "tqdm[NoReturn]":
    total_bytes = sum(path.stat().st_size for path in map(Path, files) if path.is_file())
    # Entries that scroll by on the terminal are progress enough, and a bar would be drawn across them.
    hidden = sys.stdout.isatty() or not sys.stderr.isatty()
    return tqdm(total=total_bytes, unit="B", unit_scale=True, delay=1, leave=False, disable=hidden)


def _flush(output: bytearray) -> None:
    """Click turns the error of a closed pipe into a quiet exit."""
    sys.stdout.buffer.write(output)
    output.clear()
    sys.stdout.buffer.flush()


def _warn(message: str) -> None:
    tqdm.write(f"fairlog: warning: {printable(message)}", file=sys.stderr)
