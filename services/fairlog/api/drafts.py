"""An event on its way in: read, given its caller's identity, and otherwise sent as it was written."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Raw

from fairlog.api.problems import ProblemError
from fairlog.client.attempts import is_claim
from fairlog.remote.wire import Caller
from fairlog_schemas import events as ev
from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.records import Record, UnreadableRecordError, read_record

Fields = dict[str, Any]
NOBODYS_UID = 2**63 - 1
_LONGEST_ID = 1024
_FIELDS = msgspec.json.Decoder(dict[str, Raw])
_LIST = msgspec.json.Decoder(list[dict[str, Raw]])


@dataclass(frozen=True)
class Draft:
    """`fields` is what will be sent. `parts` is the event, or each in a batch, with the fields that are its own.

    It `is_keyed` if its id is the request's Idempotency-Key.
    """

    pool: str
    fields: Fields
    parts: list[tuple[ev.SingleEvent, Fields]]
    is_batch: bool
    is_keyed: bool


def draft_of(json: bytes, caller: Caller, key: str | None) -> Draft:
    """`key` is the id of an event that has none."""
    record, event = _read(json)
    fields = _given(_FIELDS.decode(record.json))
    if isinstance(event, ev.Batch):
        fields["events"] = [_given(inner) for inner in _LIST.decode(fields["events"])]
    if is_keyed := key is not None and "id" not in fields:
        fields["id"] = key
    record, event = _read(encode(fields))  # again, as what is checked must be what is sent, whatever keys were repeated
    _stamp(event, fields, caller)
    if isinstance(event, ev.Batch):
        parts = list(zip(event.events, fields["events"], strict=True))
        for inner, inner_fields in parts:
            _stamp(inner, inner_fields, caller)
        return Draft(record.pool, fields, parts, is_batch=True, is_keyed=is_keyed)
    return Draft(record.pool, fields, [(event, fields)], is_batch=False, is_keyed=is_keyed)


def require_valid(draft: Draft) -> None:
    """What was added may have taken it past a limit."""
    _read(encode({"id": "x" * 32, **draft.fields}))  # the client gives an id to an event without one


def _read(json: bytes) -> tuple[Record, ev.AnyEvent]:
    try:
        record = read_record(json)
    except UnreadableRecordError as error:
        raise ProblemError(400, "bad_request", f"the event cannot be read: {error}") from None
    if isinstance(record.event, Rejected):
        status = 413 if record.event.reason == "record_too_large" else 422
        raise ProblemError(status, record.event.reason, record.event.message)
    return record, record.event


def _given(fields: dict[str, Raw]) -> Fields:
    return {name: value for name, value in fields.items() if bytes(value) != b"null"}


def _stamp(event: ev.AnyEvent, fields: Fields, caller: Caller) -> None:
    if caller.user is None:
        return
    fields["actor"] = caller.user
    if is_claim(event):  # rivals must share its id, and after a retry only the actor tells each whose claim came first
        fields["actor"] = _as_own(caller.user, event.actor) if event.actor else caller.user
    elif event.id is not None:
        fields["id"] = _as_own(caller.user, event.id)
    if isinstance(event, ev.WorkloadArrival) and not (caller.admin and event.user not in (None, caller.user)):
        fields.update(user=caller.user, groups=caller.groups)


def _as_own(user: str, given: str) -> str:
    """The quoted name holds no colon, and a digest none either, so no two callers' ids are the same."""
    whole = f"{quote(user, safe='@')}:{given}"
    return whole if len(whole) <= _LONGEST_ID else sha256(whole.encode()).hexdigest()
