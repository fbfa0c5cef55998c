"""`fairlog submit`."""

import asyncio
import sys
from typing import Any, NoReturn

import click
from msgspec.structs import replace

from fairlog.cli.backends import backend_for, live_backend
from fairlog.cli.backends.interface import Backend
from fairlog.cli.dry_runs import NOTHING_SENT, check_origin, effect_lines
from fairlog.cli.flavors import pods_on_flavor
from fairlog.cli.output import echo_json, note, output_option, printable
from fairlog.cli.past import PastCommand, from_option
from fairlog.cli.sending import login_name, namespace_option, pool_option, record_of, send, show_verdicts
from fairlog.cli.submission import Submission, array_verdict, submitted_events, uid_in, verdict
from fairlog.errors import FairlogError, InputError
from fairlog.readmodel.reader import NotFoundError
from fairlog.remote.wire import Caller
from fairlog_schemas.events import LocalQueueSet, PlacementSet, WorkloadSubmitted
from fairlog_schemas.ledger import Entry
from fairlog_schemas.parts import MAX_PODS
from fairlog_schemas.records import Record

_DEFAULT_QUEUE = "default"


class _EndsWithCommand(PastCommand):
    """click drops the `--`, after which it could not tell the workload's name from its program."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        command = tuple(args[end + 1 :])
        extra = super().parse_args(ctx, args[:end])
        if ctx.resilient_parsing:  # a shell is completing
            return []
        if extra:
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
@click.option("--min-count", type=click.IntRange(1, MAX_PODS), metavar="N", help="As many as fit will do, down to N.")
@click.option("--required-level", metavar="LABEL", help="All pods in one domain of this level, such as a rack.")
@click.option("--preferred-level", metavar="LABEL", help="The same if there is room, and else as close as possible.")
@click.option("--slice", "slices", multiple=True, metavar="LABEL=N", help="Each N pods in one domain of this level.")
@click.option("-q", "--queue", help="A LocalQueue, or what placement rules expect.  [default: the only LocalQueue]")
@click.option("--priority", type=int, help="Higher goes first.  [default: 0]")
@click.option("--priority-class", metavar="NAME", help="A named priority.")
@click.option("--max-runtime", metavar="TIME", help="Stop it and fail it after this long, such as 90s, 2h or 1d12h.")
@click.option("--grace", metavar="TIME", help="How long it needs to stop, if that is longer than the pool's grace.")
@click.option("-u", "--user", help="Whose work it is.  [default: your login name]")
@click.option("--group", "groups", multiple=True, help="A group of that user's. Repeat it for several.")
@click.option("--account", metavar="GROUP", help="The one of that user's groups that is billed.")
@click.option("--after", multiple=True, metavar="NAME", help="Start only once this workload has succeeded.")
@click.option("--after-any", multiple=True, metavar="NAME", help="Start only once this workload has ended.")
@click.option("--executor", metavar="NAME", help="Who runs it.  [default: local, if there is a command]")
@click.option("--env", multiple=True, metavar="NAME=VALUE", help="A variable for the command. It is logged for ever.")
@click.option("--selector", "selectors", multiple=True, metavar="LABEL=VALUE", help="Only nodes with this label.")
@click.option("--flavor", metavar="NAME", help="Only this kind of hardware, among those of its queue.")
@click.option("--retries", type=click.IntRange(0, 10**6), metavar="N", help="After a lost attempt.  [default: 4]")
@click.option("--array", metavar="INDEXES", help="A workload NAME-INDEX for each, such as 1-500, 3,7 or 0-100:10.")
@click.option("--wait", is_flag=True, help="Wait until it has ended, and exit as `fairlog wait` does.")
@click.option("--dry-run", is_flag=True, help="Say what would be admitted and evicted, and send nothing.")
@from_option
@namespace_option
@pool_option
@output_option
def submit(output: str, dry_run: bool, wait: bool, flavor: str | None, files: tuple[str, ...], **options: Any) -> None:
    """Submit a workload, and say whether it is admitted or waits.

    `fairlog executor` runs COMMAND without a shell, in the current folder. The command is kept in the log for ever,
    so it must hold no secret. Without a NAME, one is made up. A rejection is exit status 1.

    \b
      fairlog submit train --queue main --cpu 2 --memory 4Gi -- python train.py
    """
    check_origin(files, dry_run=dry_run)
    if wait and dry_run:
        raise InputError("a dry run leaves nothing to wait for; drop --wait or --dry-run")
    backend, given = backend_for(files), Submission(**options)
    caller = asyncio.run(backend.caller())
    first, *_ = events = submitted_events(given, login_name(caller))
    _require_own_identity(first, caller)
    if first.queue is None:
        record_of(first)  # a mistake is named before the pool is looked at
        queue = _obvious_queue(backend, given.pool, first.namespace)
        events = [replace(event, queue=queue) for event in events]
    if flavor is not None:
        pod_sets = pods_on_flavor(events[0], flavor, asyncio.run(backend.configuration(given.pool)))
        events = [replace(event, pod_sets=pod_sets) for event in events]
    if dry_run:
        _try_out(backend, list(map(record_of, events)), output)
        return
    entries = send(live_backend(), events)
    if given.array is None:
        show_verdicts(entries, output, lambda _, entry: verdict(events[0], entry))
    else:
        if output != "json":
            click.echo(array_verdict(events, entries))
        show_verdicts(entries, output, lambda *_: None)
    if wait:
        _wait(given.pool, events, entries)


def _wait(pool: str, events: list[WorkloadSubmitted], entries: list[Entry]) -> NoReturn:
    from fairlog.cli.waiting import Waiter

    uids = {(event.namespace, event.name): uid_in(event, entry) for event, entry in zip(events, entries, strict=True)}
    sys.exit(asyncio.run(Waiter(live_backend(), pool, uids).exit_status(None)))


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
    if caller and event.user == caller.user and event.account not in (None, *caller.groups):
        raise InputError(f"{caller.user} is not a member of {event.account!a}; name one of your groups as the account")
    if caller and not (set(event.groups) <= set(caller.groups) if event.user == caller.user else caller.admin):
        raise InputError(f"the API takes the user and groups from {caller.user}'s token; drop --user and --group")


def _try_out(backend: Backend, records: list[Record], output: str) -> None:
    tried = asyncio.run(backend.dry_run(records))
    if output == "json":
        echo_json(tried)
    else:
        click.echo("\n".join(map(printable, [*effect_lines(tried), NOTHING_SENT])))
    if rejection := next((each.rejection for each in tried.verdicts if each.rejection), None):
        note(f"fairlog: it would be rejected ({rejection.reason}): {rejection.message}")
        sys.exit(FairlogError.exit_status)
