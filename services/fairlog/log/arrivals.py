"""The event that a record of the events topic holds, and the time at which it counts."""

from fairlog.log.batches import Stored
from fairlog_schemas.cloudevents import from_kafka
from fairlog_schemas.records import MAX_RECORD_BYTES, Record, UnreadableRecordError, read_record

MOST_LEAD_MS = 120_000  # a stamp that leads the scheduler's clock by more is not believed
_LARGEST_READ_BYTES = 4 * MAX_RECORD_BYTES  # compression lets in more, but finding its pool could take seconds


def event_in(stored: Stored) -> Record | str:
    """The event, or why there is none."""
    value = from_kafka(stored.value, stored.headers) if stored.headers else stored.value
    if not value:
        return "it has no value, or is in a batch that cannot be unpacked; send each event as a JSON object"
    if len(value) > _LARGEST_READ_BYTES:
        return f"it is far above the limit of {MAX_RECORD_BYTES:,} bytes; split the batch or shorten the payload"
    try:
        return read_record(value)
    except UnreadableRecordError as error:
        return str(error)
    except Exception as error:
        return f"reading it failed with {type(error).__name__}; please report this bug"


def may_be_schedulers_time(time_ms: int, time_before_ms: int, stamp_ms: int) -> bool:
    """Whether a scheduler may have put its own time for a stamp far ahead of its clock, or far behind the pool."""
    return time_ms == time_before_ms or time_ms < stamp_ms - MOST_LEAD_MS or stamp_ms < time_before_ms - MOST_LEAD_MS
