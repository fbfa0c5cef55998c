"""The last dead records, as `fairlog get dead` and the API both show them."""

from collections import deque

from msgspec import Struct

from fairlog.log.dead import DeadRecord, read_dead
from fairlog.settings import Settings


class DeadRecords(Struct, frozen=True):
    """The last `items` of `total`."""

    items: list[DeadRecord]
    total: int


async def last_dead(settings: Settings, limit: int) -> DeadRecords:
    records: deque[DeadRecord] = deque(maxlen=min(limit, 2**31))
    total = 0
    async for record in read_dead(settings):
        records.append(record)
        total += 1
    return DeadRecords(list(records), total)
