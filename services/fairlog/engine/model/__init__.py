"""Queues, workloads, nodes, usage and configuration: data and sums, with no policy."""
