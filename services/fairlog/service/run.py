"""Running a service as a process: JSON logs on stderr, and a clean stop on SIGTERM."""

import asyncio
import logging
import re
import signal
import sys
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from functools import cache
from typing import Any

import click
import structlog

from fairlog.errors import FairlogError
from fairlog.service.health import Health

Address = tuple[str, int]
Main = Callable[[Health], Coroutine[Any, Any, None]]
logger = structlog.get_logger()


def _address(_context: click.Context, _parameter: click.Parameter, text: str | None) -> Address | None:
    if text is None:
        return None
    match = re.fullmatch(r"(.+):([0-9]{1,5})", text)
    if not match or int(match[2]) > 65535:
        raise click.BadParameter("write HOST:PORT, such as 127.0.0.1:9100, or 0.0.0.0:9100 for every interface")
    return match[1].strip("[]"), int(match[2])


def address_option(name: str, meaning: str, *, required: bool = False) -> Callable[[Any], Any]:
    return click.option(name, metavar="HOST:PORT", callback=_address, help=meaning, required=required)


http_option = address_option("--http", "Serve /healthz, /readyz and /metrics at this address.")


def run_service(name: str, main: Main, http: Address | None = None, cleanup_s: float | None = None) -> None:
    """Run `main(health)` until it returns. SIGTERM and SIGINT cancel it, so it cleans up in `finally`.

    With `cleanup_s` it is cancelled again after each such time, as a library may have dropped the cancellation.
    """
    _log_as_json(name)
    try:
        asyncio.run(_serve(main, http, cleanup_s))
    except FairlogError as error:
        logger.error(str(error))
        sys.exit(error.exit_status)
    except Exception:
        logger.exception("stopped by a bug")
        sys.exit(1)
    logger.info("stopped")


async def _serve(main: Main, http: Address | None, cleanup_s: float | None) -> None:
    health = Health()
    task = asyncio.create_task(main(health))

    def cancel() -> None:
        if task.cancel() and cleanup_s is not None:
            asyncio.get_running_loop().call_later(cleanup_s, cancel)

    stop = cache(cancel)  # once only, as a second signal would cut the cleanup short
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    async with AsyncExitStack() as stack:
        if http:
            from fairlog.service.endpoints import serve_endpoints  # aiohttp is slow to import

            port = await stack.enter_async_context(serve_endpoints(*http, health))
            logger.info("listening", host=http[0], port=port)
        await asyncio.wait([task])
    if not task.cancelled():
        task.result()


def _log_as_json(name: str) -> None:
    structlog.contextvars.bind_contextvars(service=name)
    shared: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        [*shared, structlog.processors.JSONRenderer()],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    libraries = logging.StreamHandler()
    libraries.setFormatter(structlog.stdlib.ProcessorFormatter(structlog.processors.JSONRenderer(), None, shared))
    logging.basicConfig(handlers=[libraries], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
