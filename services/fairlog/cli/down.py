"""`fairlog down`."""

import click

from fairlog.stack import control
from fairlog.stack.home import Home


@click.command()
def down() -> None:
    """Stop what `fairlog up` started, and keep its data."""
    home = Home.from_environment()
    if control.stop(home):
        click.echo(f"Stopped. The data is kept in {home.folder}")
    else:
        click.echo(f"Nothing runs in {home.folder}")
