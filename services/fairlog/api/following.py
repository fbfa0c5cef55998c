"""The ledger as lines, and as server-sent events."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import structlog
from aiohttp import web
from msgspec import Meta

from fairlog.api.calls import Call, Query, Route, Seq
from fairlog.api.hiding import shown_entry
from fairlog.api.problems import ProblemError, problem_of
from fairlog.api.seeking import offset_before
from fairlog.errors import FairlogError, InputError
from fairlog.log.connection import connect
from fairlog.log.ledger import LedgerLine, LedgerReader
from fairlog.log.names import home_partition
from fairlog.log.topics import count_partitions
from fairlog.remote.wire import LINES_TYPE
from fairlog_schemas.codec import encode
from fairlog_schemas.ledger import Entry

EVENTS_TYPE = "text/event-stream"
_KEEP_ALIVE_S = 10
_ENTRIES_PER_TURN = 100  # then other requests have theirs
logger = structlog.get_logger()


class LedgerQuery(Query, frozen=True, kw_only=True):
    after: Annotated[Seq, Meta(description="Begin after this seq.")] = 0
    limit: Annotated[int, Meta(ge=1, le=2**63 - 1)] | None = None


class StreamQuery(Query, frozen=True, kw_only=True):
    after: Annotated[Seq, Meta(description="Begin after this seq, unless Last-Event-ID gives one.")] | None = None


async def ledger(call: Call, query: LedgerQuery) -> web.StreamResponse:
    """The pool's entries up to the present, one a line."""
    last_seq = query.after + query.limit if query.limit else None
    async with _reading(call, query.after) as reader:
        response = await _begin(call, LINES_TYPE)
        try:
            async for lines in reader.read_to_end():
                async for _, line in _shown(call, lines, query.after, last_seq):
                    await response.write(line + b"\n")
                if last_seq and lines[-1].seq >= last_seq:
                    break
        except (FairlogError, ConnectionError) as error:
            logger.warning("a ledger was cut short", cause=str(error))
            if call.request.transport:
                call.request.transport.abort()  # so that no client takes a part for the whole
    return response


async def stream(call: Call, query: StreamQuery) -> web.StreamResponse:
    """Each new entry as a server-sent event whose id is its seq. Last-Event-ID resumes."""
    after = _last_event_id(call.request, query.after)
    async with _reading(call, after) as reader:
        response = await _begin(call, EVENTS_TYPE)
        try:
            try:
                await _follow(call, reader, after or 0, response)
            except (FairlogError, ProblemError) as error:
                problem = error.problem if isinstance(error, ProblemError) else problem_of(error)
                await response.write(b"event: problem\ndata: %b\n\n" % encode(problem))
        except ConnectionError:
            pass  # the client has gone
    return response


async def _follow(call: Call, reader: LedgerReader, after: int, response: web.StreamResponse) -> None:
    backend, written_s = call.backend, time.monotonic()
    await response.write(b"retry: 1000\n\n")
    while not backend.stopping.is_set():
        lines = await reader.read()
        # Anew each time, so that a stream does not outlive its token.
        call = Call(backend, call.request, await backend.identities.caller(call.request.headers.get("Authorization")))
        async for seq, line in _shown(call, lines, after):
            await response.write(b"id: %d\ndata: %b\n\n" % (seq, line))
        if time.monotonic() - written_s > _KEEP_ALIVE_S:
            await response.write(b": alive\n\n")
            written_s = time.monotonic()


def _last_event_id(request: web.Request, otherwise: int | None) -> int | None:
    if not (text := request.headers.get("Last-Event-ID")):
        return otherwise
    if not re.fullmatch("[0-9]{1,18}", text):
        raise InputError("Last-Event-ID is no seq; send the id of the last event that you got")
    return int(text)


@asynccontextmanager
async def _reading(call: Call, after: int | None) -> AsyncIterator[LedgerReader]:
    """It may begin a little before the entry that follows `after`. None is the present end."""
    pool = call.pool
    with call.backend.rates.stream(call.caller.user or ""):
        async with connect(call.backend.settings) as kafka:
            partition = home_partition(pool, await count_partitions(kafka, kafka.names.ledger))
            if after is None:
                starts = await kafka.end_offsets(kafka.names.ledger, [partition], committed=True)
            else:
                starts = {partition: await offset_before(kafka, partition, pool, after + 1)}
            yield LedgerReader(kafka, starts, pool=pool)


async def _begin(call: Call, media_type: str) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": media_type, "X-Accel-Buffering": "no"})
    await response.prepare(call.request)
    return response


async def _shown(
    call: Call, lines: list[LedgerLine], after: int, last_seq: int | None = None
) -> AsyncIterator[tuple[int, bytes]]:
    rights = call.rights()
    for line in lines:
        if after < line.seq <= (last_seq or line.seq):
            yield line.seq, await shown_entry(rights, line.line)
        if line.seq % _ENTRIES_PER_TURN == 0:
            await asyncio.sleep(0)


ROUTES = (
    Route("/v1/pools/{pool}/ledger", ledger, LedgerQuery, Entry, media_type=LINES_TYPE),
    Route("/v1/pools/{pool}/stream", stream, StreamQuery, Entry, media_type=EVENTS_TYPE),
)
