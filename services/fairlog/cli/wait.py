"""`fairlog wait`."""

import asyncio
import sys

import click

from fairlog.cli.backends import live_backend
from fairlog.cli.selection import Name, Selection, array_option
from fairlog.cli.sending import namespace_option, pool_option, read_seconds
from fairlog.cli.waiting import Waiter
from fairlog.readmodel.reader import NotFoundError


@click.command()
@click.argument("workloads", nargs=-1, metavar="[WORKLOAD]...")
@array_option
@click.option("--timeout", metavar="TIME", help="Give up after this long, such as 90s or 2h. The work goes on.")
@namespace_option
@pool_option
def wait(workloads: tuple[str, ...], array: str | None, timeout: str | None, namespace: str | None, pool: str) -> None:
    """Wait until workloads have ended, and exit as the first that did not succeed.

    \b
    Exit status:
      0      all have succeeded
      N      its command exited with N; 128 + N if signal N ended it
      1      it was cancelled or failed otherwise, or cannot be found
      124    the timeout has passed
    """
    timeout_s = None if timeout is None else read_seconds("--timeout", timeout)
    selection = Selection(workloads=workloads, array=array, namespace=namespace, pool=pool)
    uids: dict[Name, int | None] = dict.fromkeys(selection.names())
    backend = live_backend()
    if array is not None:
        uids = {(view.namespace, view.name): view.uid for view in asyncio.run(selection.matches(backend))}
    if not uids:
        raise NotFoundError(f"no workload of array {array} is live or ended lately; check its name and namespace (-n)")
    sys.exit(asyncio.run(Waiter(backend, pool, uids).exit_status(timeout_s)))
