"""Sending events in the background, so that no heartbeat waits for Kafka."""

import asyncio
from collections.abc import Hashable
from typing import NoReturn

from cachetools import TTLCache

from fairlog.client.client import connect_to_kafka
from fairlog.service.patience import Patience
from fairlog.settings import Settings
from fairlog_schemas.events import Event

_REPEAT_AFTER_S = 60
_MOST_REMEMBERED = 100_000


class Outbox:
    """Heartbeats give rise to the same events until the ledger shows them, so a `subject`'s repeats are dropped."""

    def __init__(self) -> None:
        self._sent: TTLCache[Hashable, Event] = TTLCache(_MOST_REMEMBERED, _REPEAT_AFTER_S)
        self._unsent: dict[Hashable, Event] = {}
        self._has_mail = asyncio.Event()

    def put(self, subject: Hashable, event: Event) -> None:
        if self._sent.get(subject) != event:
            self._sent[subject] = self._unsent[subject] = event
            self._has_mail.set()

    def settle(self, subject: Hashable) -> None:
        """The ledger is as it should be."""
        self._sent.pop(subject, None)
        self._unsent.pop(subject, None)

    async def deliver(self, settings: Settings) -> NoReturn:
        await self._has_mail.wait()
        async with connect_to_kafka(settings, Patience()) as client:
            while True:
                await self._has_mail.wait()
                self._has_mail.clear()
                events, self._unsent = self._unsent, {}
                await client.publish(events.values())
