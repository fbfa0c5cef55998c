"""`fairlog redact`."""

import asyncio
import time
from typing import TYPE_CHECKING

import click
from msgspec import Struct
from msgspec.structs import replace

from fairlog.archive.files import required_archive
from fairlog.audit.source import Origin
from fairlog.cli.output import duration, echo_json, note, output_option, printable
from fairlog.cli.sending import (
    comment_option,
    confirm,
    login_name,
    namespace_and_name,
    namespace_option,
    pool_option,
    read_seconds,
    record_of,
)
from fairlog.errors import FairlogError, InputError, UnavailableError
from fairlog.log.archived import read_marks
from fairlog.log.connection import connect
from fairlog.log.group import describe_group
from fairlog.log.names import Role, home_partition
from fairlog.log.publisher import publish_and_wait
from fairlog.log.topics import open_log
from fairlog.settings import Settings
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.events import LedgerRedacted
from fairlog_schemas.ledger import Entry
from fairlog_schemas.times import format_time, parse_time

if TYPE_CHECKING:
    from fairlog.archiver.redacting import Plan

_ROUNDS = 5  # one more is needed if a workload is admitted, or another redaction comes, just meanwhile
_POLL_S = 0.25
_NEEDED: tuple[Role, ...] = ("archiver", "projector")


class Redacted(Struct, kw_only=True):
    """`in_kafka` is the time of the last payload that Kafka still has. A trim takes it from `trimmed_from` on."""

    pool: str
    entries: list[int]
    spared: list[str]
    in_kafka: str | None = None
    keep_s: int | None = None
    trimmed_from: str | None = None


@click.command()
@click.argument("workloads", nargs=-1, required=True, metavar="WORKLOAD...")
@pool_option
@namespace_option
@click.option("--live", is_flag=True, help="Also of those that wait or run. They can never be started with it again.")
@comment_option
@click.option("--dry-run", is_flag=True, help="Say how many entries hold them. Send nothing.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@click.option("--timeout", default="10m", show_default=True, metavar="TIME", help="How long to wait for each step.")
@output_option
def redact(
    workloads: tuple[str, ...],
    pool: str,
    namespace: str | None,
    live: bool,
    comment: str | None,
    dry_run: bool,
    yes: bool,
    timeout: str,
    output: str,
) -> None:
    """Erase for good the payloads of all workloads that have had these names, from the archive, snapshots and Redis.

    Their output goes from Redis too. Kafka keeps the payloads until a trim, and it says when that will be. It needs
    direct access to Kafka, Redis and the archive, and a running archiver and projector. If it is interrupted, run it
    again.
    """
    from fairlog.archiver.redacting import MOST_WORKLOADS, plan

    keys = list(dict.fromkeys("/".join(namespace_and_name(text, namespace)) for text in workloads))
    if len(keys) > MOST_WORKLOADS:
        raise InputError(f"that is more than {MOST_WORKLOADS:,} workloads; name them in several runs")
    settings, timeout_s = Settings.from_environment(), read_seconds("--timeout", timeout)
    required_archive(settings)
    planned = asyncio.run(plan(Origin(settings=settings), pool, keys, live_too=live))
    if planned.last is None and not planned.spared:
        raise InputError(f"no workload of that name has had a payload in pool {pool}; check the name and its namespace")
    done = Redacted(pool=pool, entries=sorted(planned.seqs), spared=planned.spared)
    if planned.events and not dry_run:
        asyncio.run(_require_ready(settings, planned, pool))
        if not yes:
            confirm(f"Erase the payloads in {_counted(done)}? It cannot be undone")
    for _ in range(0 if dry_run else _ROUNDS):
        events = [replace(each, actor=login_name(None), comment=comment) for each in planned.events]
        asyncio.run(_carry_out(settings, pool, events, timeout_s))
        planned = asyncio.run(plan(Origin(settings=settings), pool, keys, live_too=live)) if events else planned
        done.entries = sorted({*done.entries, *planned.seqs})
        if not planned.events:
            break
    if planned.events and not dry_run:
        raise FairlogError(f"{len(planned.seqs):,} entries still hold a payload; read the archiver's log")
    if not dry_run:
        asyncio.run(_erase_from_redis(settings, pool, planned.last_uids, timeout_s))
    asyncio.run(_note_kafka(settings, done, planned.last))
    echo_json(done) if output == "json" else _show(done, dry_run=dry_run)


async def _require_ready(settings: Settings, planned: "Plan", pool: str) -> None:
    if planned.rules < 2:
        raise FairlogError(f"a redaction needs rules 2, so nothing was sent; run `fairlog upgrade --pool {pool}`")
    async with connect(settings) as kafka:
        for role in _NEEDED:
            if not (await describe_group(kafka, role)).members:
                raise UnavailableError(f"no {role} is running, so nothing was sent; run `fairlog {role}`")


async def _carry_out(settings: Settings, pool: str, events: list[LedgerRedacted], timeout_s: int) -> None:
    """With no events, it waits for those of a run that was interrupted."""
    entries = await publish_and_wait(settings, list(map(record_of, events))) if events else []
    for entry in entries:
        if isinstance(entry.refusal, Rejected):
            raise FairlogError(f"rejected ({entry.refusal.reason}): {entry.refusal.message}")
    archive, until_s = required_archive(settings), time.monotonic() + timeout_s
    last_seq = max([0, *(each.seq for each in entries), *(each.seq for each in archive.catalog(pool).redactions)])
    while archive.catalog(pool).erased_seq < last_seq:
        if time.monotonic() > until_s:
            cure = "see `fairlog status`, and run this again to learn when it is done"
            raise UnavailableError(f"the redaction is seq {last_seq}, but no archiver has finished it yet; {cure}")
        await asyncio.sleep(_POLL_S)


async def _erase_from_redis(settings: Settings, pool: str, last_uids: dict[str, int], timeout_s: int) -> None:
    """A projector drops the payloads. The output is no part of its view, and may well repeat them."""
    from fairlog.heartbeats.outputs import Outputs
    from fairlog.heartbeats.roll import REPLY_TIMEOUT_S
    from fairlog.readmodel.connection import connect as connect_redis
    from fairlog.readmodel.redis_reader import RedisReader

    async with connect_redis(settings, REPLY_TIMEOUT_S) as redis:
        for key, last_uid in last_uids.items():
            await Outputs(redis, settings, pool).erase(key, last_uid)
        if erased_seq := required_archive(settings).catalog(pool).erased_seq:
            await RedisReader(redis).wait_for_seq(pool, erased_seq, timeout_s)


async def _note_kafka(settings: Settings, done: Redacted, last: Entry | None) -> None:
    async with connect(settings) as kafka:
        log = await open_log(kafka)
        marks = await read_marks(kafka, log.id, home := home_partition(done.pool, log.partitions))
        cuts = {kafka.names.ledger: marks.trimmed.offset, kafka.names.events: marks.trimmed.position}
        # A trim notes its cut before it deletes anything, and may have got no further.
        is_cut = all([(await kafka.start_offsets(topic, [home]))[home] >= cut for topic, cut in cuts.items()])
    if last and not (is_cut and marks.trimmed.seqs.get(done.pool, 0) >= last.seq):
        done.in_kafka, done.keep_s = last.time, marks.keep_s
        done.trimmed_from = format_time(parse_time(last.time) + 1000 * marks.keep_s) if marks.keep_s else None


def _counted(done: Redacted) -> str:
    return f"{len(done.entries):,} {'entry' if len(done.entries) == 1 else 'entries'}"


def _show(done: Redacted, *, dry_run: bool) -> None:
    if not done.entries:
        click.echo("There is no payload left to erase from the archive.")
    else:
        verb = "Would erase" if dry_run else "Erased"
        click.echo(f"{verb} the payloads in {_counted(done)} from the archive, the snapshots and Redis.")
    if done.in_kafka and done.keep_s:
        as_before = f"With --keep {duration(done.keep_s)}, as last time"
        click.echo(f"Kafka keeps them until a trim. {as_before}, that is the first one after {done.trimmed_from}.")
    elif done.in_kafka:
        click.echo(f"Kafka keeps them until a `fairlog trim` whose --keep does not reach back to {done.in_kafka}.")
    elif not done.spared or done.entries:
        click.echo("A trim has taken them from Kafka already.")
    for key in done.spared:
        note(printable(f"fairlog: warning: {key} is live, and keeps its payload; end it first, or add --live"))
