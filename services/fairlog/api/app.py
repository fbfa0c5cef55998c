"""The routes, put together."""

import asyncio
from functools import cache, partial
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.aiohttp import make_aiohttp_handler

from fairlog.api import actions, dry_runs, executors, following, inquiries, looking, posting, sign_in, verifying
from fairlog.api.backend import Backend
from fairlog.api.calls import Call, Route
from fairlog.api.metrics import measured
from fairlog.api.openapi import openapi_document
from fairlog.api.origins import refuse_other_sites
from fairlog.api.problems import ProblemError, as_problems, forbidden
from fairlog.api.rights import only_for_checks
from fairlog.remote.wire import MAX_BODY_BYTES, Caller
from fairlog_schemas.codec import encode

_PARTS = (posting, dry_runs, actions, looking, inquiries, verifying, following, executors)
ROUTES = tuple(route for part in _PARTS for route in part.ROUTES)
_DASHBOARD = Path(__file__).with_name("dashboard")
_SCRIPT = {"Content-Type": "text/javascript; charset=utf-8"}  # some systems' tables say otherwise, and browsers refuse
_SAFE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def make_app(backend: Backend) -> web.Application:
    @web.middleware
    async def same_site(request: web.Request, handler: Handler) -> web.StreamResponse:
        refuse_other_sites(request, loopback_only=backend.identities.is_open)
        return await handler(request)

    app = web.Application(middlewares=[measured, as_problems, same_site], client_max_size=MAX_BODY_BYTES)
    app.on_response_prepare.append(_add_headers)
    for route in ROUTES:
        app.router.add_route(route.method, route.path, _handler(backend, route))
    sign_in.add_routes(app.router, backend)
    app.router.add_get("/openapi.json", _openapi)
    app.router.add_get("/metrics", make_aiohttp_handler())
    app.router.add_get("/healthz", _alive)
    app.router.add_get("/readyz", partial(_ready, backend))
    app.router.add_get("/{file:(?!v1/).*}", _dashboard_file)
    return app


def _handler(backend: Backend, route: Route) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        call = Call(backend, request, await _admitted(backend, request))
        if call.caller.only_checks and not route.serves_checks:
            raise only_for_checks(call.caller)
        if call.caller.only_nodes and not route.serves_nodes:
            raise forbidden("a node's token is only for `fairlog executor --node`; use another token")
        answer = await route.handler(call, route.read_query(request))
        if isinstance(answer, web.StreamResponse):
            return answer
        return web.Response(body=encode(answer) + b"\n", content_type=route.media_type)

    return handle


async def _admitted(backend: Backend, request: web.Request) -> Caller:
    try:
        caller = await backend.identities.caller(request.headers.get("Authorization"))
    except ProblemError:
        backend.rates.count("address", request.remote or "")
        raise
    backend.rates.count("user", caller.user or "")
    return caller


async def _openapi(_: web.Request) -> web.Response:
    return web.Response(body=await asyncio.to_thread(openapi_document, ROUTES), content_type="application/json")


async def _alive(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


async def _ready(backend: Backend, _: web.Request) -> web.Response:
    """It needs no token, so it names no address."""
    problems = "".join(f"{server} is unavailable\n" for server in await backend.unavailable())
    return web.Response(text=problems or "ok\n", status=503 if problems else 200)


@cache
def _dashboard_files() -> dict[str, Path]:
    return {path.relative_to(_DASHBOARD).as_posix(): path for path in _DASHBOARD.rglob("*.*")}


async def _dashboard_file(request: web.Request) -> web.FileResponse:
    """The path is only ever compared with the names of the files, and never opened."""
    if path := _dashboard_files().get(request.match_info["file"] or "index.html"):
        return web.FileResponse(path, headers=_SCRIPT if path.suffix == ".js" else None)
    raise web.HTTPNotFound


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_SAFE_HEADERS)
    response.headers["Cache-Control"] = "no-store" if request.path.startswith(("/v1/", "/sign-in/")) else "no-cache"
