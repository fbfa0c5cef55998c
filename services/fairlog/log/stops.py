"""Which partitions a service has stopped. It is noted in the meta topic, where `fairlog status` finds it."""

import msgspec

from fairlog.log.connection import Kafka
from fairlog.log.names import Role
from fairlog.log.topics import read_meta, write_meta

STOPPED_RETRY_S = 60  # another leader may have a sound copy


class Stop(msgspec.Struct, frozen=True):
    log: str
    role: Role
    partition: int
    cause: str | None  # None once it goes on

    def __str__(self) -> str:
        article = "an" if self.role == "archiver" else "a"
        return f"{article} {self.role} has stopped partition {self.partition}: {self.cause}"


async def read_stops(kafka: Kafka, log_id: str) -> list[Stop]:
    latest = {(stop.partition, stop.role): stop for stop in await read_meta(kafka, Stop) if stop.log == log_id}
    return [stop for _, stop in sorted(latest.items()) if stop.cause is not None]


async def note_stop(kafka: Kafka, stop: Stop) -> None:
    """Only a change is written, as the topic is kept for ever."""
    causes = {(each.role, each.partition): each.cause for each in await read_stops(kafka, stop.log)}
    if causes.get((stop.role, stop.partition)) != stop.cause:
        await write_meta(kafka, stop)
