"""The mutating webhook. The chart's match conditions choose its requests, and `mutations` says what to change."""

import asyncio
import base64
import ssl
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from pathlib import Path

import msgspec
import structlog
from aiohttp import web

from fairlog.errors import FairlogError, InputError
from fairlog.kubernetes import mutations
from fairlog.kubernetes.api import Json
from fairlog.service.health import Health
from fairlog.service.run import Address

_LARGEST_REVIEW_BYTES = 16 * 2**20  # it holds an object twice
logger = structlog.get_logger()


class _Review(msgspec.Struct):
    request: mutations.Request


async def run_webhook(listen: Address, cert: Path, key: Path, trusted: Collection[str], health: Health) -> None:
    """Until cancelled."""
    health.problems["webhook"] = "not listening yet"
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        tls.load_cert_chain(cert, key)
    except OSError as error:
        raise InputError(f"--tls-cert and --tls-key cannot be used ({error.strerror}); give a pair in PEM") from None
    app = web.Application(client_max_size=_LARGEST_REVIEW_BYTES)
    app.router.add_post("/default-queue", _answering(partial(mutations.in_the_default_queue, trusted=trusted)))
    app.router.add_post("/queued", _answering(partial(mutations.queued, trusted=trusted)))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *listen, ssl_context=tls).start()
        except OSError as error:
            problem = f"cannot listen on {listen[0]}:{listen[1]} ({error.strerror}); give --listen another address"
            raise FairlogError(problem) from None
        del health.problems["webhook"]
        logger.info("ready", port=runner.addresses[0][1])
        await asyncio.Future()
    finally:
        await runner.cleanup()


def _answering(mutate: Callable[[mutations.Request], Json]) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def answer(call: web.Request) -> web.Response:
        try:
            request = msgspec.json.decode(await call.read(), type=_Review).request
        except msgspec.DecodeError as error:
            raise web.HTTPBadRequest(text=f"this is no AdmissionReview: {error}\n") from None
        response: Json = {"uid": request.uid, "allowed": True}
        try:
            patch = _patch(request.object, mutate(request))
        except (LookupError, TypeError, AttributeError):  # the API server checks an object's shape later, and says why
            patch = []
        if patch:
            response |= {"patchType": "JSONPatch", "patch": base64.b64encode(msgspec.json.encode(patch)).decode()}
        return web.json_response({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})

    return answer


def _patch(old: Json, new: Json) -> list[Json]:
    changed = (key for key in ("metadata", "spec") if old.get(key) != new.get(key))
    return [{"op": "add", "path": f"/{key}", "value": new[key]} for key in changed]
