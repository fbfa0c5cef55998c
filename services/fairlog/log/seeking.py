"""Finding a pool's entry in Kafka by its seq, with no index."""

from fairlog.log.connection import Kafka
from fairlog.log.entries import Joiner, read_link
from fairlog.log.reader import Reader

_NEAR_RECORDS = 500  # reading on from here costs no more than another probe


async def offset_before(kafka: Kafka, partition: int, pool: str, seq: int, otherwise: int) -> int:
    """An offset between entries, from which the pool's entry `seq` and all after it can be read.

    `otherwise` is one such, and the answer unless a later one is found.
    """
    topic = kafka.names.ledger
    low = start = max(otherwise, (await kafka.start_offsets(topic, [partition]))[partition])
    high = (await kafka.end_offsets(topic, [partition], committed=True))[partition]
    while seq > 1 and high - low > _NEAR_RECORDS:
        middle = (low + high) // 2
        found = await _first_entry(kafka, partition, pool, middle, high)
        if found is not None and found[0] < seq:
            low = found[1]
        else:
            high = middle
    return low if low > start else otherwise


async def _first_entry(kafka: Kafka, partition: int, pool: str, start: int, end: int) -> tuple[int, int] | None:
    """Its seq, and the offset after it."""
    joiner, key = Joiner(anywhere=True), pool.encode()
    reader = Reader(kafka, kafka.names.ledger, {partition: start})
    while start < end:
        (fetched,) = await reader.read(wait_ms=0)
        for line, next_offset in joiner.join(record for record in fetched.records if record.key == key):
            return read_link(line).seq, next_offset
        if fetched.next_offset == start:
            break
        start = fetched.next_offset
    return None
