"""`fairlog ledger`."""

import asyncio
import re
import sys
from pathlib import Path

import click
from tqdm import tqdm

from fairlog.cli.backends import live_backend
from fairlog.cli.output import note
from fairlog.errors import InputError
from fairlog.log.entries import Chain, DamagedLedgerError, Head, read_link
from fairlog_schemas.parts import NAME_PATTERN


@click.command()
@click.option("--pool", metavar="NAME", help="Print this pool alone.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing entries as they are written.")
@click.option(
    "--after",
    multiple=True,
    metavar="FILE|SEQ",
    help="Only what follows an earlier export, or that seq of --pool. Repeat it for each later export.",
)
def ledger(pool: str | None, follow: bool, after: tuple[str, ...]) -> None:
    """Print the live ledger, an entry a line, checking its hash chain.

    `fairlog ledger > FILE` is a backup, which `fairlog restore FILE` reads. What has been archived comes from there.
    """
    if pool is not None and not re.fullmatch(NAME_PATTERN, pool):
        raise InputError(f"--pool {pool!r} is no pool's name; write one that matches {NAME_PATTERN}")
    if not asyncio.run(_print(pool, _heads_in(after, pool), follow)) and pool and not after:
        note(f"pool {pool} has no entries")


def _heads_in(given: tuple[str, ...], pool: str | None) -> dict[str, Head]:
    heads: dict[str, Head] = {}
    for text in given:
        if re.fullmatch("[0-9]{1,18}", text):
            if pool is None:
                raise InputError(f"each pool counts its own entries; add --pool, or write ./{text} for a file")
            found = {pool: Head(int(text))}
        else:
            found = _last_entries(text)
        heads |= {name: head for name, head in found.items() if name not in heads or head.seq > heads[name].seq}
    return {name: head for name, head in heads.items() if pool in (None, name)}


def _last_entries(path: str) -> dict[str, Head]:
    from fairlog.cli.restore import export_lines

    chain = Chain()
    for number, line in enumerate(export_lines(Path(path), "reading"), 1):
        try:
            if line:
                chain.add(read_link(line), line, may_join=True)
        except DamagedLedgerError as error:
            raise InputError(
                f"{path}, line {number}: {error}; give an unchanged export from `fairlog ledger`"
            ) from None
    return chain.heads


async def _print(pool: str | None, after: dict[str, Head], follow: bool) -> int:
    printed = 0
    hidden = follow or sys.stdout.isatty() or not sys.stderr.isatty()
    with tqdm(unit=" entries", delay=1, leave=False, disable=hidden) as bar:

        def take(lines: list[bytes]) -> None:
            nonlocal printed
            sys.stdout.buffer.write(b"".join(line + b"\n" for line in lines))
            sys.stdout.buffer.flush()
            printed += len(lines)
            bar.update(len(lines))

        await live_backend().ledger(pool, after, take, follow=follow)
    return printed
