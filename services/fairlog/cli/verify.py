"""`fairlog verify`."""

import asyncio
import os
from collections.abc import Iterator
from pathlib import Path

import click

from fairlog.audit.findings import DECIDED_JUST_NOW, Difference, PoolReport, SourceCounts, Verification
from fairlog.cli.backends import backend_for
from fairlog.cli.backends.interface import Proofs
from fairlog.cli.output import echo_json, output_option, printable, sections, table
from fairlog.cli.past import PastCommand, from_option

_EXIT_STATUS = {"verified": 0, "differs": 1}
_FAILURES_SHOWN = 10
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(cls=PastCommand)
@from_option
@click.option("--pool", metavar="NAME", help="Verify this pool alone.")
@click.option("--head", "heads", multiple=True, metavar="HASH", help="A head noted earlier, which must still be there.")
@click.option("--plain", is_flag=True, help="Decide every entry with the plain pass, not a sample. It is slow.")
@click.option("--key", "keys", multiple=True, type=_FILE, help="A public key. Every signature must be by one of them.")
@click.option("--checkpoint", "checkpoints", multiple=True, type=_FILE, help="Signed heads that someone has kept.")
@click.option(
    "--processes", type=click.IntRange(1, 256), metavar="N", help="How many verify an archive.  [default: the cores]"
)
@output_option
@click.pass_context
def verify(
    context: click.Context,
    files: tuple[str, ...],
    pool: str | None,
    heads: tuple[str, ...],
    plain: bool,
    keys: tuple[Path, ...],
    checkpoints: tuple[Path, ...],
    processes: int | None,
    output: str,
) -> None:
    """Decide every event again, and compare with the ledger.

    It also checks the hash chain and recounts every admission. On the live log it checks that no event was altered
    or skipped, and that Redis agrees. Of an archive it checks every file and signature; --from FOLDER
    checks that alone.

    \b
    Exit status:
      0  verified
      1  something differs, or a server cannot be reached
      2  a file or an option cannot be used
    """
    proofs = Proofs(keys, checkpoints, processes or os.cpu_count() or 1)
    found = asyncio.run(backend_for(files).verify(pool, heads, plain=plain, proofs=proofs))
    if output == "json":
        echo_json(found)
    elif found.difference:
        click.echo("\n".join(map(printable, _difference_lines(found.difference))))
    else:
        rows = [(each.pool, f"{each.seq:,}", each.head) for each in found.pools]
        remarks = "\n".join(map(printable, _remarks(found)))
        click.echo(sections(table(("POOL", "ENTRIES", "HEAD"), rows) if rows else "", remarks))
    context.exit(_EXIT_STATUS[found.result])


def _difference_lines(difference: Difference) -> Iterator[str]:
    where = "the ledger" if difference.pool is None else f"pool {difference.pool}"
    where = where if difference.seq is None else f"seq {difference.seq} of {where}"
    yield f"DIFFERS: {where}" + (f" ({difference.place})" if difference.place else "")
    yield f"  {difference.check}: {difference.message}"


def _remarks(found: Verification) -> Iterator[str]:
    for head in found.heads:
        yield f"The head {head.head[:12]}... is seq {head.seq} of pool {head.pool}: nothing up to it has changed."
    yield from _archive_lines(found)
    if found.sources:
        yield from _source_lines(found.sources)
    if compared := sum(each.redis_seq is not None for each in found.pools):
        yield f"Redis agrees on {compared:,} of {_counted(len(found.pools), 'pool', 'pools')}."
    for report in found.pools:
        yield from _pool_lines(report)
    yield from (f"Not checked: {reason}." for reason in found.unchecked)
    if plainly := sum(each.decided_plainly for each in found.pools):
        yield f"The plain pass decided {_counted(plainly, 'entry', 'entries')} again."
    entries = _counted(sum(each.seq for each in found.pools), "entry", "entries")
    repeat = "" if DECIDED_JUST_NOW in found.unchecked else " the decisions repeat,"
    yield f"Verified {entries}: the chain is whole,{repeat} and the invariants hold."


def _archive_lines(found: Verification) -> Iterator[str]:
    if archive := found.archive:
        held = f"{_counted(archive.entries, 'entry', 'entries')} in {_counted(archive.segments, 'segment', 'segments')}"
        yield f"Archive: {held}, and each file is as it was sealed."
    latest = {head.pool: head for head in sorted(found.signed_heads, key=lambda head: head.seq)}
    for head in latest.values():
        yield f"Pool {head.pool} is as it was signed at {head.time}, up to seq {head.seq} ({head.place})."
    if found.signatures:
        yield f"Signatures: {found.signatures:,}, all by a key that you gave."
    elif latest:
        yield "Not checked: who made the signatures; give --key."
    if stand_ins := sum(each.stand_ins for each in found.pools):
        yield f"Redactions vouch for {_counted(stand_ins, 'entry', 'entries')} whose payloads were erased."


def _source_lines(counts: SourceCounts) -> Iterator[str]:
    others = {"forwarded": counts.forwarded, "dead": counts.dead, "not decided yet": counts.undecided}
    aside = ", ".join(f"{count:,} {label}" for label, count in others.items() if count)
    yield f"Events: {counts.matched:,} in the ledger unaltered, none skipped{f' ({aside})' if aside else ''}."
    if counts.restored:
        yield f"Not checked: the sources of {_counted(counts.restored, 'entry', 'entries')} from before a restore."
    if counts.trimmed:
        yield f"Not checked again: the sources of {_counted(counts.trimmed, 'entry', 'entries')} that were trimmed."


def _pool_lines(report: PoolReport) -> Iterator[str]:
    if report.failure_count:
        shown = ", ".join(f"seq {each.seq} ({each.kind})" for each in report.failures[:_FAILURES_SHOWN])
        more = f" and {report.failure_count - _FAILURES_SHOWN:,} more" if report.failure_count > _FAILURES_SHOWN else ""
        yield f"Warning: pool {report.pool} records a bug of the scheduler at {shown}{more}; see its log."


def _counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"
