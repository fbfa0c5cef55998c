"""Requests to the API server. The library's models are left out, since they drop the fields that they do not know."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
import yaml
from kubernetes_asyncio import config
from kubernetes_asyncio.client import ApiClient, Configuration

from fairlog.errors import InputError, UnavailableError
from fairlog.kubernetes import metrics

Json = dict[str, Any]
_TIMEOUT_S = 30
_WATCH_S = 240  # then the server ends it, so a longer silence means a dead connection
_PAGE = 500


class ApiError(UnavailableError):
    """`status` is 0 if no answer came, and then a write may or may not have been made."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        metrics.API_ERRORS.labels(status).inc()


class Api:
    def __init__(self, client: ApiClient, kubeconfig: Path | None, context: str | None) -> None:
        self.server = client.configuration.host
        self._client = client
        self._kubeconfig = kubeconfig
        self._context = context  # kubectl may make another the current one at any time
        self._renewing = asyncio.Lock()

    async def get(self, path: str, **query: str | int) -> Json:
        return await self._json("GET", path, query)

    async def create(self, path: str, body: Json) -> Json:
        return await self._json("POST", path, {}, body)

    async def delete(self, path: str, options: Json | None = None) -> Json:
        return await self._json("DELETE", path, {}, options)

    async def patch(self, path: str, version: str, changes: Json) -> Json:
        """A merge patch that fails with 409 unless the object is still at `version`, if that is not empty."""
        body = (
            changes | {"metadata": changes.get("metadata", {}) | {"resourceVersion": version}} if version else changes
        )
        return await self._json("PATCH", path, {}, body)

    async def pages(self, path: str, **query: str) -> AsyncIterator[Json]:
        token = ""
        while True:
            page = await self.get(path, **query, limit=_PAGE, **{"continue": token})
            yield page
            if not (token := page["metadata"].get("continue")):
                return

    @asynccontextmanager
    async def watch(self, path: str, version: str, **query: str) -> AsyncIterator[AsyncIterator[Json]]:
        options = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": _WATCH_S}
        wanted = {**query, **options, "resourceVersion": version}
        async with self._response("GET", path, wanted, None, _WATCH_S + _TIMEOUT_S) as response:
            yield (msgspec.json.decode(line) async for line in _lines(response))

    async def _json(self, method: str, path: str, query: Json, body: Json | None = None) -> Json:
        async with self._response(method, path, query, body, _TIMEOUT_S) as response:
            return msgspec.json.decode(await response.read(), type=Json)

    @asynccontextmanager
    async def _response(
        self, method: str, path: str, query: Json, body: Json | None, timeout_s: int
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            response = await self._client.call_api(
                path,
                method,
                query_params=list(query.items()),
                header_params={"Accept": "application/json", "Content-Type": kind},
                body=body,
                auth_settings=["BearerToken"],
                _preload_content=False,
                _request_timeout=timeout_s,
            )
            async with response:
                if response.status == 401:
                    await self._renew_token()
                if not response.ok:
                    raise ApiError(response.status, f"{method} {path}: {await _complaint(response)}")
                yield response
        except (aiohttp.ClientError, OSError, msgspec.DecodeError) as error:
            raise ApiError(0, f"{method} {path}: {str(error) or 'no answer'}") from error

    async def _renew_token(self) -> None:
        """The library renews a service account's token, but runs a kubeconfig's plugin only when it loads the file."""
        if self._kubeconfig is not None and not self._renewing.locked():
            async with self._renewing:
                await _load(self._kubeconfig, self._client.configuration, self._context)


@asynccontextmanager
async def open_api(kubeconfig: Path | None) -> AsyncIterator[Api]:
    """Without a file it is the pod's service account, and never whichever cluster the user last looked at."""
    configuration = Configuration()
    configuration.trust_env = False  # or each request looks for a proxy and a .netrc, in a thread
    configuration.disable_strict_ssl_verification = True  # its name for skipping tls.SKIPPED_CHECK
    context = await _load(kubeconfig, configuration, None)
    async with ApiClient(configuration) as client:
        client.user_agent = "fairlog"  # also the field manager
        yield Api(client, kubeconfig, context)


async def _load(kubeconfig: Path | None, configuration: Configuration, context: str | None) -> str | None:
    """Return the name of the context that was used."""
    try:
        if kubeconfig is None:
            config.load_incluster_config(configuration)
            return None
        loader = await config.load_kube_config(str(kubeconfig), context, configuration, persist_config=False)
        return str((loader.current_context or {})["name"])
    except (config.ConfigException, yaml.YAMLError, OSError, ValueError, TypeError, AttributeError) as error:
        if kubeconfig is None:
            raise InputError(f"this is no pod with a service account ({error}); give --kubeconfig FILE") from None
        raise InputError(f"{kubeconfig} is no usable kubeconfig ({error}); check it with kubectl") from None


async def _lines(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """The library's own have a limit, which one object can pass, as JSON takes six bytes for each `<`."""
    begun: list[bytes] = []
    async for chunk in response.content.iter_any():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield b"".join([*begun, end])
            begun = []
        begun.append(rest)


async def _complaint(response: aiohttp.ClientResponse) -> str:
    if response.content_type != "application/json":
        return f"{response.status} {response.reason}"
    message = str((await response.json()).get("message"))
    if response.status == 401:
        return f"{message}; renew the bridge's credentials"
    if response.status == 403 and 'forbidden: User "' in message:
        return f"{message}; give that user the bridge's role from the Helm chart"
    return message
