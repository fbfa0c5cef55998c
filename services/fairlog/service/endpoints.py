"""/healthz, /readyz and /metrics."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from fairlog.errors import FairlogError
from fairlog.service.health import Health


@asynccontextmanager
async def serve_endpoints(host: str, port: int, health: Health) -> AsyncIterator[int]:
    """Serve Prometheus' default registry and the service's health. Yield the port, which 0 leaves to the system."""

    async def alive(_request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_request: web.Request) -> web.Response:
        problems = "".join(f"{subject}: {problem}\n" for subject, problem in health.problems.items())
        return web.Response(text=problems or "ok\n", status=503 if problems else 200)

    app = web.Application()
    app.add_routes([web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", make_aiohttp_handler())])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise FairlogError(
                f"cannot listen on {host}:{port} ({error.strerror}); give --http another address"
            ) from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
