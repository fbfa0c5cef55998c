"""`fairlog explain`."""

import asyncio

import click

from fairlog.audit.moments import Moment
from fairlog.cli.backends import backend_for
from fairlog.cli.output import echo_json, output_option
from fairlog.cli.past import PastCommand, at_option, from_option
from fairlog.errors import InputError
from fairlog.formats.plain import plain


@click.command(cls=PastCommand)
@click.argument("workload")
@click.option("--pool", default="default", show_default=True, help="The pool that it is in.")
@click.option("-n", "--namespace", help="Its namespace, where several have a workload of that name.")
@click.option("--timeline", is_flag=True, help="Show how long each reason held it.")
@click.option("--quick", is_flag=True, help="Leave out the estimate and the remedies, which take time in a large pool.")
@click.option("--remedy", type=click.IntRange(min=1), metavar="N", help="Print only that remedy's event, for `apply`.")
@at_option
@from_option
@output_option
def explain(
    workload: str,
    pool: str,
    namespace: str | None,
    timeline: bool,
    quick: bool,
    remedy: int | None,
    at: Moment | None,
    files: tuple[str, ...],
    output: str,
) -> None:
    """Say why WORKLOAD waits and what would start it, or where it runs, or who evicted it.

    WORKLOAD is NAME or NAMESPACE/NAME. Each remedy has been tried on a copy of the pool. Nothing is changed.
    """
    from fairlog.cli.show.explanation import explanation_text

    if quick and remedy:
        raise InputError("--quick leaves out the remedies; drop it, or --remedy")
    if namespace is not None and not workload.startswith(f"{namespace}/"):
        if "/" in workload:
            raise InputError(f"{workload} is not in namespace {namespace}; leave out --namespace")
        workload = f"{namespace}/{workload}"
    found = asyncio.run(backend_for(files).explanation(pool, workload, at=at, timeline=timeline, quick=quick))
    if remedy is not None:
        if remedy > len(found.remedies):
            raise InputError(f"{found.workload} has no remedy {remedy}; leave out --remedy to see those that it has")
        echo_json(plain(found.remedies[remedy - 1].event))
    elif output == "json":
        echo_json(found)
    else:
        click.echo(explanation_text(found, quick=quick))
