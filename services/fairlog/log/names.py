"""What things are called in Kafka, and where a pool lives."""

from functools import lru_cache
from typing import Literal

from fairlog.log.internals import murmur2
from fairlog.settings import Settings
from fairlog_schemas.records import MAX_RECORD_BYTES

Role = Literal["scheduler", "projector"]

FORWARDED_HEADER = "fairlog-forwarded-from"
LARGEST_READ_BYTES = 4 * MAX_RECORD_BYTES  # compression lets in more, but finding its pool could take seconds


class Names:
    def __init__(self, settings: Settings) -> None:
        self._prefix = prefix = settings.topic_prefix
        self.events = f"{prefix}.events"
        self.ledger = f"{prefix}.ledger"
        self.dead = f"{prefix}.dead"
        self.positions = f"{prefix}.positions"
        self.meta = f"{prefix}.meta"

    def snapshots(self, role: Role) -> str:
        return f"{self._prefix}.{role}-snapshots"

    def group(self, role: str) -> str:
        return f"{self._prefix}.{role}"

    def transactional_id(self, partition: int) -> str:
        return f"{self._prefix}.scheduler.{partition}"


@lru_cache(maxsize=4096)
def home_partition(pool: str, partitions: int) -> int:
    """The same partition as Java's client picks for the key `pool`."""
    return int(murmur2(pool.encode()) & 0x7FFFFFFF) % partitions
