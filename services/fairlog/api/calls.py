"""A route, and one call of it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any, ParamSpec

import msgspec
from aiohttp import web
from msgspec import Meta, Raw, Struct

from fairlog.api.backend import Backend
from fairlog.api.engines import Engines
from fairlog.api.rights import Rights
from fairlog.api.workers import Question, decode_page
from fairlog.audit.moments import Moment, read_moment
from fairlog.audit.source import check_pool_name
from fairlog.errors import InputError
from fairlog.readmodel.memory import MemoryReader
from fairlog.readmodel.reader import Page, Reader, V
from fairlog.remote.wire import Caller
from fairlog_schemas.diagnosis import show, suggest

P = ParamSpec("P")
PageQuestion = Callable[[Reader], Awaitable[Page[Any]]]
Seq = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Query(Struct, frozen=True, kw_only=True):
    """The parameters of a route."""


class AtQuery(Query, frozen=True, kw_only=True):
    at: Annotated[str, Meta(description="As it was at this RFC 3339 time, or just after this seq.")] | None = None

    @property
    def moment(self) -> Moment | None:
        return None if self.at is None else read_moment(self.at)


@dataclass(frozen=True)
class Call:
    backend: Backend
    request: web.Request
    caller: Caller

    @property
    def pool(self) -> str:
        name = self.request.match_info["pool"]
        check_pool_name(name)
        return name

    def rights(self, pool: str | None = None) -> Rights:
        return Rights(self.caller, self.backend.reader, pool or self.pool)

    async def read(self, query: AtQuery, view: type[V], question: PageQuestion) -> Page[V]:
        """From the view, or from the pool as it was. `question` is pickled, so it cannot be a lambda."""
        if (moment := query.moment) is None:
            return await question(self.backend.reader)
        return decode_page(view, await self.look_up(self.pool, moment, _read_at, self.pool, moment, question))

    async def look_up(
        self, pool: str, at: Moment | None, question: Question[P], *arguments: P.args, **named: P.kwargs
    ) -> Raw:
        """In a worker: for what is quick once the pool's engine is at that moment."""
        return await self.backend.lookups.ask(self._who(pool), (pool, at is None), question, *arguments, **named)

    async def scan(self, pool: str | None, question: Question[P], *arguments: P.args, **named: P.kwargs) -> Raw:
        """In a worker: for what reads a whole ledger, or decides on a copy of the pool."""
        return await self.backend.scans.ask(self._who(pool), (pool, question), question, *arguments, **named)

    def _who(self, pool: str | None) -> str | None:
        """Without identities, callers cannot be told apart, so it is the pools that take turns."""
        return self.caller.user or pool


async def _read_at(engines: Engines, pool: str, at: Moment, question: PageQuestion) -> Page[Any]:
    return await question(MemoryReader([await engines.viewed(pool, at)]))


@dataclass(frozen=True)
class Route:
    """The handler's name and docstring go into the OpenAPI document. It returns an `answer`, or a whole response.

    A caller who has only admission checks may use it if it `serves_checks`, and one who has only nodes if it
    `serves_nodes`. A POST takes events, unless it has another `body`.
    """

    path: str
    handler: Callable[[Call, Any], Awaitable[object]]
    query: type[Struct]
    answer: Any
    method: str = "GET"
    media_type: str = "application/json"
    serves_checks: bool = False
    serves_nodes: bool = False
    body: Any = None

    def read_query(self, request: web.Request) -> Struct:
        given, known = request.query, self.query.__struct_encode_fields__
        for name in given:
            if name not in known:
                cure = suggest(name.encode(errors="replace").decode(), known) if known else "this route takes none"
                raise InputError(f"there is no parameter {show(ascii(name)[1:-1])}; {cure}")
            if len(given.getall(name)) > 1:
                raise InputError(f"parameter {name} is given more than once; give it once")
        try:
            return msgspec.convert(dict(given), self.query, strict=False)
        except ValueError as error:
            raise InputError(f"a parameter cannot be used ({error}); /openapi.json says what each takes") from None
