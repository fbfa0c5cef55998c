"""`fairlog submit`."""

import asyncio
import sys
from typing import Any

import click
from msgspec.structs import replace

from fairlog.cli.configured import obvious_queue
from fairlog.cli.dry_runs import NOTHING_SENT, check_origin, effect_lines
from fairlog.cli.output import echo_json, note, output_option, printable
from fairlog.cli.past import PastCommand, from_option, reading
from fairlog.cli.sending import api_caller, namespace_option, pool_option, record_of, send, show_verdicts
from fairlog.cli.submission import Submission, submitted_event, verdict
from fairlog.errors import FairlogError, InputError
from fairlog_schemas.events import DEFAULT_POOL, WorkloadSubmitted
from fairlog_schemas.parts import MAX_PODS
from fairlog_schemas.records import Record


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
    event = submitted_event(Submission(**options))
    if event.queue is None:
        record_of(event)  # a mistake is named before any server is asked
        event = replace(event, queue=obvious_queue(event.pool or DEFAULT_POOL, event.namespace, files))
    if dry_run:
        _try_out(record_of(event), files, output)
        return
    _require_own_identity(event)
    show_verdicts(send([event]), output, lambda _, entry: verdict(event, entry))


def _require_own_identity(event: WorkloadSubmitted) -> None:
    """The API would replace them without a word."""
    caller = api_caller()
    if caller and not (set(event.groups) <= set(caller.groups) if event.user == caller.user else caller.admin):
        raise InputError(f"the API takes the user and groups from {caller.user}'s token; drop --user and --group")


def _try_out(record: Record, files: tuple[str, ...], output: str) -> None:
    from fairlog.explain.previews import preview

    with reading(files) as origin:
        tried = asyncio.run(preview(origin, [record]))
    if output == "json":
        echo_json(tried)
    else:
        click.echo("\n".join(map(printable, [*effect_lines(tried), NOTHING_SENT])))
    if rejection := tried.verdicts[0].rejection:
        note(f"fairlog: it would be rejected ({rejection.reason}): {rejection.message}")
        sys.exit(FairlogError.exit_status)
