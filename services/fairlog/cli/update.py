"""`fairlog update`."""

from functools import partial
from typing import Any

import click

from fairlog.cli.selection import Selection
from fairlog.cli.sending import read_seconds
from fairlog.cli.steering import HOW_TO_CHOOSE, LIVE, steer, steering_options
from fairlog_schemas.events import WorkloadUpdated


@click.command(help=f"Change workloads' priority or time limit, or the queue of waiting ones.\n\n{HOW_TO_CHOOSE}")
@click.option("--priority", type=click.IntRange(-(2**63), 2**63 - 1), metavar="N", help="Higher goes first.")
@click.option("--max-runtime", metavar="TIME", help="The time limit, such as 90s, 2h or 1d12h.")
@click.option("--to-queue", metavar="QUEUE", help="A LocalQueue, or what placement rules expect.")
@steering_options
def update(
    priority: int | None,
    max_runtime: str | None,
    to_queue: str | None,
    comment: str | None,
    yes: bool,
    output: str,
    **chosen: Any,
) -> None:
    if priority is None and max_runtime is None and to_queue is None:
        raise click.UsageError("Nothing to change; give --priority, --max-runtime or --to-queue.")
    max_runtime_s = None if max_runtime is None else read_seconds("--max-runtime", max_runtime)
    change = partial(WorkloadUpdated, priority=priority, max_runtime_s=max_runtime_s, queue=to_queue, comment=comment)
    among = LIVE if to_queue is None else ("waiting", "suspended")
    steer(Selection(**chosen), change, "updated", among, yes=yes, output=output)
