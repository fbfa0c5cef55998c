"""`fairlog history`."""

import asyncio
from typing import cast, get_args

import click

from fairlog.audit import history as audit
from fairlog.audit.moments import Moment, read_time_ms
from fairlog.audit.subjects import SubjectKind
from fairlog.cli.backends import backend_for
from fairlog.cli.output import echo_json, note, output_option
from fairlog.cli.past import PastCommand, at_option, from_option
from fairlog.cli.show.history import history_text
from fairlog.errors import InputError
from fairlog.readmodel.reader import NotFoundError


@click.command(cls=PastCommand)
@click.argument("kind", type=click.Choice(get_args(SubjectKind), case_sensitive=False))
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
    """Tell the story of the workload, queue, node, user or group NAME: who changed what, and what it caused.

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
    story = asyncio.run(backend_for(files).history(query))
    if not story.total and name is not None and not (since or at or changes):
        cure = "check its name, and its namespace (-n)" if kind == "workload" else "check its name"
        raise NotFoundError(f'{kind} "{query.name}" never appears in pool "{pool}"; {cure}')
    if output == "json":
        return echo_json(story)
    if not story.items:
        return note("No matching entries found.")
    click.echo(history_text(story))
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
