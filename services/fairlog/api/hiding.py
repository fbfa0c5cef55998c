"""Taking payloads out of what a caller is shown."""

from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from fairlog.api.rights import Rights
from fairlog.readmodel.views import WorkloadView
from fairlog_schemas import events as ev
from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import Admitted, AnyDecision, Placed, Queued, Rejected
from fairlog_schemas.ledger import decode_entry
from fairlog_schemas.records import read_record

_FIELDS = msgspec.json.Decoder(dict[str, Raw])
_LIST = msgspec.json.Decoder(list[dict[str, Raw]])
_MAY_HOLD_A_PAYLOAD = (b"payload", b"\\u", b'"rejected"')  # a key can be spelt with escapes, or misspelt
_NAMING_FIELDS = ("type", "pool", "id", "actor", "namespace", "name")


async def shown_workloads(rights: Rights, views: list[WorkloadView]) -> list[WorkloadView]:
    return [
        view if not view.payload or await rights.may_see_workload(view) else replace(view, payload=ev.NO_PAYLOAD)
        for view in views
    ]


async def shown_entry(rights: Rights, line: bytes) -> bytes:
    """An entry that has lost something has `"redacted": true`, as it no longer fits the hash chain."""
    if rights.caller.admin or not any(mark in line for mark in _MAY_HOLD_A_PAYLOAD):
        return line
    entry = decode_entry(line)
    event, own = await _shown_event(rights, bytes(entry.event), entry.decisions)
    hidden = {
        one.uid
        for one in entry.decisions
        if isinstance(one, Admitted)
        and one.payload
        and one.workload not in own
        and not await rights.may_see(None, one.executor, one.cluster_queue)
    }
    if event is None and not hidden:
        return line
    fields = _FIELDS.decode(line)
    decisions = [
        _without_payload(one) if "payload" in one and int(bytes(one["uid"])) in hidden else one
        for one in _LIST.decode(fields["decisions"])
    ]
    return encode(
        {**fields, "event": entry.event if event is None else event, "decisions": decisions, "redacted": True}
    )


async def _shown_event(rights: Rights, json: bytes, decisions: tuple[AnyDecision, ...]) -> tuple[Any, set[str]]:
    """The event to show instead, or None to show it whole; and the workloads that it submits for the caller."""
    event, fields = read_record(json).event, _FIELDS.decode(json)
    if isinstance(event, Rejected):  # nobody knows where in it a payload is
        return {name: fields[name] for name in _NAMING_FIELDS if bytes(fields.get(name, b""))[:1] == b'"'}, set()
    is_batch = isinstance(event, ev.Batch)
    events = ev.events_in(event)
    arrivals = {place: one for place, one in enumerate(events) if isinstance(one, ev.WorkloadArrival)}
    last = {f"{one.namespace}/{one.name}": place for place, one in arrivals.items()}  # a batch may use a name twice
    queues = {one.workload: one.cluster_queue for one in decisions if isinstance(one, Placed | Queued | Admitted)}
    queue_at = {place: queues.get(key) for key, place in last.items()}
    hidden = {
        place
        for place, one in arrivals.items()
        if one.payload and not await rights.may_see(one.user, one.executor, queue_at.get(place))
    }
    own = {key for key, place in last.items() if arrivals[place].user == rights.caller.user}
    if not hidden:
        return None, own
    if not is_batch:
        return _without_payload(fields), own
    inner = _LIST.decode(fields["events"])
    return {**fields, "events": [_without_payload(one) if at in hidden else one for at, one in enumerate(inner)]}, own


def _without_payload(fields: dict[str, Raw]) -> dict[str, Raw]:
    return {name: value for name, value in fields.items() if name != "payload"}
