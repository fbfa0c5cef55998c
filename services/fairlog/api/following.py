"""The ledger as lines, and as server-sent events."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from functools import cache
from typing import Annotated

import structlog
from aiohttp import web
from msgspec import Meta

from fairlog.api.calls import Call, Query, Route, Seq
from fairlog.api.hiding import shown_entry
from fairlog.api.problems import ProblemError, problem_of
from fairlog.audit.source import check_pool_name
from fairlog.errors import FairlogError, InputError
from fairlog.log.connection import Kafka, connect
from fairlog.log.entries import Head
from fairlog.log.ledger import follow_whole, read_whole
from fairlog.log.ledger_topic import LedgerLine, LedgerReader
from fairlog.log.names import home_partition
from fairlog.log.topics import count_partitions
from fairlog.remote.wire import LINES_TYPE
from fairlog.service.patience import Patience
from fairlog_schemas.codec import encode
from fairlog_schemas.ledger import Entry
from fairlog_schemas.parts import NAME_PATTERN

EVENTS_TYPE = "text/event-stream"
_AFTER = rf"^{NAME_PATTERN}:[0-9]{{1,18}}(,{NAME_PATTERN}:[0-9]{{1,18}})*\Z"
_KEEP_ALIVE_S = 10
_ENTRIES_PER_TURN = 100  # then other requests have theirs
logger = structlog.get_logger()


class LedgerQuery(Query, frozen=True, kw_only=True):
    after: Annotated[Seq, Meta(description="Begin after this seq.")] = 0
    limit: Annotated[int, Meta(ge=1, le=2**63 - 1)] | None = None


class StreamQuery(Query, frozen=True, kw_only=True):
    after: Annotated[Seq, Meta(description="Begin after this seq, unless Last-Event-ID gives one.")] | None = None


class ExportQuery(Query, frozen=True, kw_only=True):
    pool: Annotated[str, Meta(description="This pool alone.")] | None = None
    after: Annotated[str, Meta(pattern=_AFTER, description="Begin these after a seq, as in gpu:70,lab:9.")] | None = (
        None
    )


async def ledger(call: Call, query: LedgerQuery) -> web.StreamResponse:
    """The pool's entries up to the present, one a line."""
    last_seq = query.after + query.limit if query.limit else None
    async with _connection(call) as kafka, aclosing(read_whole(kafka, call.pool, _after(call, query.after))) as batches:
        response = await _begin(call, LINES_TYPE)
        try:
            async for lines in batches:
                async for _, line in _shown(call, lines, last_seq):
                    await response.write(line + b"\n")
                if last_seq and lines[-1].seq >= last_seq:
                    break
        except (FairlogError, ConnectionError) as error:
            logger.warning("a ledger was cut short", cause=str(error))
            if call.request.transport:
                call.request.transport.close()  # without the body's end, so that no client takes a part for the whole
    return response


async def export(call: Call, query: ExportQuery) -> web.StreamResponse:
    """The sound entries of every pool, one a line. If anything is damaged or fails, the last line is a problem."""
    check_pool_name(query.pool)
    after = {pool: Head(int(seq)) for pool, seq in re.findall("([^:,]+):([0-9]+)", query.after or "")}
    async with _connection(call) as kafka, aclosing(read_whole(kafka, query.pool, after)) as batches:
        response = await _begin(call, LINES_TYPE)
        with suppress(ConnectionError):  # the client has gone
            try:
                async for lines in batches:
                    async for _, line in _shown(call, lines):
                        await response.write(line + b"\n")
            except FairlogError as error:
                await response.write(encode(problem_of(error)) + b"\n")
    return response


async def stream(call: Call, query: StreamQuery) -> web.StreamResponse:
    """Each new entry as a server-sent event whose id is its seq. Last-Event-ID resumes."""
    pool, after = call.pool, _last_event_id(call.request, query.after)
    async with _connection(call) as kafka:
        if after is None:
            partition = home_partition(pool, await count_partitions(kafka, kafka.names.ledger))
            ends = await kafka.end_offsets(kafka.names.ledger, [partition], committed=True)
            batches = _for_ever(LedgerReader(kafka, ends, pool=pool))
        else:
            batches = follow_whole(kafka, pool, _after(call, after), Patience(0))
        response = await _begin(call, EVENTS_TYPE)
        with suppress(ConnectionError):  # the client has gone
            try:
                await _follow(call, batches, response)
            except (FairlogError, ProblemError) as error:
                problem = error.problem if isinstance(error, ProblemError) else problem_of(error)
                await response.write(b"event: problem\ndata: %b\n\n" % encode(problem))
    return response


async def _for_ever(reader: LedgerReader) -> AsyncGenerator[list[LedgerLine], None]:
    while True:
        yield await reader.read()


async def _follow(call: Call, batches: AsyncIterator[list[LedgerLine]], response: web.StreamResponse) -> None:
    backend, written_s = call.backend, time.monotonic()
    await response.write(b"retry: 1000\n\n")
    while not backend.stopping.is_set():
        lines = await anext(batches)
        # Anew each time, so that a stream does not outlive its token.
        call = Call(backend, call.request, await backend.identities.caller(call.request.headers.get("Authorization")))
        async for seq, line in _shown(call, lines):
            await response.write(b"id: %d\ndata: %b\n\n" % (seq, line))
        if time.monotonic() - written_s > _KEEP_ALIVE_S:
            await response.write(b": alive\n\n")
            written_s = time.monotonic()


def _after(call: Call, seq: int) -> dict[str, Head]:
    return {call.pool: Head(seq)} if seq else {}


def _last_event_id(request: web.Request, otherwise: int | None) -> int | None:
    if not (text := request.headers.get("Last-Event-ID")):
        return otherwise
    if not re.fullmatch("[0-9]{1,18}", text):
        raise InputError("Last-Event-ID is no seq; send the id of the last event that you got")
    return int(text)


@asynccontextmanager
async def _connection(call: Call) -> AsyncIterator[Kafka]:
    """What fails at once should do so before the response has begun."""
    with call.backend.rates.stream(call.caller.user or ""):
        async with connect(call.backend.settings) as kafka:
            await count_partitions(kafka, kafka.names.ledger)
            yield kafka


async def _begin(call: Call, media_type: str) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": media_type, "X-Accel-Buffering": "no"})
    await response.prepare(call.request)
    return response


async def _shown(call: Call, lines: list[LedgerLine], last_seq: int | None = None) -> AsyncIterator[tuple[int, bytes]]:
    rights_in = cache(call.rights)
    for line in lines:
        if line.seq <= (last_seq or line.seq):
            yield line.seq, await shown_entry(rights_in(line.pool), line.line)
        if line.seq % _ENTRIES_PER_TURN == 0:
            await asyncio.sleep(0)


ROUTES = (
    Route("/v1/ledger", export, ExportQuery, Entry, media_type=LINES_TYPE),
    Route("/v1/pools/{pool}/ledger", ledger, LedgerQuery, Entry, media_type=LINES_TYPE),
    Route("/v1/pools/{pool}/stream", stream, StreamQuery, Entry, media_type=EVENTS_TYPE),
)
