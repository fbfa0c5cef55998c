"""The least that any scheduler on Kafka must do: read a record, and write one twice as long in a transaction."""

import asyncio
import sys

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.producer import sender

_BACK_OFF_MS = 2  # a transaction begun right after another is told to retry, by default after 20 or 100 ms


async def relay(servers: str, source: str, target: str, partition: int) -> None:
    sender.BACKOFF_OVERRIDE = _BACK_OFF_MS / 1000
    options = {"bootstrap_servers": servers, "retry_backoff_ms": _BACK_OFF_MS}
    async with (
        AIOKafkaConsumer(**options, isolation_level="read_committed", auto_offset_reset="earliest") as consumer,
        AIOKafkaProducer(**options, transactional_id=target) as producer,
    ):
        consumer.assign([TopicPartition(source, partition)])
        while True:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                async with producer.transaction():
                    for record in records:
                        await producer.send(target, record.value * 2, partition=partition)


if __name__ == "__main__":
    asyncio.run(relay(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4])))
