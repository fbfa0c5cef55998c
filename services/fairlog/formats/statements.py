"""What the readers of all formats yield: a record, where it was written, and the pool settings that it implies."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fairlog.errors import InputError
from fairlog.formats.fields import Fields
from fairlog.formats.plain import plain
from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.events import DEFAULT_POOL, AnyEvent, Batch, PoolSet
from fairlog_schemas.records import Record, read_record


class Statement(Struct, frozen=True):
    """With `settings`, the record's `pool.set` comes from a format that can express only those.

    `has_weight` marks a manifest that counts on fair sharing, which no manifest can switch on. Its queues keep the
    fields in `keeps`, which their format cannot express. An amendment has only the fields in `amends` of its own.
    `under_rules_1` says as much of it as a pool can take that is not upgraded. A pods' PriorityClass `gives_way` to
    a class of its name that the pool has. Exported work has the `turn` that it had in its cluster.
    """

    record: Record
    file: str
    line: int
    settings: dict[str, Any] | None = None
    keeps: tuple[str, ...] = ()
    amends: tuple[str, ...] = ()
    under_rules_1: Record | None = None
    has_weight: bool = False
    gives_way: bool = False
    turn: tuple[bool, int] | None = None

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}"

    def keeping(self, current: PoolSet) -> Record:
        """The record, with the pool's other settings as they are now."""
        if self.settings is None:
            return self.record
        merged = replace(current, pool=None, id=None, actor=None, time=None, comment=None, **self.settings)
        if isinstance(batch := self.record.event, Batch):
            events = tuple(merged if isinstance(event, PoolSet) else event for event in batch.events)
            return record_of(replace(batch, events=events), self.record.pool)
        return record_of(merged, self.record.pool)


def record_of(event: AnyEvent, pool: str | None) -> Record:
    return read_record(encode(plain(replace(event, pool=None if pool == DEFAULT_POOL else pool))))


def translated(event: AnyEvent, pool: str | None, source: Fields, settings: dict[str, Any] | None = None) -> Statement:
    """An event made from another format. If it is not valid, that is a fault of the file."""
    record = record_of(event, pool)
    if isinstance(record.event, Rejected):
        raise InputError(f"{source.file}, line {source.line}: {source.subject}: {record.event.message}")
    return Statement(record, source.file, source.line, settings)
