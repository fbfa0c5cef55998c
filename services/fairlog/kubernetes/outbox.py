"""Sending the events of many tasks together, in the order in which they were handed in."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from fairlog.client import Client
from fairlog.kubernetes.marks import EXECUTOR
from fairlog.kubernetes.pool import PoolCopy
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.events import AnyEvent
from fairlog_schemas.ledger import Entry


class Outbox:
    def __init__(self, client: Client, pool: PoolCopy) -> None:
        self.pool_moved = asyncio.Event()
        self._client = client
        self._pool = pool
        self._queued: list[tuple[AnyEvent, asyncio.Future[Entry]]] = []
        self._has_queued = asyncio.Event()

    async def send(self, events: Sequence[AnyEvent]) -> list[Rejected | None]:
        """Return once the copy of the pool shows what they did."""
        entries = [asyncio.get_running_loop().create_future() for _ in events]
        self._queued += zip(events, entries, strict=True)
        self._has_queued.set()
        refusals = [(await entry).refusal for entry in entries]
        return [refusal if isinstance(refusal, Rejected) else None for refusal in refusals]

    async def deliver(self) -> None:
        while True:
            await self._has_queued.wait()
            self._has_queued.clear()
            queued, self._queued = self._queued, []
            entries = await self._client.send(
                replace(event, pool=self._pool.name, actor=EXECUTOR) for event, _ in queued
            )
            while entries and self._pool.seq < max(entry.seq for entry in entries):
                self.pool_moved.clear()
                await self.pool_moved.wait()
            for (_, future), entry in zip(queued, entries, strict=True):
                if not future.cancelled():
                    future.set_result(entry)
