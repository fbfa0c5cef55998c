"""How far the scheduler has read an events partition.

An entry's `source` says so. A forwarded or dead record leaves no entry, so a transaction that ends with one also
writes the position to a compacted topic, where it cannot expire as a group's offset would.
"""

import msgspec

from fairlog.log.batches import Stored
from fairlog.log.connection import Kafka
from fairlog.log.entries import Joiner, read_link
from fairlog.log.reader import find_last
from fairlog.log.writer import Message


class _Position(msgspec.Struct, frozen=True):
    log: str
    next_offset: int


def position_message(log_id: str, next_offset: int) -> Message:
    return b"position", msgspec.json.encode(_Position(log_id, next_offset)), ()


async def read_stored_position(kafka: Kafka, log_id: str, partition: int) -> int:
    def last(records: list[Stored]) -> int:
        position = msgspec.json.decode(records[-1].value or b"", type=_Position)
        return position.next_offset if position.log == log_id else 0

    return await find_last(kafka, kafka.names.positions, partition, last) or 0


async def read_position(kafka: Kafka, log_id: str, partition: int) -> int:
    """The offset of the first record that no scheduler has dealt with."""

    def after_last_entry(records: list[Stored]) -> int | None:
        if not (lines := Joiner(anywhere=True).join(records)):
            return None
        source = read_link(lines[-1][0]).source
        return source.offset + 1 if source and source.log == log_id else 0

    in_ledger = await find_last(kafka, kafka.names.ledger, partition, after_last_entry) or 0
    return max(in_ledger, await read_stored_position(kafka, log_id, partition))
