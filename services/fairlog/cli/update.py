"""`fairlog update`."""

from functools import partial
from typing import Any

import click

from fairlog.cli.selection import Selection
from fairlog.cli.steering import HOW_TO_CHOOSE, LIVE, steer, steering_options
from fairlog_schemas.events import WorkloadUpdated


@click.command(help=f"Change the priority of workloads, or move waiting ones to another queue.\n\n{HOW_TO_CHOOSE}")
@click.option("--priority", type=click.IntRange(-(2**63), 2**63 - 1), metavar="N", help="Higher goes first.")
@click.option("--to-queue", metavar="QUEUE", help="A LocalQueue, or what placement rules expect.")
@steering_options
def update(priority: int | None, to_queue: str | None, yes: bool, output: str, **chosen: Any) -> None:
    if priority is None and to_queue is None:
        raise click.UsageError("Nothing to change; give --priority or --to-queue.")
    change = partial(WorkloadUpdated, priority=priority, queue=to_queue)
    among = LIVE if to_queue is None else ("waiting", "suspended")
    steer(Selection(**chosen), change, "updated", among, yes=yes, output=output)
