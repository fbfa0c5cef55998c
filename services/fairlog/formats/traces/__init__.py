"""Traces of other schedulers: Standard Workload Format, `sacct` output and plain CSV."""
