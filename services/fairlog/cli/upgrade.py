"""`fairlog upgrade`."""

import asyncio
from collections import Counter

import click

from fairlog.cli.backends import backend_for, live_backend
from fairlog.cli.backends.interface import Backend, LiveBackend
from fairlog.cli.dry_runs import NOTHING_SENT, check_origin, effect_lines
from fairlog.cli.output import echo_json, note, output_option, printable
from fairlog.cli.past import PastCommand, from_option
from fairlog.cli.rules import rules_option
from fairlog.cli.sending import login_name, pool_option, record_of, send, show_verdicts
from fairlog.errors import FairlogError
from fairlog_schemas.decisions import Admitted, Evicted
from fairlog_schemas.events import PoolUpgraded
from fairlog_schemas.ledger import Entry


@click.command(cls=PastCommand)
@pool_option
@rules_option("The version to move to.")
@click.option("--dry-run", is_flag=True, help="Say what would start or be evicted. Send nothing.")
@from_option
@output_option
def upgrade(pool: str, rules: int, dry_run: bool, files: tuple[str, ...], output: str) -> None:
    """Move a pool to a newer version of the rules.

    There is no way back, and an older release cannot read the pool afterwards. So it is refused while a scheduler or
    projector runs that does not know those rules. A rejection is exit status 1.
    """
    check_origin(files, dry_run=dry_run)
    backend = backend_for(files)
    asyncio.run(backend.configuration(pool))  # raises for a mistyped name, of which the event would make a pool
    event = PoolUpgraded(pool=pool, actor=login_name(asyncio.run(backend.caller())), rules=rules)
    if dry_run:
        _try_out(backend, event, output)
    else:
        _send(live_backend(), pool, event, output)


def _try_out(backend: Backend, event: PoolUpgraded, output: str) -> None:
    tried = asyncio.run(backend.dry_run([record_of(event)]))
    rejection = tried.verdicts[0].rejection
    if output == "json":
        echo_json(tried)
    elif rejection is None:
        headline = f"pool {tried.pool} under rules {event.rules}: {tried.summary}"
        click.echo("\n".join(map(printable, [headline, *(f"  {line}" for line in effect_lines(tried)), NOTHING_SENT])))
    if rejection:
        raise FairlogError(f"it would be rejected ({rejection.reason}): {rejection.message}")


def _send(backend: LiveBackend, pool: str, event: PoolUpgraded, output: str) -> None:
    status = asyncio.run(backend.status())
    entries, services = [], (*status.schedulers, *status.projectors, *status.archivers)
    if status.pool_rules.get(pool) == event.rules:
        note(f"pool {pool} is under rules {event.rules} already, so nothing was sent")
    elif older := [each.name for each in services if each.rules < event.rules]:
        raise FairlogError(
            f"rules {event.rules} are unknown to {', '.join(older)}, so nothing was sent; upgrade every service first"
        )
    else:
        entries = send(backend, [event])
    show_verdicts(entries, output, lambda _, entry: _outcome(entry))


def _outcome(entry: Entry) -> str:
    counts = Counter(map(type, entry.decisions))
    return (
        f"pool {entry.pool} is under rules {entry.rules} as of seq {entry.seq}: "
        f"{counts[Admitted]:,} admitted, {counts[Evicted]:,} evicted"
    )
