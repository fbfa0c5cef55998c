"""`fairlog ledger`."""

import asyncio
import re
import sys

import click
from tqdm import tqdm

from fairlog.cli.backends import live_backend
from fairlog.cli.output import note
from fairlog.errors import InputError
from fairlog_schemas.parts import NAME_PATTERN


@click.command()
@click.option("--pool", metavar="NAME", help="Print this pool alone.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing entries as they are written.")
def ledger(pool: str | None, follow: bool) -> None:
    """Print the live ledger, an entry a line, checking its hash chain.

    `fairlog ledger > FILE` is a backup, which `fairlog restore FILE` reads.
    """
    if pool is not None and not re.fullmatch(NAME_PATTERN, pool):
        raise InputError(f"--pool {pool!r} is no pool's name; write one that matches {NAME_PATTERN}")
    if not asyncio.run(_print(pool, follow)) and pool:
        note(f"pool {pool} has no entries")


async def _print(pool: str | None, follow: bool) -> int:
    printed = 0
    hidden = follow or sys.stdout.isatty() or not sys.stderr.isatty()
    with tqdm(unit=" entries", delay=1, leave=False, disable=hidden) as bar:

        def take(lines: list[bytes]) -> None:
            nonlocal printed
            sys.stdout.buffer.write(b"".join(line + b"\n" for line in lines))
            sys.stdout.buffer.flush()
            printed += len(lines)
            bar.update(len(lines))

        await live_backend().ledger(pool, take, follow=follow)
    return printed
