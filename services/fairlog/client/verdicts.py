"""Picking a caller's entries out of the ledger. One reader of a partition serves all who wait on it."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from fairlog.log.connection import Kafka
from fairlog.log.ledger import LedgerReader
from fairlog.log.publisher import NoVerdictError
from fairlog.service.patience import Patience
from fairlog_schemas.ledger import Entry, decode_entry

_LOOK_UP_S = 0.25


class _Said(msgspec.Struct, gc=False):
    event: msgspec.Raw


_SAID = msgspec.json.Decoder(_Said)


class Expected:
    """The entries that one call awaits from one partition, by the place of their events in that call."""

    def __init__(self, events: dict[int, bytes]) -> None:
        self.events = events
        self.entries: dict[int, Entry] = {}
        self.error: Exception | None = None
        self.settled = asyncio.Event()


class Watch:
    """An entry is known by its event's bytes, which hold an id. So if an event is sent twice, the first counts."""

    def __init__(self, kafka: Kafka, partition: int, patience: Patience) -> None:
        self._kafka = kafka
        self._partition = partition
        self._patience = patience
        self._awaited: dict[bytes, list[tuple[Expected, int]]] = {}
        self._starting = asyncio.Lock()
        self._reading: asyncio.Task[None] | None = None
        self._moved_s = 0.0

    async def expect(self, expected: Expected) -> None:
        """Call it before the events are sent, and `forget` afterwards."""
        async with self._starting:
            if self._reading is None or self._reading.done():
                kafka, partitions = self._kafka, [self._partition]
                ends = await self._patience.ride_out(
                    lambda: kafka.end_offsets(kafka.names.ledger, partitions, committed=True)
                )
                self._reading = asyncio.create_task(self._read(LedgerReader(kafka, ends)))
            for index, event in expected.events.items():
                self._awaited.setdefault(event, []).append((expected, index))

    async def wait(self, expected: Expected) -> None:
        """Patience counts from the ledger's last sign of life, so a backlog is waited out."""
        since_s = time.monotonic()
        while not expected.settled.is_set():
            if time.monotonic() - max(since_s, self._moved_s) > self._patience.seconds:
                raise _no_verdict(f"no scheduler has answered for {self._patience.seconds:g} s")
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_UP_S):
                    await expected.settled.wait()
        if expected.error:
            raise expected.error

    def forget(self, expected: Expected) -> None:
        for index in expected.events.keys() - expected.entries.keys():
            event = expected.events[index]
            if others := [one for one in self._awaited.pop(event, ()) if one[0] is not expected]:
                self._awaited[event] = others

    async def close(self) -> None:
        if self._reading:
            self._reading.cancel()
            await asyncio.wait([self._reading])
        self._fail(_no_verdict("the client was closed"))

    async def _read(self, reader: LedgerReader) -> None:
        try:
            while self._awaited:
                if lines := await self._patience.ride_out(reader.read, for_ever=True):  # callers give up in `wait`
                    self._moved_s = time.monotonic()
                    self._deliver(line.line for line in lines)
        except Exception as error:
            self._fail(error)

    def _deliver(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            event = bytes(_SAID.decode(line).event)
            if waiters := self._awaited.get(event):
                expected, index = waiters.pop(0)
                if not waiters:
                    del self._awaited[event]
                expected.entries[index] = decode_entry(line)
                if len(expected.entries) == len(expected.events):
                    expected.settled.set()

    def _fail(self, error: Exception) -> None:
        for waiters in self._awaited.values():
            for expected, _ in waiters:
                expected.error = error
                expected.settled.set()
        self._awaited.clear()


def _no_verdict(cause: str) -> NoVerdictError:
    return NoVerdictError(
        f"{cause}; the events are stored and will be decided, so do not resend them, but see `fairlog status`"
    )
