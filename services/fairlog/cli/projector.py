"""`fairlog projector`."""

import gc

import click

from fairlog.service.run import Address, http_option, run_service
from fairlog.service.tasks import CLEANUP_S
from fairlog.settings import Settings


@click.command()
@http_option
@click.option(
    "--keep-ended",
    "keep_ended_s",
    type=click.IntRange(0, 10**9),
    default=3600,
    show_default=True,
    metavar="SECONDS",
    help="How long a workload stays visible after it has ended.",
)
def projector(http: Address | None, keep_ended_s: int) -> None:
    """Turn the ledger into the view in Redis that `fairlog get` reads.

    Run as many as you like: they share the pools between them.
    """
    from fairlog.projector.service import run_projector

    gc.set_threshold(50_000)  # the state is large and long-lived, so frequent collections find nothing
    settings = Settings.from_environment()
    run_service("projector", lambda health: run_projector(settings, health, keep_ended_s), http, CLEANUP_S)
