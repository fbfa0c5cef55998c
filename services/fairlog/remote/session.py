"""Requests to the API, with its problems raised as the errors that direct access would give."""

import os
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import TypeVar

import httpx
import msgspec

from fairlog.errors import FairlogError, InputError, UnavailableError
from fairlog.readmodel.reader import Freshness, NoSuchPoolError, NotFoundError, ViewNotReadyError
from fairlog.remote.address import api_url
from fairlog.remote.wire import Problem
from fairlog.service.patience import Patience
from fairlog.tls import client_context
from fairlog_schemas.codec import decoder
from fairlog_schemas.parts import NAME_PATTERN

T = TypeVar("T")
Parameters = Mapping[str, str | int | None]
_RATE_PATIENCE_S = 30
_CONNECT_S = 5


class TooOftenError(UnavailableError):
    """The API has refused a request unread, so it is safe to send again."""


class UndecidedError(UnavailableError):
    """The API has stored the events of a request, and has no verdict yet."""


_ERRORS: dict[str, type[FairlogError]] = {
    "bad_request": InputError,
    "no_verdict": UndecidedError,
    "not_found": NotFoundError,
    "took_too_long": UnavailableError,
    "too_many_requests": TooOftenError,
    "unavailable": UnavailableError,
    "view_not_ready": ViewNotReadyError,
}


class Session:
    def __init__(self, http: httpx.AsyncClient) -> None:
        self._http = http
        self._address = f"{http.base_url.scheme}://{http.base_url.netloc.decode()}"

    async def get(self, kind: type[T], route: str, pool: str | None = None, /, **parameters: str | int | None) -> T:
        async with self.request("GET", route, pool, parameters) as response:
            return self.decode(kind, await response.aread())

    def decode(self, kind: type[T], body: bytes) -> T:
        try:
            return decoder(kind).decode(body)
        except ValueError:
            raise FairlogError(f"{self._address} does not answer as fairlog's API does; check FAIRLOG_URL") from None

    @asynccontextmanager
    async def request(
        self,
        method: str,
        route: str,
        pool: str | None,
        parameters: Parameters,
        body: bytes | None = None,
        *,
        silence_s: float | None = None,
    ) -> AsyncIterator[httpx.Response]:
        """A parameter that is None is left out. Without `silence_s`, the answer may take as long as it takes."""
        given = {name: value for name, value in parameters.items() if value is not None}
        try:
            timeout = httpx.Timeout(silence_s, connect=_CONNECT_S)
            request = self._http.build_request(method, _path(route, pool), params=given, content=body, timeout=timeout)
            answer = Patience(_RATE_PATIENCE_S).ride_out(lambda: self._send(request, pool), _is_too_often)
            async with aclosing(await answer) as response:
                yield response
        except UnicodeEncodeError as error:
            raise InputError(
                f'"{error.object}" is not UTF-8, as every name is; check the terminal\'s encoding'
            ) from None
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            cure = "check FAIRLOG_URL, or unset it to use Kafka and Redis directly"
            raise UnavailableError(f"cannot reach the API at {self._address} ({_cause(error)}); {cure}") from None
        except httpx.HTTPError as error:
            cure = "try again" if route != "events" else "look whether the events arrived before you send them again"
            raise UnavailableError(f"the API at {self._address} broke off ({_cause(error)}); {cure}") from None

    async def _send(self, request: httpx.Request, pool: str | None) -> httpx.Response:
        response = await self._http.send(request, stream=True)
        if response.is_success:
            return response
        try:
            problem = msgspec.json.decode(await response.aread(), type=Problem)
        except ValueError:
            status = f"{response.status_code} {response.reason_phrase}"
            raise UnavailableError(f"{self._address} answers {status}; check FAIRLOG_URL and its proxy") from None
        if problem.reason == "no_such_pool":
            raise NoSuchPoolError(pool or "", Freshness())
        raise error_of(problem)


def error_of(problem: Problem) -> FairlogError:
    return _ERRORS.get(problem.reason, FairlogError)(problem.detail)


@asynccontextmanager
async def open_session(environment: Mapping[str, str] = os.environ) -> AsyncIterator[Session]:
    token = environment.get("FAIRLOG_TOKEN", "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise InputError("FAIRLOG_TOKEN has a space or a character that no token has; set it to the token alone")
    url, headers = checked_url(environment), {"Authorization": f"Bearer {token}"} if token else {}
    # For plain HTTP, loading the certificates would cost more than the request.
    trust = url.scheme == "https" and client_context(base=httpx.create_ssl_context())
    async with httpx.AsyncClient(base_url=url, headers=headers, verify=trust) as http:
        yield Session(http)


def checked_url(environment: Mapping[str, str] = os.environ) -> httpx.URL:
    try:
        url = httpx.URL(api_url(environment) or "")
    except (httpx.InvalidURL, UnicodeError):
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or (url.port or 0) > 65535:
        raise InputError("FAIRLOG_URL is no address; write https://HOST:PORT, and put the token in FAIRLOG_TOKEN")
    return url


def _path(route: str, pool: str | None) -> str:
    if pool is not None and not re.fullmatch(NAME_PATTERN, pool):
        raise InputError(f"{pool!a} is no pool's name; write one that matches {NAME_PATTERN}")
    return f"v1/{route}" if pool is None else f"v1/pools/{pool}/{route}"


def _is_too_often(error: BaseException) -> bool:
    return isinstance(error, TooOftenError)


def _cause(error: Exception) -> str:
    return str(error) or type(error).__name__
