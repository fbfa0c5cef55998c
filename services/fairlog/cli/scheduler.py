"""`fairlog scheduler`."""

import gc

import click

from fairlog.scheduler.service import run_scheduler
from fairlog.service.run import Address, http_option, run_service
from fairlog.service.tasks import CLEANUP_S
from fairlog.settings import Settings


@click.command()
@http_option
def scheduler(http: Address | None) -> None:
    """Turn events into the ledger, until SIGTERM.

    Run as many as you like: they share the partitions, and take over from one that stops.
    """
    gc.set_threshold(50_000)  # the state is large and long-lived, so frequent collections find nothing
    run_service("scheduler", lambda health: run_scheduler(Settings.from_environment(), health), http, CLEANUP_S)
