"""`fairlog cancel`."""

from fairlog.cli.steering import workload_command
from fairlog_schemas.events import WorkloadCancelled

cancel = workload_command(WorkloadCancelled, "cancelled", "Stop workloads for good, whether they run or wait.")
