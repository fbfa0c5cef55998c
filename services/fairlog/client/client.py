"""The client: one connection's worth of publishing, waiting and following."""

import os
import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from fairlog.client.attempts import Update
from fairlog.client.checks import CheckUpdate
from fairlog.client.following import follow
from fairlog.client.over_kafka import OverKafka, over_kafka
from fairlog.client.records import Sendable, identified_records
from fairlog.client.watching import Change, watch_pool
from fairlog.errors import InputError
from fairlog.remote.address import api_url
from fairlog.service.patience import OnOutage, Patience
from fairlog.settings import Settings
from fairlog_schemas.events import DEFAULT_POOL
from fairlog_schemas.ledger import Entry
from fairlog_schemas.parts import NAME_PATTERN

if TYPE_CHECKING:
    from fairlog.client.over_http import OverHttp


class Client:
    """Made by `connect`. Tasks may share it."""

    def __init__(self, way: "OverKafka | OverHttp") -> None:
        self._way = way

    async def publish(self, events: Iterable[Sendable]) -> None:
        """Send the events in order, and return once Kafka has stored them all."""
        await self._way.publish(identified_records(events))

    async def send(self, events: Iterable[Sendable]) -> list[Entry]:
        """Send the events in order, and return their ledger entries. A rejection is an entry, not an error."""
        return await self._way.send(identified_records(events))

    def follow(self, executor: str, *, pool: str = DEFAULT_POOL) -> AsyncGenerator[Update, None]:
        """The live attempts of the workloads that name `executor`, and then every change to them, for ever."""
        return follow(self._way.moves(_checked(pool)), executor)

    def follow_check(self, check: str, *, pool: str = DEFAULT_POOL) -> AsyncGenerator[CheckUpdate, None]:
        """The work that awaits this admission check, and then every change to that, for ever."""
        return self._way.follow_check(_checked(pool), check)

    def watch(self, *, pool: str = DEFAULT_POOL) -> AsyncGenerator[Change, None]:
        """The pool's configuration and live workloads, and then every change to them, for ever."""
        return watch_pool(self._way.moves(_checked(pool)))


def _checked(pool: str) -> str:
    if not re.fullmatch(NAME_PATTERN, pool):
        raise InputError(f"{pool!r} is no name for a pool; write one that matches {NAME_PATTERN}")
    return pool


def has_only_the_api(environment: Mapping[str, str]) -> bool:
    """Kafka goes first, as programs that have both have always used it."""
    return api_url(environment) is not None and Settings.from_environment(environment).kafka_servers is None


@asynccontextmanager
async def connect(
    environment: Mapping[str, str] | None = None, *, patience_s: float | None = 60, on_outage: OnOutage | None = None
) -> AsyncIterator[Client]:
    """Connect as the FAIRLOG_* variables say, or raise UnavailableError within seconds.

    From then on, each call rides out an outage for `patience_s`, or for ever if that is None. `on_outage` is told
    the error when an outage begins, and None when it is over.
    """
    environment, patience = os.environ if environment is None else environment, Patience(patience_s, on_outage)
    if has_only_the_api(environment):
        from fairlog.client.over_http import over_http  # httpx is slow to import

        async with over_http(environment, patience) as way:
            yield Client(way)
    else:
        async with connect_to_kafka(Settings.from_environment(environment), patience) as client:
            yield client


@asynccontextmanager
async def connect_to_kafka(settings: Settings, patience: Patience) -> AsyncIterator[Client]:
    async with over_kafka(settings, patience) as way:
        yield Client(way)
