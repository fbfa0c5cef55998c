"""Picking a caller's entries out of the ledger. One reader of a partition serves all who wait on it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress

import msgspec

from fairlog.errors import UnavailableError
from fairlog.log.connection import Kafka
from fairlog.log.ledger_topic import LedgerLine, LedgerReader
from fairlog.service.patience import Patience
from fairlog_schemas.ledger import Entry, decode_entry

Key = int | bytes  # an event's offset in its partition, or its JSON if that holds an id
_LOOK_UP_S = 0.25


class NoVerdictError(UnavailableError):
    """The events are in Kafka, and will be decided, but no scheduler has answered yet."""


class _Said(msgspec.Struct, gc=False):
    event: msgspec.Raw


_SAID = msgspec.json.Decoder(_Said)


class Expected:
    """The entries that one call awaits from one partition, by the place of their events in that call."""

    def __init__(self, events: Mapping[int, Key], progress: Callable[[int], object] | None = None) -> None:
        self.events = events
        self.progress = progress
        self.entries: dict[int, Entry] = {}
        self.error: Exception | None = None
        self.settled = asyncio.Event()


class Watch:
    """Of an event that is known by its JSON and is sent twice, the first entry counts.

    `start` is where the ledger ended before events were sent, for one who expects them only afterwards.
    """

    def __init__(self, kafka: Kafka, partition: int, patience: Patience, start: int | None = None) -> None:
        self._start = start
        self._kafka = kafka
        self._partition = partition
        self._patience = patience
        self._awaited: dict[Key, list[tuple[Expected, int]]] = {}
        self._starting = asyncio.Lock()
        self._reading: asyncio.Task[None] | None = None
        self._moved_s = 0.0

    async def expect(self, expected: Expected) -> None:
        """Without a `start`, call it before the events are sent. Call `forget` afterwards."""
        async with self._starting:
            if self._reading is None or self._reading.done():
                starts = {self._partition: await self._ledger_end() if self._start is None else self._start}
                self._reading = asyncio.create_task(self._read(LedgerReader(self._kafka, starts)))
            for index, event in expected.events.items():
                self._awaited.setdefault(event, []).append((expected, index))

    async def wait(self, expected: Expected, on_silence: Callable[[float], Awaitable[None]] | None = None) -> None:
        """Patience counts from the ledger's last sign of life, so a backlog is waited out."""
        since_s = time.monotonic()
        while not expected.settled.is_set():
            silent_s = time.monotonic() - max(since_s, self._moved_s)
            if on_silence:
                await on_silence(silent_s)
            if silent_s > self._patience.seconds:
                raise no_verdict(f"no scheduler has answered for {self._patience.seconds:g} s")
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

    async def aclose(self) -> None:
        self._fail(no_verdict("the client was closed"))
        if self._reading:
            self._reading.cancel()
            await asyncio.wait([self._reading])

    async def _ledger_end(self) -> int:
        kafka, partition = self._kafka, self._partition
        ends = await self._patience.ride_out(lambda: kafka.end_offsets(kafka.names.ledger, [partition], committed=True))
        return ends[partition]

    async def _read(self, reader: LedgerReader) -> None:
        try:
            while self._awaited:
                if lines := await self._patience.ride_out(reader.read, for_ever=True):  # callers give up in `wait`
                    self._moved_s = time.monotonic()
                    self._deliver(lines)
        except Exception as error:
            self._fail(error)

    def _deliver(self, lines: Iterable[LedgerLine]) -> None:
        for line in lines:
            offset = line.source.offset if line.source else -1
            event: Key = offset if offset in self._awaited else bytes(_SAID.decode(line.line).event)
            if waiters := self._awaited.get(event):
                expected, index = waiters.pop(0)
                if not waiters:
                    del self._awaited[event]
                expected.entries[index] = decode_entry(line.line)
                if expected.progress:
                    expected.progress(1)
                if len(expected.entries) == len(expected.events):
                    expected.settled.set()

    def _fail(self, error: Exception) -> None:
        for waiters in self._awaited.values():
            for expected, _ in waiters:
                expected.error = error
                expected.settled.set()
        self._awaited.clear()


def no_verdict(cause: str, cure: str = "see `fairlog status`") -> NoVerdictError:
    return NoVerdictError(f"{cause}; the events are stored and will be decided, so do not resend them, but {cure}")
