"""Running scripts on Redis's primary, wherever that now is, with its failures put in words."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from ssl import SSLCertVerificationError
from typing import Any
from urllib.parse import unquote, urlsplit

from redis.asyncio import ConnectionPool, Redis, Sentinel
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import MasterNotFoundError
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, OutOfMemoryError, ReadOnlyError, RedisError, ResponseError

from fairlog.errors import InputError, UnavailableError
from fairlog.readmodel.keys import Keys
from fairlog.settings import Settings, split_redis_url
from fairlog.tls import SKIPPED_CHECK

Argument = str | bytes | int
_CONNECT_TIMEOUT_S = 3
_SENTINEL_TIMEOUT_S = 1  # then the next one is asked
_SENTINEL_PORT = 26379
_MOST_LINKS = 32
_LONGEST_QUEUE_S = 20
_LINK_LIFE_S = 5  # a primary that has been replaced may keep its connections, and even take writes


@dataclass
class _Link:
    """One socket. When it is opened again, the name is resolved again, or the Sentinels are asked."""

    client: Redis
    close_s: float


class Connection:
    """Tasks may share it. Those that find every link busy wait for one."""

    def __init__(self, settings: Settings, reply_timeout_s: float) -> None:
        self.keys = Keys(settings.topic_prefix)
        self.closing = AsyncExitStack()
        self._address = settings.redis_address
        self._options = _options(settings, reply_timeout_s)
        self._sentinel = _sentinel(settings, self._options, self.closing)
        self._idle: list[_Link] = []
        self._turns = asyncio.Semaphore(_MOST_LINKS)

    async def run(self, script: str, keys: Sequence[str], arguments: Sequence[Argument]) -> Any:
        """Raise UnavailableError for any failure. A script may read while Redis is full, which MULTI may not."""
        with self._explained():
            async with asyncio.timeout(_LONGEST_QUEUE_S):
                await self._turns.acquire()
            try:
                return await self._execute("EVAL", script, len(keys), *keys, *arguments)
            finally:
                self._turns.release()

    async def _execute(self, *command: Argument) -> Any:
        link = self._idle.pop() if self._idle else self._new_link()
        try:
            if time.monotonic() >= link.close_s:
                await link.client.connection_pool.disconnect()
                link.close_s = time.monotonic() + _LINK_LIFE_S
            return await link.client.execute_command(*command)  # type: ignore[no-untyped-call]
        except ResponseError:  # as from a primary that has become a replica
            link.close_s = 0
            raise
        finally:
            self._idle.append(link)

    def _new_link(self) -> _Link:
        if self._sentinel:
            sentinel, primary = self._sentinel
            client = sentinel.master_for(primary, **self._options)
        else:
            client = Redis.from_pool(ConnectionPool(**self._options))
        self.closing.push_async_callback(client.aclose)
        return _Link(client, 0)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (RedisError, OSError) as error:
            raise UnavailableError(_in_words(error, self._address)) from None


@asynccontextmanager
async def connect(settings: Settings, reply_timeout_s: float) -> AsyncIterator[Connection]:
    """Nothing is sent until the first script."""
    connection = Connection(settings, reply_timeout_s)
    async with connection.closing:
        yield connection


def _options(settings: Settings, reply_timeout_s: float) -> dict[str, Any]:
    """For connections to the primary. What the URL says wins."""
    sentinels, url = split_redis_url(settings.redis)
    scheme = url.scheme.removesuffix("+sentinel")
    options: dict[str, Any] = {
        "protocol": 2,
        "driver_info": None,  # announcing itself costs a search of the installed packages and a round trip
        "socket_connect_timeout": _CONNECT_TIMEOUT_S,
        "socket_timeout": reply_timeout_s,
        "retry": Retry(NoBackoff(), 1),  # for a connection that a restart has closed
        "username": settings.redis_username,
        "password": settings.redis_password,
    }
    if scheme == "rediss":
        options["ssl_ca_certs"] = settings.redis_ca_file and str(settings.redis_ca_file)
        options["ssl_exclude_verify_flags"] = [SKIPPED_CHECK]
    database = url.path[1:].partition("/")[2]
    try:
        options |= parse_url(f"{scheme}://{url.netloc}/{database}?{url.query}" if sentinels else settings.redis)
    except ValueError:
        raise InputError("FAIRLOG_REDIS has an option that cannot be used; correct what follows its ?") from None
    if sentinels and options.pop("connection_class", None):
        options["ssl"] = True
    return options


def _sentinel(settings: Settings, options: dict[str, Any], closing: AsyncExitStack) -> tuple[Sentinel, str] | None:
    """With the name by which they know the primary. Sentinels share its TLS, and have a login of their own."""
    addresses, url = split_redis_url(settings.redis)
    if not addresses:
        return None
    own = {name: value for name, value in options.items() if name.startswith(("ssl", "protocol", "driver_info"))} | {
        "socket_timeout": _SENTINEL_TIMEOUT_S,
        "socket_connect_timeout": _SENTINEL_TIMEOUT_S,
        "username": settings.redis_sentinel_username,
        "password": settings.redis_sentinel_password,
    }
    servers = [urlsplit(f"//{address}") for address in addresses]
    sentinel = Sentinel([(each.hostname or "", each.port or _SENTINEL_PORT) for each in servers], sentinel_kwargs=own)
    closing.push_async_callback(sentinel.aclose)
    return sentinel, unquote(url.path.split("/")[1])


def _in_words(error: RedisError | OSError, address: str) -> str:
    if isinstance(error, AuthenticationError) or "unauthenticated" in str(error):  # a long command is not even read
        return f"Redis at {address} wants another login; set FAIRLOG_REDIS_PASSWORD, and FAIRLOG_REDIS_USERNAME if any"
    if isinstance(error, OutOfMemoryError) or "-OOM " in str(error):  # Redis 6 quotes a script's error
        return f"Redis at {address} is full; raise its maxmemory, or lower the projectors' --keep-ended"
    if isinstance(error, ReadOnlyError):
        return f"Redis at {address} is a replica; wait for the failover to end, or name the primary in FAIRLOG_REDIS"
    if isinstance(error, ResponseError):
        return f"Redis at {address} refuses ({error}); check its memory, its role and this user's rights"
    if isinstance(error, MasterNotFoundError):  # its own text lists every option of every connection
        return (
            f"no Sentinel of {address} names a primary that is up; if no failover is under way, "
            "check FAIRLOG_REDIS, FAIRLOG_REDIS_SENTINEL_PASSWORD and FAIRLOG_REDIS_CA_FILE"
        )
    is_untrusted = isinstance(error.__context__, SSLCertVerificationError)
    cure = "check FAIRLOG_REDIS_CA_FILE" if is_untrusted else "run `fairlog up`, or check FAIRLOG_REDIS"
    return f"cannot reach Redis at {address} ({str(error) or 'no answer'}); {cure}"
