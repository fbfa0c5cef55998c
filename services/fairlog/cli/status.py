"""`fairlog status`."""

import click

from fairlog.cli.backends import live_backend
from fairlog.cli.output import output_option


@click.command()
@output_option
@click.pass_context
def status(context: click.Context, output: str) -> None:
    """Show the services and how far behind they are.

    The exit status is 1 if something needs attention. Being behind does not count.
    """
    import asyncio

    from fairlog.cli.output import echo_json
    from fairlog.cli.show.status import status_text

    found = asyncio.run(live_backend().status())
    if output == "json":
        echo_json(found)
    else:
        click.echo(status_text(found))
    context.exit(1 if found.problems else 0)
