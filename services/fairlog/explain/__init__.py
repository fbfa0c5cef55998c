"""Why a workload waits, what would start it, and what events would do. Nothing here prints or changes a pool."""
