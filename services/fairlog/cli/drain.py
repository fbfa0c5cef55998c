"""`fairlog drain`."""

import asyncio
from collections.abc import Sequence

import click

from fairlog.cli.backends import live_backend
from fairlog.cli.backends.interface import Backend
from fairlog.cli.output import output_option, pairs
from fairlog.cli.selection import Selection
from fairlog.cli.sending import comment_option, login_name, pool_option, send, show_verdicts
from fairlog.cli.steering import confirm_workloads, require_nodes, yes_option
from fairlog.readmodel.views import WorkloadView
from fairlog_schemas.decisions import Evicted, Moved, Rejected
from fairlog_schemas.events import NodeCordoned, WorkloadDisplaced
from fairlog_schemas.ledger import Entry

_HAS_LEFT = ("not_live", "stale_uid", "stale_attempt")  # the rejections of work that ended in the meantime


@click.command()
@click.argument("nodes", nargs=-1, required=True, metavar="NODE...")
@comment_option
@yes_option
@pool_option
@output_option
def drain(nodes: tuple[str, ...], comment: str | None, yes: bool, pool: str, output: str) -> None:
    """Cordon nodes, and then displace the pods on them, after a confirmation.

    A workload goes on if those pods have another place that keeps its topology and flavors. Otherwise it is evicted,
    and waits in its old place. `fairlog uncordon` opens the nodes again.
    """
    names, backend = list(dict.fromkeys(nodes)), live_backend()
    require_nodes(backend, pool, names)
    if not yes and (work := _work_on(backend, pool, names)):
        confirm_workloads(work, "moved or evicted")
    actor = login_name(asyncio.run(backend.caller()))
    cordons = send(backend, [NodeCordoned(pool=pool, actor=actor, comment=comment, name=name) for name in names])
    is_closed = all(entry.refusal is None for entry in cordons)
    work = _work_on(backend, pool, names) if is_closed else []  # anew, as more may have come before the cordons
    events = [
        WorkloadDisplaced(
            pool=pool,
            actor=actor,
            comment=comment,
            namespace=view.namespace,
            name=view.name,
            uid=view.uid,
            attempt=view.attempt,
            nodes=tuple(sorted(_nodes_of(view).intersection(names))),
        )
        for view in work
    ]
    told = [(entry, f"node {name} cordoned") for name, entry in zip(names, cordons, strict=True)]
    for view, entry in zip(work, send(backend, events) if events else [], strict=True):
        if not (isinstance(entry.refusal, Rejected) and entry.refusal.reason in _HAS_LEFT):
            told.append((entry, _outcome(view, entry)))
    show_verdicts([entry for entry, _ in told], output, lambda index, _: told[index][1])


def _work_on(backend: Backend, pool: str, names: Sequence[str]) -> list[WorkloadView]:
    """The highest priority first, so that it has the first choice of the room that is left."""
    views = asyncio.run(Selection(workloads=(), namespace=None, pool=pool).matches(backend, ("running", "admitted")))
    return sorted((view for view in views if not _nodes_of(view).isdisjoint(names)), key=lambda view: -view.priority)


def _nodes_of(view: WorkloadView) -> set[str]:
    return {node for each in view.assignments for node in each.nodes}


def _outcome(view: WorkloadView, entry: Entry) -> str:
    workload = f"{view.namespace}/{view.name}"
    for decision in entry.decisions:
        if isinstance(decision, Moved) and decision.uid == view.uid:
            nodes = "; ".join(filter(None, (pairs(each.nodes) for each in decision.pod_sets)))
            return f"{workload} moved, and is now on {nodes}"
        if isinstance(decision, Evicted) and decision.uid == view.uid:
            return f"{workload} evicted, as its pods have no other place"
    return f"{workload} is leaving already"
