"""`fairlog apply`."""

import asyncio
import sys
import time

import click
from msgspec.structs import replace
from tqdm import tqdm

from fairlog.cli.backends import backend_for, live_backend
from fairlog.cli.backends.interface import Backend, LiveBackend
from fairlog.cli.dry_runs import NOTHING_SENT, check_origin, effect_lines
from fairlog.cli.output import printable
from fairlog.cli.past import PastCommand
from fairlog.cli.sending import comment_option, confirm
from fairlog.configuration.applying import carry_out, make_plans
from fairlog.configuration.plan import Plan, by_pool
from fairlog.configuration.report import plan_lines, rejection_line
from fairlog.errors import FairlogError, InputError
from fairlog.formats.files import name_of_file, read_statements
from fairlog.formats.statements import Statement, record_of
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.times import parse_time


@click.command(cls=PastCommand)
@click.argument("files", nargs=-1, metavar="FILE...")
@click.option("-f", "--filename", "more_files", multiple=True, hidden=True)  # a kubectl user's habit
@click.option("--pool", metavar="NAME", help="The pool of events and manifests that name none.")
@click.option("--dry-run", is_flag=True, help="Show the difference and what it would admit and evict. Send nothing.")
@click.option(
    "--from",
    "past",
    multiple=True,
    metavar="FILE...",
    help="For --dry-run: a ledger or events, in place of the live pool.",
)
@click.option("--prune", is_flag=True, help="Delete the configuration that the files no longer name.")
@click.option("--spent-from-ledger", is_flag=True, help="Begin each new budget with what its period has used so far.")
@comment_option
@click.option("-y", "--yes", is_flag=True, help="Prune without asking.")
def apply(
    files: tuple[str, ...],
    more_files: tuple[str, ...],
    pool: str | None,
    dry_run: bool,
    past: tuple[str, ...],
    prune: bool,
    spent_from_ledger: bool,
    comment: str | None,
    yes: bool,
) -> None:
    """Send what differs from these files, and wait for each verdict.

    A FILE holds fairlog events, Kueue manifests or YuniKorn's queues.yaml; - is standard input.
    A pool's configuration changes all or not at all. A rejection is exit status 1.
    Nodes, namespaces, workloads and queues that a rule made are never pruned.
    """
    if not (files := more_files + files):
        raise click.UsageError("Missing argument 'FILE...'." + " Put the files to apply before --from." * bool(past))
    check_origin(past, dry_run=dry_run)
    if "-" in files and "-" in past:
        raise InputError("standard input can be read only once; give a file to apply, or one to --from")
    if not (pools := by_pool(read_statements(files, pool=pool, warn=_warn))):
        raise InputError("the files hold nothing to apply; check their names")
    if pool is not None and pool not in pools:
        raise InputError(f"every event names its pool, and none names {pool}; take `pool` out of them, or drop --pool")
    if prune:
        _refuse_empty_files(files, pools)
    if comment is not None:
        pools = by_pool(_commented(each, comment) for statements in pools.values() for each in statements)
    if spent_from_ledger:
        pools = asyncio.run(_with_spent(backend_for(past), pools))
    if dry_run:
        asyncio.run(_try_out(backend_for(past), pools, prune=prune))
        return
    backend = live_backend()
    plans = asyncio.run(_plans(backend, pools, prune=prune))
    for plan in plans:
        _show(plan, in_full=False)
    if not any(plan.steps for plan in plans):
        click.echo("nothing to send")
    else:
        if not yes and (count := sum(len(plan.pruned) for plan in plans)):
            confirm(f"Prune {count:,} {'object' if count == 1 else 'objects'}?", can_ask="-" not in files)
            if _changes(asyncio.run(_plans(backend, pools, prune=prune))) != _changes(plans):
                raise FairlogError("the configuration has changed since it was shown, so nothing was sent; apply again")
        if asyncio.run(_send(backend, plans)):
            sys.exit(FairlogError.exit_status)


def _commented(statement: Statement, comment: str) -> Statement:
    event = statement.record.event
    if isinstance(event, Rejected) or event.comment is not None:
        return statement
    return replace(statement, record=record_of(replace(event, comment=comment), statement.record.pool))


async def _with_spent(backend: Backend, pools: dict[str, list[Statement]]) -> dict[str, list[Statement]]:
    from fairlog.cli.opening_balances import with_spent

    return {pool: await with_spent(backend, pool, each, await _now_ms(backend, pool)) for pool, each in pools.items()}


async def _now_ms(backend: Backend, pool: str) -> int:
    """Files have only the time of their last entry."""
    if isinstance(backend, LiveBackend):
        return time.time_ns() // 10**6
    async with backend.present([pool]) as reader:
        return max((parse_time(each.time) for each in (await reader.pools()).items if each.name == pool), default=0)


async def _plans(backend: Backend, pools: dict[str, list[Statement]], *, prune: bool) -> list[Plan]:
    now_ms = time.time_ns() // 10**6 if isinstance(backend, LiveBackend) else 0
    async with backend.present(pools) as reader:
        return await make_plans(reader, pools, prune=prune, now_ms=now_ms)


def _show(plan: Plan, *, in_full: bool) -> None:
    click.echo("\n".join(map(printable, plan_lines(plan, in_full=in_full))))
    for warning in plan.warnings:
        _warn(warning)


async def _try_out(backend: Backend, pools: dict[str, list[Statement]], *, prune: bool) -> None:
    rejections = 0
    for plan in (plans := await _plans(backend, pools, prune=prune)):
        _show(plan, in_full=True)
        if not plan.steps:
            continue
        tried = await backend.dry_run([step.record for step in plan.steps], required=len(plan.configuration))
        _say(f"pool {plan.pool}: {tried.summary}")
        for line in effect_lines(tried):
            _say(f"  {line}")
        for step, verdict in zip(plan.steps, tried.verdicts, strict=False):
            if verdict.rejection:
                _complain(rejection_line(step, verdict.rejection))
                rejections += 1
    click.echo(NOTHING_SENT if any(plan.steps for plan in plans) else "nothing to send")
    if rejections:
        sys.exit(FairlogError.exit_status)


def _refuse_empty_files(files: tuple[str, ...], pools: dict[str, list[Statement]]) -> None:
    """A failed export leaves one, and what it should have held would be pruned."""
    heard = {statement.file for statements in pools.values() for statement in statements}
    if empty := [name for name in map(name_of_file, files) if name not in heard]:
        raise InputError(f"{empty[0]} holds nothing to apply; if that is meant, leave it out when you prune")


def _changes(plans: list[Plan]) -> list[object]:
    return [step.changes for plan in plans for step in plan.configuration]


async def _send(backend: LiveBackend, plans: list[Plan]) -> int:
    total = sum(len(plan.steps) for plan in plans)
    async with backend.sender() as publisher:
        with tqdm(total=total, unit=" events", delay=1, leave=False, disable=None) as bar:
            return sum([await carry_out(publisher, plan, _say, _complain, bar.update) for plan in plans])


def _say(line: str) -> None:
    tqdm.write(printable(line))


def _complain(line: str) -> None:
    tqdm.write(f"fairlog: {printable(line)}", file=sys.stderr)


def _warn(message: str) -> None:
    _complain(f"warning: {message}")
