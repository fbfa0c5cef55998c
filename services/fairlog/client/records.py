"""From a caller's events to records that are safe to send twice."""

import secrets
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import EncodeError, structs

from fairlog.errors import InputError
from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.events import Event
from fairlog_schemas.records import Record, read_record

Sendable = Event | Mapping[str, Any]


def identified_records(events: Iterable[Sendable]) -> list[Record]:
    """An event without an `id` is given one, so that the scheduler knows a repeat."""
    if isinstance(events, Event | Mapping):
        raise TypeError("events must be a list of events; write [event]")
    prefix = secrets.token_urlsafe(12)
    records = []
    for index, event in enumerate(events):
        try:
            record = read_record(encode(_with_id(event, f"{prefix}.{index}")))
            if isinstance(record.event, Rejected):
                raise ValueError(record.event.message)
        except (ValueError, TypeError, NotImplementedError, RecursionError, EncodeError) as error:
            raise InputError(f"events[{index}]: {error}. Nothing was sent") from None
        records.append(record)
    return records


def _with_id(event: Sendable, event_id: str) -> Sendable:
    if isinstance(event, Event):
        return structs.replace(event, id=event_id) if event.id is None else event
    return {**event, "id": event_id} if {**event}.get("id") is None else dict(event)
