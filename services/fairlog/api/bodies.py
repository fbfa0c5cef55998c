"""From a request's body to the events in it."""

import codecs
from urllib.parse import unquote

import msgspec
from aiohttp import web
from msgspec import Raw

from fairlog.api.problems import ProblemError
from fairlog.errors import InputError
from fairlog.remote.wire import LINES_TYPE, MAX_BODY_BYTES, MAX_EVENTS
from fairlog_schemas import cloudevents

_CLOUDEVENT_PREFIX = "ce-"
_LINES_TYPES = (LINES_TYPE, "application/jsonl")


async def read_events(request: web.Request) -> bytes | list[bytes]:
    """The JSON of one event, or of each of many."""
    body = (await read_body(request)).removeprefix(codecs.BOM_UTF8).strip()
    if f"{_CLOUDEVENT_PREFIX}{cloudevents.MARK}" in request.headers:
        return cloudevents.structured(_attributes(request), body)
    if request.content_type in _LINES_TYPES:
        return _counted([line for line in body.split(b"\n") if line.strip()])
    try:
        if body.startswith(b"["):
            return _counted([bytes(one) for one in msgspec.json.decode(body, type=list[Raw])])
        return bytes(msgspec.json.decode(body, type=Raw))
    except (ValueError, RecursionError) as error:
        cure = f"send an event or an array of events, or an event a line with Content-Type {LINES_TYPE}"
        raise InputError(f"the body is not JSON that can be read ({error}); {cure}") from None


async def read_body(request: web.Request) -> bytes:
    too_large = _too_large(f"the body is larger than {MAX_BODY_BYTES:,} bytes")
    if request.headers.get("Content-Encoding", "identity") != "identity":
        raise ProblemError(415, "compressed_body", "the body is compressed; send it without a Content-Encoding")
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise too_large
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None


def _attributes(request: web.Request) -> dict[str, str]:
    headers = {name.lower(): value for name, value in request.headers.items()}
    try:
        return {
            name.removeprefix(_CLOUDEVENT_PREFIX): unquote(value.encode(), errors="strict")
            for name, value in headers.items()
            if name.startswith(_CLOUDEVENT_PREFIX)
        }
    except UnicodeError:
        raise InputError("a ce- header is not UTF-8; percent-encode its UTF-8 bytes") from None


def _counted(events: list[bytes]) -> list[bytes]:
    if len(events) > MAX_EVENTS:
        raise _too_large(f"the request holds more than {MAX_EVENTS:,} events")
    return events


def _too_large(cause: str) -> ProblemError:
    return ProblemError(413, "too_large", f"{cause}; split it into several requests")
