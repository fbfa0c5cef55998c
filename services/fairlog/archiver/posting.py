"""Sending each pool's latest signed head to someone outside. Archiving does not wait for it."""

import asyncio

import httpx

from fairlog.archiver import metrics
from fairlog.errors import InputError, UnavailableError
from fairlog.service.health import Health, Outage
from fairlog.tls import client_context

_TIMEOUT_S = 20


class Poster:
    """The address may hold a secret, so it is never shown. A later head vouches for all before, and so replaces one."""

    def __init__(self, url: str | None, health: Health) -> None:
        self._url = url and _checked(url)
        self._outage = Outage("The address for signed heads", health)
        self._unposted: dict[str, bytes] = {}
        self._posted: dict[str, bytes] = {}
        self._has_work = asyncio.Event()

    def post(self, pool: str, head: bytes) -> None:
        if self._url and head != self._posted.get(pool):
            self._unposted[pool] = head
            metrics.UNPOSTED.set(len(self._unposted))
            self._has_work.set()

    async def run(self) -> None:
        await self._has_work.wait()
        trust = client_context(base=httpx.create_ssl_context())
        async with httpx.AsyncClient(timeout=_TIMEOUT_S, verify=trust) as http:
            while await self._has_work.wait():
                await self._outage.ride_out(lambda: self._post_all(http))

    async def _post_all(self, http: httpx.AsyncClient) -> None:
        while self._unposted:
            pool, head = next(iter(self._unposted.items()))
            try:
                response = await http.post(self._url or "", content=head, headers={"Content-Type": "text/plain"})
            except httpx.HTTPError as error:
                raise UnavailableError(f"it cannot be reached ({type(error).__name__}); check --post") from None
            if not response.is_success:
                raise UnavailableError(f"it answers {response.status_code}; check --post")
            self._posted[pool] = head
            if self._unposted[pool] == head:
                del self._unposted[pool]
            metrics.UNPOSTED.set(len(self._unposted))
        self._has_work.clear()


def _checked(text: str) -> str:
    try:
        url = httpx.URL(text)
    except (httpx.InvalidURL, UnicodeError):
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError("--post is no address; write https://HOST/PATH")
    return text
