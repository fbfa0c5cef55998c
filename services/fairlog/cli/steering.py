"""The commands that send one event for each workload or node that they name or choose."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import click

from fairlog.cli.backends import live_backend
from fairlog.cli.backends.interface import Backend
from fairlog.cli.output import note, output_option
from fairlog.cli.selection import Selection, selection_options
from fairlog.cli.sending import (
    comment_option,
    confirm,
    login_name,
    pool_option,
    send,
    show_verdicts,
)
from fairlog.errors import InputError
from fairlog.readmodel.reader import HOLDING_STATES
from fairlog.readmodel.states import STATE_WORDS
from fairlog.readmodel.views import WorkloadState, WorkloadView
from fairlog_schemas.decisions import (
    Admitted,
    Ended,
    Evicted,
    Queued,
    QuotaReserved,
    Released,
    Unqueued,
    WorkloadDecision,
)
from fairlog_schemas.diagnosis import show, suggest
from fairlog_schemas.events import NodeCordoned, NodeSet, NodeUncordoned, WorkloadReport
from fairlog_schemas.ledger import Entry

F = TypeVar("F", bound=Callable[..., Any])
HOW_TO_CHOOSE = (
    "A WORKLOAD is NAME or NAMESPACE/NAME. In place of names, options choose all that match, after a confirmation. "
    "A rejection is exit status 1."
)
LIVE = STATE_WORDS["live"]
_MOST_LISTED = 10
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask for a confirmation.")


def steering_options(command: F) -> F:
    return selection_options(comment_option(yes_option(output_option(command))))


def workload_command(
    make_event: Callable[..., WorkloadReport], done: str, summary: str, among: tuple[WorkloadState, ...] = LIVE
) -> click.Command:
    @click.command(help=f"{summary}\n\n{HOW_TO_CHOOSE}")
    @steering_options
    def command(comment: str | None, yes: bool, output: str, **chosen: Any) -> None:
        steer(Selection(**chosen), partial(make_event, comment=comment), done, among, yes=yes, output=output)

    return command


def steer(
    selection: Selection,
    make_event: Callable[..., WorkloadReport],
    done: str,
    among: tuple[WorkloadState, ...],
    *,
    yes: bool,
    output: str,
) -> None:
    """Filters choose only `among` these states. With its uid, an event reaches only the workload that was shown."""
    targets: list[tuple[str, str, int | None]] = [(*name, None) for name in selection.names()]
    backend = live_backend()
    if not targets:
        views = asyncio.run(selection.matches(backend, among))
        if not views:
            note(f"No workload matches, so none was {done}.")
        elif not yes:
            confirm_workloads(views, done)
        views.sort(key=lambda view: view.state in HOLDING_STATES)  # or the room that they free would admit the others
        targets = [(view.namespace, view.name, view.uid) for view in views]
    shared = {"pool": selection.pool, "actor": login_name(asyncio.run(backend.caller()))}
    events = [make_event(**shared, namespace=namespace, name=name, uid=uid) for namespace, name, uid in targets]
    entries = send(backend, events) if events else []
    show_verdicts(entries, output, lambda index, entry: _standing("/".join(targets[index][:2]), done, entry))


def confirm_workloads(views: Sequence[WorkloadView], done: str) -> None:
    for view in views[:_MOST_LISTED]:
        note(f"  {view.namespace}/{view.name}, {view.state}" + (f", of {view.user}" if view.user else ""))
    if len(views) > _MOST_LISTED:
        note(f"  and {len(views) - _MOST_LISTED:,} more")
    confirm(f"{len(views):,} {'workload' if len(views) == 1 else 'workloads'} will be {done}. Go on?")


def node_command(kind: type[NodeCordoned | NodeUncordoned], done: str, summary: str) -> click.Command:
    @click.command(help=summary)
    @click.argument("nodes", nargs=-1, required=True, metavar="NODE...")
    @comment_option
    @pool_option
    @output_option
    def command(nodes: tuple[str, ...], comment: str | None, pool: str, output: str) -> None:
        names = list(dict.fromkeys(nodes))
        backend = live_backend()
        require_nodes(backend, pool, names)
        actor = login_name(asyncio.run(backend.caller()))
        entries = send(backend, [kind(pool=pool, actor=actor, comment=comment, name=name) for name in names])
        show_verdicts(entries, output, lambda index, _: f"node {names[index]} {done}")

    return command


def _standing(workload: str, done: str, entry: Entry) -> str:
    own = [one for one in entry.decisions if isinstance(one, WorkloadDecision) and one.workload == workload]
    turns = Admitted | Queued | QuotaReserved | Unqueued | Evicted | Released | Ended
    match [one for one in own if isinstance(one, turns)]:
        case [*_, Evicted()]:
            return f"{workload} {done}; it holds its resources until it has stopped, or its grace is over"
        case [*_, Admitted(cluster_queue=queue)]:
            return f"{workload} {done}, and admitted to {queue}"
        case [*_, QuotaReserved(checks=checks)]:
            return f"{workload} {done}, and awaits admission check {', '.join(checks)}"
        case [*_, Queued(cluster_queue=queue)]:
            return f"{workload} {done}, and waits in {queue}"
        case [*_, Unqueued(reason=reason)]:
            return f"{workload} {done}, and has left its line ({reason})"
    return f"{workload} {done}"


def require_nodes(backend: Backend, pool: str, names: Sequence[str]) -> None:
    """A pool takes a mark for a node that has yet to join, so it would take a typo too."""
    events = asyncio.run(backend.configuration(pool))
    known = {event.name for event in events if isinstance(event, NodeSet | NodeCordoned)}
    for name in names:
        if name not in known:
            cure = suggest(name, known) if known else "it has none at all, so check --pool"
            raise InputError(f"pool {pool} has no node {show(name)}, so nothing was sent; {cure}")
