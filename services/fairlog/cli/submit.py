"""`fairlog submit`."""

import asyncio
import sys
from typing import Any

import click
from msgspec.structs import replace

from fairlog.cli.backends import backend_for, live_backend
from fairlog.cli.backends.interface import Backend
from fairlog.cli.dry_runs import NOTHING_SENT, check_origin, effect_lines
from fairlog.cli.output import echo_json, note, output_option, printable
from fairlog.cli.past import PastCommand, from_option
from fairlog.cli.sending import login_name, namespace_option, pool_option, record_of, send, show_verdicts
from fairlog.cli.submission import Submission, submitted_event, verdict
from fairlog.errors import FairlogError, InputError
from fairlog.readmodel.reader import NotFoundError
from fairlog.remote.wire import Caller
from fairlog_schemas.events import DEFAULT_POOL, LocalQueueSet, PlacementSet, WorkloadSubmitted
from fairlog_schemas.parts import MAX_PODS
from fairlog_schemas.records import Record

_DEFAULT_QUEUE = "default"


class _EndsWithCommand(PastCommand):
    """click drops the `--`, after which it could not tell the workload's name from its program."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        command = tuple(args[end + 1 :])
        if extra := super().parse_args(ctx, args[:end]):
            ctx.fail(f"{extra[0]!a} is neither an option nor the name; write the command last, after --")
        if end < len(args) and not (command and command[0]):
            ctx.fail("no command follows --; write one, or leave the -- out")
        ctx.params["command"] = command
        return []

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


@click.command(cls=_EndsWithCommand, context_settings={"allow_extra_args": True})
@click.argument("name", required=False)
@click.option("--cpu", metavar="AMOUNT", help="CPUs for each pod, such as 2 or 500m.")
@click.option("--memory", metavar="AMOUNT", help="Memory for each pod, such as 4Gi.")
@click.option("--gpu", metavar="AMOUNT", help="The resource `gpu`, for each pod.")
@click.option("--request", "requests", multiple=True, metavar="RESOURCE=AMOUNT", help="Any resource, for each pod.")
@click.option("--count", type=click.IntRange(1, MAX_PODS), default=1, help="Pods, which start all or none.")
@click.option("-q", "--queue", help="A LocalQueue, or what placement rules expect.  [default: the only LocalQueue]")
@click.option("--priority", type=int, help="Higher goes first.  [default: 0]")
@click.option("--priority-class", metavar="NAME", help="A named priority.")
@click.option("--max-runtime", metavar="TIME", help="Stop it and fail it after this long, such as 90s, 2h or 1d12h.")
@click.option("-u", "--user", help="Whose work it is.  [default: your login name]")
@click.option("--group", "groups", multiple=True, help="A group of that user's. Repeat it for several.")
@click.option("--executor", metavar="NAME", help="Who runs it.  [default: local, if there is a command]")
@click.option("--dry-run", is_flag=True, help="Say what would be admitted and evicted, and send nothing.")
@from_option
@namespace_option
@pool_option
@output_option
def submit(output: str, dry_run: bool, files: tuple[str, ...], **options: Any) -> None:
    """Submit a workload, and say whether it is admitted or waits.

    `fairlog executor` runs COMMAND without a shell, in the current folder. The command is kept in the log for ever,
    so it must hold no secret. Without a NAME, one is made up. A rejection is exit status 1.

    \b
      fairlog submit train --queue main --cpu 2 --memory 4Gi -- python train.py
    """
    check_origin(files, dry_run=dry_run)
    backend = backend_for(files)
    caller = asyncio.run(backend.caller())
    event = submitted_event(Submission(**options), login_name(caller))
    _require_own_identity(event, caller)
    if event.queue is None:
        record_of(event)  # a mistake is named before the pool is looked at
        event = replace(event, queue=_obvious_queue(backend, event.pool or DEFAULT_POOL, event.namespace))
    if dry_run:
        _try_out(backend, record_of(event), output)
        return
    show_verdicts(send(live_backend(), [event]), output, lambda _, entry: verdict(event, entry))


def _obvious_queue(backend: Backend, pool: str, namespace: str) -> str | None:
    """The namespace's only LocalQueue or, as in Kueue, the one named `default`. Placement rules need none."""
    try:
        events = asyncio.run(backend.configuration(pool))
    except NotFoundError:
        return None
    if any(isinstance(event, PlacementSet) for event in events):
        return None
    names = [event.name for event in events if isinstance(event, LocalQueueSet) and event.namespace == namespace]
    return names[0] if len(names) == 1 else _DEFAULT_QUEUE if _DEFAULT_QUEUE in names else None


def _require_own_identity(event: WorkloadSubmitted, caller: Caller | None) -> None:
    """The API would replace them without a word."""
    if caller and not (set(event.groups) <= set(caller.groups) if event.user == caller.user else caller.admin):
        raise InputError(f"the API takes the user and groups from {caller.user}'s token; drop --user and --group")


def _try_out(backend: Backend, record: Record, output: str) -> None:
    tried = asyncio.run(backend.dry_run([record]))
    if output == "json":
        echo_json(tried)
    else:
        click.echo("\n".join(map(printable, [*effect_lines(tried), NOTHING_SENT])))
    if rejection := tried.verdicts[0].rejection:
        note(f"fairlog: it would be rejected ({rejection.reason}): {rejection.message}")
        sys.exit(FairlogError.exit_status)
