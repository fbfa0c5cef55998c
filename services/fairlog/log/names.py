"""What things are called in Kafka, and where a pool lives."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from fairlog.log.internals import murmur2
from fairlog.settings import Settings

Role = Literal["scheduler", "projector", "archiver"]

FORWARDED_HEADER = "fairlog-forwarded-from"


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


def forwarded_mark(partition: int, offset: int) -> tuple[str, bytes]:
    """The header of a copy, which names its original."""
    return FORWARDED_HEADER, b"%d/%d" % (partition, offset)


def forwarded_from(headers: Sequence[tuple[str, bytes | None]]) -> tuple[int, int] | None:
    """The partition and the offset of a copy's original."""
    mark = headers and re.fullmatch(rb"([0-9]{1,9})/([0-9]{1,18})", dict(headers).get(FORWARDED_HEADER) or b"")
    return (int(mark[1]), int(mark[2])) if mark else None


@lru_cache(maxsize=4096)
def home_partition(pool: str, partitions: int) -> int:
    """The same partition as Java's client picks for the key `pool`."""
    return int(murmur2(pool.encode()) & 0x7FFFFFFF) % partitions
