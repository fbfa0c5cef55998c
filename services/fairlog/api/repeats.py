"""Telling a retry from another event under the same Idempotency-Key. The ledger remembers the first."""

import json
from decimal import Decimal
from typing import Any

from fairlog.api.drafts import NOBODYS_UID, Draft
from fairlog.log.connection import Kafka, connect
from fairlog.log.entries import Head
from fairlog.log.ledger import read_whole
from fairlog.settings import Settings
from fairlog_schemas.decisions import Duplicate
from fairlog_schemas.ledger import Entry, decode_entry, is_stand_in

_NEAR_ENTRIES = 5000  # reading on this far costs about as much as seeking


async def reused_keys(settings: Settings, sent: dict[int, tuple[Draft, Entry]]) -> dict[int, int]:
    """For each event whose key was first used for another, the seq of that other."""
    repeats = {
        index: (entry.pool, entry.refusal.of)
        for index, (draft, entry) in sent.items()
        if draft.is_keyed and isinstance(entry.refusal, Duplicate)
    }
    if not repeats:
        return {}
    firsts: dict[tuple[str, int], bytes] = {}
    async with connect(settings) as kafka:
        wanted = set(repeats.values())
        for pool, seq in sorted(wanted):
            if (pool, seq) not in firsts:
                firsts |= await _events_near(kafka, pool, seq, wanted)
    return {
        index: first[1] for index, first in repeats.items() if firsts[first] and _differs(*sent[index], firsts[first])
    }


async def _events_near(kafka: Kafka, pool: str, seq: int, wanted: set[tuple[str, int]]) -> dict[tuple[str, int], bytes]:
    last_seq = max(other for name, other in wanted if name == pool and other <= seq + _NEAR_ENTRIES)
    found: dict[tuple[str, int], bytes] = {}
    async for lines in read_whole(kafka, pool, {pool: Head(seq - 1)}):
        found |= {(pool, one.seq): _event_of(one.line) for one in lines if (pool, one.seq) in wanted}
        if (pool, last_seq) in found:
            break
    return found


def _event_of(line: bytes) -> bytes:
    """Empty if it has lost payloads to a redaction, and so cannot be compared."""
    return b"" if is_stand_in(line) else bytes(decode_entry(line).event)


def _differs(draft: Draft, entry: Entry, first_json: bytes) -> bool:
    """As JSON values, so the order of keys and the spacing do not count. Nor does what the API itself adds."""
    first, again = (json.loads(text, parse_int=Decimal) for text in (first_json, bytes(entry.event)))
    if draft.is_batch and first.get("id") != again["id"]:
        return False  # the key is new, and it is the batch's events that repeat their own ids
    for event in (first, again):
        for part, (written, _) in zip(_parts(event), draft.parts, strict=False):
            given_uid = getattr(written, "uid", None)
            if given_uid is None or part.get("uid") == NOBODYS_UID:
                part["uid"] = given_uid
            if "actor" in part and part.get("user") == part["actor"]:
                part.pop("groups", None)  # they are the token's, which may have been renewed
    return bool(first != again)


def _parts(event: dict[str, Any]) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = event.get("events", [event])
    return parts
