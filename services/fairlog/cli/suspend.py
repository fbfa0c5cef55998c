"""`fairlog suspend`."""

from functools import partial

from fairlog.cli.steering import workload_command
from fairlog_schemas.events import WorkloadUpdated

suspend = workload_command(
    partial(WorkloadUpdated, active=False),
    "suspended",
    "Evict workloads, and keep them out of line until `resume`.",
    ("running", "admitted", "evicting", "waiting"),
)
