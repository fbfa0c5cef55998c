"""`fairlog status`."""

import click

from fairlog.cli.output import output_option
from fairlog.remote.address import api_url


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
    from fairlog.readmodel.status import SystemStatus, system_status
    from fairlog.settings import Settings

    if api_url():
        from fairlog.remote.session import fetch

        found = asyncio.run(fetch(SystemStatus, "status"))
    else:
        found = asyncio.run(system_status(Settings.from_environment()))
    if output == "json":
        echo_json(found)
    else:
        click.echo(status_text(found))
    context.exit(1 if found.problems else 0)
