"""A pool's configuration, for the commands that look before they send."""

import asyncio

from fairlog.cli.past import reading
from fairlog.readmodel.reader import NotFoundError
from fairlog.remote.address import api_url
from fairlog.settings import Settings
from fairlog_schemas.events import ConfigEvent, LocalQueueSet, PlacementSet

DEFAULT_QUEUE = "default"


def configuration_of(pool: str, files: tuple[str, ...] = ()) -> list[ConfigEvent]:
    if api_url() and not files:
        from fairlog.remote.configuration import configuration

        return asyncio.run(configuration(pool))
    if not files:
        from fairlog.configuration.in_view import configuration_in_view

        if (shown := asyncio.run(configuration_in_view(Settings.from_environment(), pool))) is not None:
            return shown
    from fairlog.audit.source import pool_at  # sending must work without Redis too

    with reading(files) as origin:
        return asyncio.run(pool_at(origin, pool)).state.catalog.events()


def obvious_queue(pool: str, namespace: str, files: tuple[str, ...]) -> str | None:
    """The namespace's only LocalQueue or, as in Kueue, the one named `default`. Placement rules need none."""
    try:
        events = configuration_of(pool, files)
    except NotFoundError:
        return None
    if any(isinstance(event, PlacementSet) for event in events):
        return None
    names = [event.name for event in events if isinstance(event, LocalQueueSet) and event.namespace == namespace]
    return names[0] if len(names) == 1 else DEFAULT_QUEUE if DEFAULT_QUEUE in names else None
