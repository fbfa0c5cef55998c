"""Running the API."""

import asyncio
import ssl
from dataclasses import dataclass
from pathlib import Path

import structlog
from aiohttp import web

from fairlog.api.app import make_app
from fairlog.api.backend import open_backend
from fairlog.api.executors import survey
from fairlog.api.identity import Identities
from fairlog.api.origins import is_loopback
from fairlog.api.rates import Rates
from fairlog.errors import FairlogError, InputError
from fairlog.settings import Settings

_LAST_REQUESTS_S = 3
_LONGEST_HEADER_BYTES = 64_000  # a JWT that lists many groups is longer than aiohttp's 8,190
logger = structlog.get_logger()


@dataclass(frozen=True, kw_only=True)
class Options:
    host: str
    port: int
    identity: Path | None
    oidc_ca: Path | None
    requests_per_s: int
    read_timeout_s: int
    tls_cert: Path | None
    tls_key: Path | None


async def run_api(settings: Settings, options: Options) -> None:
    """It starts while Kafka or Redis is down, and answers 503 until they are back."""
    if options.identity is None and not is_loopback(options.host):
        raise InputError(f"without --identity anyone who reaches {options.host} could do anything; give it a file")
    identities, tls = Identities(options.identity, options.oidc_ca), _tls(options)
    async with open_backend(settings, identities, Rates(options.requests_per_s), options.read_timeout_s) as backend:
        runner = web.AppRunner(
            make_app(backend),
            access_log=None,
            auto_decompress=False,
            handler_cancellation=True,  # so that no work goes on for a client that has gone
            max_field_size=_LONGEST_HEADER_BYTES,
            shutdown_timeout=_LAST_REQUESTS_S,
        )
        await runner.setup()
        try:
            await _listen(web.TCPSite(runner, options.host, options.port, ssl_context=tls))
            logger.info("ready", host=options.host, port=runner.addresses[0][1])
            backend.dispatcher.keep_up(lambda: survey(backend))
            await asyncio.Event().wait()
        finally:
            backend.stopping.set()
            await runner.cleanup()


async def _listen(site: web.TCPSite) -> None:
    try:
        await site.start()
    except OSError as error:
        raise FairlogError(f"cannot listen at {site.name} ({error.strerror}); give another --host or --port") from None


def _tls(options: Options) -> ssl.SSLContext | None:
    if options.tls_cert is None:
        if options.tls_key:
            raise InputError("--tls-key is given without its certificate; add --tls-cert")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(options.tls_cert, options.tls_key)
    except OSError as error:
        raise InputError(f"--tls-cert and --tls-key cannot be used ({error.strerror}); give a pair in PEM") from None
    return context
