"""Writing records in full batches, with a bound on every wait."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from aiokafka.errors import InvalidProducerEpoch, KafkaError, ProducerFenced

from fairlog.errors import UnavailableError
from fairlog.log.compression import compressed
from fairlog.log.connection import client_options, explained, uninterrupted
from fairlog.log.internals import Producer
from fairlog.settings import Settings

Message = tuple[bytes | None, bytes, Sequence[tuple[str, bytes]]]  # key, value, headers
Destination = tuple[str, int]  # topic, partition
Offsets = dict[Destination, list[range]]  # of each batch

PART_BYTES = 900_000  # with its key and headers, this fits Kafka's default limit
TIMEOUT_S = 15  # long enough for a dead broker's partitions to get new leaders
_BATCH_BYTES = 512 * 1024
_TRANSACTION_TIMEOUT_MS = 20_000
_RETRY_MS = 5


class FencedError(UnavailableError):
    """Another writer has opened the same transactional id."""


class Writer:
    """Made by `open_writer`. After an error nothing is known of the last write, and the writer is of no more use."""

    def __init__(self, settings: Settings, producer: Producer) -> None:
        self._settings = settings
        self._producer = producer

    async def write(self, messages: Mapping[Destination, Iterable[Message]]) -> Offsets:
        """Return the offsets that the messages took, once Kafka has acknowledged them all."""
        with explained(self._settings):
            async with asyncio.timeout(TIMEOUT_S):
                return await self._send(messages)

    async def coordinator(self) -> int:
        """A broker that was in touch with the others when this writer was opened."""
        with explained(self._settings):
            async with asyncio.timeout(TIMEOUT_S):
                return await self._producer.coordinator()

    async def commit(
        self,
        messages: Mapping[Destination, Iterable[Message]],
        check: Callable[[Offsets], Awaitable[None]] | None = None,
    ) -> Offsets:
        """Write all of the messages or none. `check` sees the offsets that they took, and raises to have none."""
        with explained(self._settings):
            try:
                async with asyncio.timeout(TIMEOUT_S):
                    await self._producer.begin_transaction()
                    offsets = await self._send(messages)  # first, as a commit succeeds even if a send has failed
                    if check:
                        await check(offsets)
                    await self._producer.commit_transaction()
                    return offsets
            except (ProducerFenced, InvalidProducerEpoch):
                raise FencedError("a scheduler has taken over this partition of the ledger; try again") from None
            except AssertionError as error:  # how the client says that its sender has failed
                raise KafkaError("the producer has failed") from error

    async def _send(self, messages: Mapping[Destination, Iterable[Message]]) -> Offsets:
        sent: list[tuple[Destination, int, asyncio.Future[Any]]] = []
        try:
            for (topic, partition), wanted in messages.items():
                for batch in self._batches(wanted):
                    future = await self._producer.send_batch(batch, topic, partition=partition)
                    sent.append(((topic, partition), batch.record_count(), future))
            offsets: Offsets = {}
            for destination, count, future in sent:
                first = (await future).offset
                offsets.setdefault(destination, []).append(range(first, first + count))
            return offsets
        finally:
            for *_, future in sent:
                if not future.cancel() and not future.cancelled():
                    future.exception()  # one failure is reported; asyncio would print each of the rest

    def _batches(self, messages: Iterable[Message]) -> Iterable[Any]:
        batch = self._producer.create_batch()
        for key, value, headers in messages:
            if batch.append(timestamp=None, key=key, value=value, headers=[*headers]) is None:
                yield batch
                batch = self._producer.create_batch()  # an empty batch takes a record of any size
                batch.append(timestamp=None, key=key, value=value, headers=[*headers])
        if batch.record_count():
            batch.close()
            yield batch


@asynccontextmanager
async def open_writer(settings: Settings, transactional_id: str | None = None) -> AsyncIterator[Writer]:
    """Opening a transactional id fences its last holder, and waits until that one's transaction has ended."""
    producer = Producer(
        partial(compressed, settings.kafka_compression),
        **client_options(settings),
        enable_idempotence=True,
        transactional_id=transactional_id,
        transaction_timeout_ms=_TRANSACTION_TIMEOUT_MS,
        max_batch_size=_BATCH_BYTES,
        retry_backoff_ms=_RETRY_MS,
    )
    try:
        with explained(settings):
            async with asyncio.timeout(TIMEOUT_S):
                await producer.start()
        yield Writer(settings, producer)
    finally:
        await uninterrupted(producer.abandon())
