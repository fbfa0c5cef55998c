"""The commands that send one event for each workload or node that they name."""

import asyncio
from collections.abc import Callable, Sequence

import click

from fairlog.cli.backends import live_backend
from fairlog.cli.backends.interface import Backend
from fairlog.cli.output import output_option
from fairlog.cli.sending import login_name, namespace_and_name, namespace_option, pool_option, send, show_verdicts
from fairlog.errors import InputError
from fairlog_schemas.decisions import Admitted, Ended, Evicted, Queued, Released, WorkloadDecision
from fairlog_schemas.diagnosis import show, suggest
from fairlog_schemas.events import NodeCordoned, NodeSet, NodeUncordoned, WorkloadReport
from fairlog_schemas.ledger import Entry


def workload_command(make_event: Callable[..., WorkloadReport], done: str, summary: str) -> click.Command:
    @click.command(help=f"{summary}\n\nA WORKLOAD is NAME or NAMESPACE/NAME. A rejection is exit status 1.")
    @click.argument("workloads", nargs=-1, required=True, metavar="WORKLOAD...")
    @namespace_option
    @pool_option
    @output_option
    def command(workloads: tuple[str, ...], namespace: str | None, pool: str, output: str) -> None:
        named = list(dict.fromkeys(namespace_and_name(text, namespace) for text in workloads))
        backend = live_backend()
        actor = login_name(asyncio.run(backend.caller()))
        events = [make_event(pool=pool, actor=actor, namespace=space, name=name) for space, name in named]
        entries = send(backend, events)
        show_verdicts(entries, output, lambda index, entry: _standing("/".join(named[index]), done, entry))

    return command


def node_command(kind: type[NodeCordoned | NodeUncordoned], done: str, summary: str) -> click.Command:
    @click.command(help=summary)
    @click.argument("nodes", nargs=-1, required=True, metavar="NODE...")
    @pool_option
    @output_option
    def command(nodes: tuple[str, ...], pool: str, output: str) -> None:
        names = list(dict.fromkeys(nodes))
        backend = live_backend()
        _require_nodes(backend, pool, names)
        actor = login_name(asyncio.run(backend.caller()))
        entries = send(backend, [kind(pool=pool, actor=actor, name=name) for name in names])
        show_verdicts(entries, output, lambda index, _: f"node {names[index]} {done}")

    return command


def _standing(workload: str, done: str, entry: Entry) -> str:
    own = [one for one in entry.decisions if isinstance(one, WorkloadDecision) and one.workload == workload]
    match [one for one in own if isinstance(one, Admitted | Queued | Evicted | Released | Ended)]:
        case [*_, Evicted()]:
            return f"{workload} {done}; it holds its resources until it has stopped, or its grace is over"
        case [*_, Admitted(cluster_queue=queue)]:
            return f"{workload} {done}, and admitted to {queue}"
        case [*_, Queued(cluster_queue=queue)]:
            return f"{workload} {done}, and waits in {queue}"
    return f"{workload} {done}"


def _require_nodes(backend: Backend, pool: str, names: Sequence[str]) -> None:
    """A pool takes a mark for a node that has yet to join, so it would take a typo too."""
    events = asyncio.run(backend.configuration(pool))
    known = {event.name for event in events if isinstance(event, NodeSet | NodeCordoned)}
    for name in names:
        if name not in known:
            cure = suggest(name, known) if known else "it has none at all, so check --pool"
            raise InputError(f"pool {pool} has no node {show(name)}, so nothing was sent; {cure}")
