"""Connecting to Redis, with its failures put in words."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from ssl import SSLCertVerificationError

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, RedisError, ResponseError

from fairlog.errors import InputError, UnavailableError
from fairlog.readmodel.keys import Keys
from fairlog.settings import Settings

_CONNECT_TIMEOUT_S = 3


class Connection:
    def __init__(self, settings: Settings, reply_timeout_s: float) -> None:
        self.keys = Keys(settings.topic_prefix)
        self._address = settings.redis_address
        try:
            self.redis = Redis.from_url(
                settings.redis,
                protocol=2,
                driver_info=None,  # announcing itself costs a search of the installed packages and a round trip
                socket_connect_timeout=_CONNECT_TIMEOUT_S,
                socket_timeout=reply_timeout_s,
                retry=Retry(NoBackoff(), 1),  # for a pooled connection that a restart has closed
                **settings.redis_options(),
            )
        except ValueError:
            raise InputError("FAIRLOG_REDIS has an option that cannot be used; correct what follows its ?") from None

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn any failure of Redis into an UnavailableError."""
        try:
            yield
        except AuthenticationError:
            raise UnavailableError(
                f"Redis at {self._address} wants another password; set FAIRLOG_REDIS_PASSWORD"
            ) from None
        except ResponseError as error:
            raise UnavailableError(
                f"Redis at {self._address} refuses ({error}); check its memory, its role and this user's rights"
            ) from None
        except (RedisError, OSError) as error:
            is_untrusted = isinstance(error.__context__, SSLCertVerificationError)
            cure = "check FAIRLOG_REDIS_CA_FILE" if is_untrusted else "run `fairlog up`, or check FAIRLOG_REDIS"
            raise UnavailableError(f"cannot reach Redis at {self._address} ({error}); {cure}") from None


@asynccontextmanager
async def connect(settings: Settings, reply_timeout_s: float) -> AsyncIterator[Connection]:
    """Nothing is sent until the first command."""
    connection = Connection(settings, reply_timeout_s)
    try:
        yield connection
    finally:
        await connection.redis.aclose()
