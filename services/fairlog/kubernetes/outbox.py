"""Sending the events of many tasks together, in the order in which they were handed in."""

import asyncio
from collections.abc import Sequence
from itertools import count

from msgspec.structs import replace

from fairlog.client import Client
from fairlog.errors import InputError, UnavailableError
from fairlog.kubernetes.marks import EXECUTOR
from fairlog.kubernetes.pool import PoolCopy
from fairlog.service.health import Health
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.events import AnyEvent, WorkloadReport

_Queued = list[tuple[AnyEvent, asyncio.Future[Rejected | None]]]
_BETWEEN_SENDS_S = 0.1  # a send costs the bridge and the scheduler far more than one more event in it
_SCHEDULER = "the scheduler"
_OUTAGE_S = 10


class Outbox:
    def __init__(self, client: Client, pool: PoolCopy, tasks: asyncio.TaskGroup, health: Health) -> None:
        self.pool_moved = asyncio.Event()
        self._client = client
        self._pool = pool
        self._tasks = tasks
        self._health = health
        self._queued: _Queued = []
        self._has_queued = asyncio.Event()

    async def send(self, events: Sequence[AnyEvent]) -> list[Rejected | None]:
        """Return once the copy of the pool shows what they did."""
        verdicts = [asyncio.get_running_loop().create_future() for _ in events]
        self._queued += zip(events, verdicts, strict=True)
        if events:
            self._has_queued.set()
        return [await verdict for verdict in verdicts]

    async def deliver(self) -> None:
        while True:
            await self._has_queued.wait()
            self._has_queued.clear()
            queued, self._queued = self._queued, []
            sending = self._tasks.create_task(self._send(queued))
            await asyncio.sleep(_BETWEEN_SENDS_S)
            await self._wait_for(sending)

    async def _wait_for(self, sending: asyncio.Task[None]) -> None:
        """Arrivals keep their order. Reports go on without a scheduler, as a bill runs until Kafka has the end."""
        for waited_s in count(1):
            await asyncio.wait([sending], timeout=1)
            if sending.done():
                break
            if reports := [each for each in self._queued if isinstance(each[0], WorkloadReport)]:
                self._queued = [each for each in self._queued if not isinstance(each[0], WorkloadReport)]
                self._tasks.create_task(self._send(reports))
            if waited_s == _OUTAGE_S:
                silence = UnavailableError(f"an event has had no verdict for {_OUTAGE_S} s; see `fairlog status`")
                self._health.note_outage(_SCHEDULER, silence)
        if _SCHEDULER in self._health.problems:
            self._health.note_outage(_SCHEDULER, None)

    async def _send(self, queued: _Queued) -> None:
        try:
            verdicts = await self._verdicts([event for event, _ in queued])
        except InputError as error:  # nothing was sent, and one event past a limit must not keep the others back
            if half := len(queued) // 2:
                await self._send(queued[:half])
                await self._send(queued[half:])
                return
            verdicts = [Rejected(reason="invalid", message=str(error))]
        for (_, future), verdict in zip(queued, verdicts, strict=True):
            if not future.cancelled():
                future.set_result(verdict)

    async def _verdicts(self, events: list[AnyEvent]) -> list[Rejected | None]:
        entries = await self._client.send(replace(event, pool=self._pool.name, actor=EXECUTOR) for event in events)
        seq = max((entry.seq for entry in entries), default=0)
        while self._pool.seq < seq:
            self.pool_moved.clear()
            await self.pool_moved.wait()
        return [entry.refusal if isinstance(entry.refusal, Rejected) else None for entry in entries]
