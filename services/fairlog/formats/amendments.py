"""Fields for a queue that another file defines, and the fields that a format with no words for them leaves alone."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from fairlog.errors import InputError
from fairlog.formats.fields import Fields
from fairlog.formats.lines import read_event
from fairlog.formats.statements import Statement, record_of
from fairlog.formats.written_events import event_json
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.diagnosis import show
from fairlog_schemas.events import (
    Batch,
    ClusterQueueDeleted,
    ClusterQueueSet,
    CohortDeleted,
    CohortSet,
    Event,
    events_in,
    type_of,
)

BOUNDS = ("default_runtime_s", "max_runtime_s", "max_priority", "max_waiting")
NOT_IN_KUEUE = (*BOUNDS, "min_runtime_s", "preemption_fence", "order_by_usage")
_Queue = CohortSet | ClusterQueueSet
_ABOUT_QUEUES = (Batch, CohortSet, CohortDeleted, ClusterQueueSet, ClusterQueueDeleted)


def read_amendment(fields: Fields, pool: str | None) -> Statement:
    """It is read as the `.set` event that has only these fields."""
    given = {key: value for key, value in fields.values.items() if key != "amend"}
    kind = fields.choice("amend", "cluster_queue", "cohort")
    statement = read_event(event_json({**given, "type": f"{kind}.set"}), fields.file, fields.line, pool)
    if isinstance(rejection := statement.record.event, Rejected):
        raise InputError(f"{statement.place}: {rejection.message}")
    return replace(statement, amends=tuple(given))


class Queues:
    """One pool's, as the statements so far have left them."""

    def __init__(self, configuration: Iterable[Event] = ()) -> None:
        self._known: dict[tuple[str, str], _Queue] = {}
        for event in configuration:
            self._note(event)

    def completed(self, statement: Statement) -> Statement:
        """With whole queues in place of an amendment, and of queues that keep some of their fields."""
        said = statement.record.event
        if not isinstance(said, _ABOUT_QUEUES):
            return statement
        events = events_in(said)
        if statement.amends or statement.keeps:
            whole = tuple(self._whole(each, statement) if isinstance(each, _Queue) else each for each in events)
            if whole != events:
                event = replace(said, events=whole) if isinstance(said, Batch) else whole[0]
                statement, events = replace(statement, record=record_of(event, statement.record.pool)), whole
        for each in events:
            self._note(each)
        return statement

    def _whole(self, event: _Queue, statement: Statement) -> _Queue:
        known = self._known.get(_key(event))
        if not statement.amends:
            return event if known is None else replace(event, **kept_fields(known, event, statement.keeps))
        if known is None and isinstance(event, ClusterQueueSet):  # a cohort exists as soon as it is named
            cure = "check the name, or give this to `fairlog apply`, or after the file that defines the queue"
            raise InputError(f"{statement.place}: there is no ClusterQueue {show(event.name)} to amend; {cure}")
        names = {*statement.amends, *Event.__struct_fields__}
        return replace(known or event, **{name: getattr(event, name) for name in names})

    def _note(self, event: Event) -> None:
        if isinstance(event, _Queue):
            self._known[_key(event)] = event
        elif isinstance(event, CohortDeleted | ClusterQueueDeleted):
            self._known.pop(_key(event), None)


def _key(event: _Queue | CohortDeleted | ClusterQueueDeleted) -> tuple[str, str]:
    return type_of(event).partition(".")[0], event.name


def kept_fields(known: _Queue, event: _Queue, names: tuple[str, ...]) -> dict[str, Any]:
    """Order among LocalQueues is what a Kueue manifest can say, so there its silence counts."""
    values = {name: getattr(known, name) for name in names if hasattr(known, name) and not getattr(event, name)}
    return {name: value for name, value in values.items() if value != "local_queue"}
