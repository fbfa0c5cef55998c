"""`fairlog resume`."""

from functools import partial

from fairlog.cli.steering import workload_command
from fairlog_schemas.events import WorkloadUpdated

resume = workload_command(
    partial(WorkloadUpdated, active=True),
    "resumed",
    "Put suspended workloads back in line, at their old places.",
    ("evicting", "suspended"),
)
