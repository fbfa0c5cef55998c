"""Python changes threads only in plain code, so this is never compiled."""


def let_other_threads_run() -> None:
    """Call it in loops that grow with the pool, or a service would miss its heartbeats and lose its partitions."""
