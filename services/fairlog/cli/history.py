"""`fairlog history`."""

import asyncio
from collections.abc import Iterator
from typing import cast

import click

from fairlog.audit import history as audit
from fairlog.audit.moments import Moment, read_time_ms
from fairlog.audit.subjects import SubjectKind
from fairlog.cli.output import echo_json, note, output_option, pairs, printable
from fairlog.cli.past import PastCommand, at_option, from_option, reading
from fairlog.configuration.changes import FieldChange
from fairlog.errors import InputError
from fairlog.readmodel.reader import NotFoundError
from fairlog.remote.address import api_url
from fairlog_schemas import decisions as dc

_MOST_DECISIONS_SHOWN = 20


@click.command(cls=PastCommand)
@click.argument("kind", type=click.Choice(["workload", "queue", "node", "user", "config"], case_sensitive=False))
@click.argument("name", required=False)
@click.option("--pool", default="default", show_default=True, help="The pool to look at.")
@click.option("-n", "--namespace", help="The workload's namespace.  [default: default]")
@click.option("--changes", is_flag=True, help="Only changes of configuration, and what they caused.")
@click.option("--since", metavar="TIME", help="Nothing from before this time or date.")
@click.option("--limit", type=int, default=audit.DEFAULT_LIMIT, show_default=True, help="How many of the last entries.")
@at_option
@from_option
@output_option
def history(
    kind: str,
    name: str | None,
    pool: str,
    namespace: str | None,
    changes: bool,
    since: str | None,
    limit: int,
    at: Moment | None,
    files: tuple[str, ...],
    output: str,
) -> None:
    """Tell the story of the workload, queue, node or user NAME: who changed what, and what it caused.

    `history config` takes no NAME, and tells of every change to the pool's configuration.
    """
    query = audit.HistoryQuery(
        kind=cast("SubjectKind", kind),
        name=_full_name(kind, name, namespace),
        pool=pool,
        since_ms=None if since is None else read_time_ms(since),
        at=at,
        changes_only=changes,
        limit=limit,
    )
    if api_url() and not files:
        from fairlog.remote import questions

        story = asyncio.run(questions.history(query))
    else:
        with reading(files) as origin:
            story = asyncio.run(audit.history(origin, query))
    if not story.total and name is not None and not (since or at or changes):
        cure = "check its name, and its namespace (-n)" if kind == "workload" else "check its name"
        raise NotFoundError(f'{kind} "{query.name}" never appears in pool "{pool}"; {cure}')
    if output == "json":
        return echo_json(story)
    if not story.items:
        return note("No matching entries found.")
    click.echo("\n".join(printable(line) for episode in story.items for line in _episode_lines(episode)))
    if story.earlier is not None:
        note(f"The last {len(story.items):,} of {story.total:,}. For those before, give --at {story.earlier}")
    return None


def _full_name(kind: str, name: str | None, namespace: str | None) -> str:
    if (name is None) != (kind == "config"):
        raise InputError(f"say which {kind}: `fairlog history {kind} NAME`" if name is None else "config takes no name")
    if namespace is not None and kind != "workload":
        raise InputError(f"--namespace does not apply to a {kind}; leave it out")
    if kind != "workload" or name is None:
        return name or ""
    if "/" in name and namespace not in (None, name.partition("/")[0]):
        raise InputError("the name and --namespace give different namespaces; give only one")
    return name if "/" in name else f"{namespace or 'default'}/{name}"


def _episode_lines(episode: audit.Episode) -> Iterator[str]:
    lead = f"{episode.time}  seq {episode.seq}"
    for action in episode.actions:
        yield f"{lead}  {action.type} {action.target}".rstrip() + (f" by {action.actor}" if action.actor else "")
        yield from (f"    {_change_text(change)}" for change in action.changes)
        lead = " " * len(lead)
    if episode.other_events:
        yield f"{lead}  (in a batch with {episode.other_events:,} more)"
    yield from (f"    => {_decision_text(each)}" for each in episode.decisions[:_MOST_DECISIONS_SHOWN])
    if (more := len(episode.decisions) - _MOST_DECISIONS_SHOWN) > 0:
        yield f"    => and {more:,} more, which -o json lists"


def _change_text(change: FieldChange) -> str:
    if change.before is None:
        return f"{change.field}: {change.after}"
    return f"{change.field}: {change.before} -> {'none' if change.after is None else change.after}"


def _decision_text(decision: dc.AnyDecision) -> str:
    if isinstance(decision, dc.WorkloadDecision):
        return f"{decision.workload} {_what_became_of_it(decision)}"
    match decision:
        case dc.QueueCreated():
            return f"a rule created {decision.kind} {decision.name}"
        case dc.QueueRemoved():
            return f"{decision.kind} {decision.name} removed, as it was empty"
        case dc.Rejected():
            return f"rejected ({decision.reason}): {decision.message}"
        case dc.Duplicate():
            return f"changed nothing: it repeats seq {decision.of}"
    return "a bug stopped the scheduling after it"


def _what_became_of_it(decision: dc.WorkloadDecision) -> str:
    match decision:
        case dc.Placed():
            return f"placed in {decision.cluster_queue or 'its LocalQueue'} by the rule {decision.rule}"
        case dc.Queued():
            return f"queued in {decision.cluster_queue}"
        case dc.Admitted():
            verb = "adopted in" if decision.adopted else "admitted to"
            return f"{verb} {decision.cluster_queue} (attempt {decision.attempt}){_where(decision.pod_sets)}"
        case dc.Evicted():
            return f"evicted: {decision.reason}" + (f" by {decision.by} ({decision.rule})" if decision.by else "")
        case dc.Released():
            back_off = f", and backs off until {decision.not_before}" if decision.not_before else ""
            return f"released attempt {decision.attempt}{back_off}"
        case dc.Ended():
            return f"ended: {decision.outcome}" + (f" ({decision.reason})" if decision.reason else "")
    return _what_is_kept(decision)


def _what_is_kept(decision: dc.WorkloadDecision) -> str:
    match decision:
        case dc.Reserved():
            return f"reserved {', '.join(decision.nodes)}"
        case dc.Unreserved():
            return f"no longer reserves {', '.join(decision.nodes)}"
        case dc.Held():
            return f"has room held until its victims stop{_where(decision.pod_sets)}"
        case dc.Unlinked():
            return f"is no longer charged to group {decision.group}"
    return "no longer has room held"


def _where(pod_sets: tuple[dc.Assignment, ...]) -> str:
    flavors = sorted({flavor for each in pod_sets for flavor in each.flavors.values()})
    nodes = "; ".join(filter(None, (pairs(each.nodes) for each in pod_sets)))
    return (f", flavor {', '.join(flavors)}" if flavors else "") + (f", on {nodes}" if nodes else "")
