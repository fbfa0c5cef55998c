"""`fairlog executor`."""

import click

from fairlog.cli.sending import NAME
from fairlog.executor.payload import DEFAULT_EXECUTOR
from fairlog.executor.service import run_executor
from fairlog.service.run import Address, http_option, run_service
from fairlog_schemas.events import DEFAULT_POOL

_CLEANUP_S = 120  # ample to stop its commands and report them


@click.command()
@click.option("--name", type=NAME, default=DEFAULT_EXECUTOR, show_default=True, help="The name that workloads give.")
@click.option("--pool", type=NAME, default=DEFAULT_POOL, show_default=True, help="The pool to serve.")
@http_option
def executor(name: str, pool: str, http: Address | None) -> None:
    """Run admitted commands as processes on this machine, until SIGTERM.

    Whoever can send events to the pool can run any command here, as the user who runs this.
    """
    run_service("executor", lambda health: run_executor(name, pool, health), http, _CLEANUP_S)
