"""A connection to the cluster. Every failure leaves here as one sentence, and no call waits for long."""

import asyncio
import math
import random
import ssl
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypeVar

from aiokafka import errors

from fairlog.errors import FairlogError, InputError, UnavailableError
from fairlog.log.internals import Client, ConnectionGroup, DescribeTopicsRequest, OffsetRequest, lacking_requests
from fairlog.log.names import Names
from fairlog.log.tokens import NoTokenError, Tokens
from fairlog.service.patience import Patience
from fairlog.settings import Settings
from fairlog.tls import client_context

T = TypeVar("T")
CONNECT_TIMEOUT_S = 4
REQUEST_TIMEOUT_MS = 10_000
_RETRY_S = 4
_LEADERS_KEPT_S = 30  # a leader that is cut off from the other brokers does not learn that it has been replaced
_LATEST, _EARLIEST = -1, -2
NOT_ALLOWED = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
)


class RefusedError(FairlogError):
    """Kafka answers, but will not let this client in or do this. Retrying does not help."""


class Leader(NamedTuple):
    epoch: int  # grows with each election
    node: int  # -1 while there is none


@dataclass(frozen=True)
class Topic:
    id: str
    leaders: dict[int, Leader]  # by partition


class Kafka:
    """Made by `connect`. Readers that wait for records should each have their own, as Kafka answers in order."""

    def __init__(self, settings: Settings, client: Client) -> None:
        self.settings = settings
        self.names = Names(settings)
        self.client = client
        self._topics: dict[str, Topic] = {}
        self._described_s: dict[str, float] = {}

    async def ask(self, request: Any, node: int | None = None) -> Any:
        """Send a request once, on a connection that no waiting fetch holds up. Call it within `retrying`."""
        node = random.choice([*self.client.cluster.brokers()]).nodeId if node is None else node
        return await self.client.send(node, request, group=ConnectionGroup.COORDINATION)

    async def retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Try for a few seconds, which covers a change of leader."""

        def may_pass(error: BaseException) -> bool:
            if is_retriable := getattr(error, "retriable", False):
                self._described_s.clear()  # the leaders may have changed
            return bool(is_retriable)

        with explained(self.settings):
            return await Patience(_RETRY_S).ride_out(attempt, may_pass)

    async def describe(self, topics: list[str], node: int | None = None) -> dict[str, Topic]:
        """Those of the topics that exist. No leader that a broker names replaces a later one that we know of."""
        return await self.retrying(lambda: self._describe(topics, node))

    async def _describe(self, topics: list[str], node: int | None = None) -> dict[str, Topic]:
        found = {}
        for code, name, (high, low), _, partitions, _ in (await self.ask(DescribeTopicsRequest(topics), node)).topics:
            if code != errors.UnknownTopicOrPartitionError.errno:
                raise_for(code, name)
                topic_id = f"{high % 2**64:016x}{low % 2**64:016x}"
                leaders = {partition: Leader(epoch, leader) for _, partition, leader, epoch, *_ in partitions}
                if (known := self._topics.get(name)) and known.id == topic_id:
                    leaders |= {p: one for p, one in known.leaders.items() if one.epoch > leaders.get(p, one).epoch}
                found[name] = self._topics[name] = Topic(topic_id, leaders)
                self._described_s[name] = time.monotonic()
        return found

    async def by_leader(self, topic: str, partitions: Iterable[int]) -> dict[int, list[int]]:
        """Call it within `retrying`."""
        is_fresh = time.monotonic() - self._described_s.get(topic, -math.inf) < _LEADERS_KEPT_S
        if not is_fresh and not await self._describe([topic]):
            raise errors.LeaderNotAvailableError(f"there is no topic {topic}")
        led = defaultdict(list)
        for partition in partitions:
            leader = self._topics[topic].leaders.get(partition)
            if leader is None or leader.node < 0:
                raise errors.LeaderNotAvailableError(f"partition {partition} of {topic} has no leader")
            led[leader.node].append(partition)
        return led

    async def confirm_leader(self, topic: str, partition: int, node: int) -> None:
        """Before an answer is taken for a loss: does any broker know of a later leader? Call it within `retrying`."""
        brokers = self.client.cluster.brokers()
        answers = await asyncio.gather(
            *(self._describe([topic], each.nodeId) for each in brokers), return_exceptions=True
        )
        if node not in await self.by_leader(topic, [partition]):
            raise errors.NotLeaderForPartitionError(topic)
        for failure in answers:
            if isinstance(failure, BaseException) and sum(isinstance(one, dict) for one in answers) < 2:
                raise failure  # the one answer may be the replaced leader's own

    async def end_offsets(self, topic: str, partitions: Iterable[int], *, committed: bool = False) -> dict[int, int]:
        """The high watermarks or, with `committed`, where the first open transactions begin."""
        return await self._offsets(topic, list(partitions), _LATEST, committed)

    async def start_offsets(self, topic: str, partitions: Iterable[int]) -> dict[int, int]:
        return await self._offsets(topic, list(partitions), _EARLIEST, False)

    async def _offsets(self, topic: str, partitions: list[int], which: int, committed: bool) -> dict[int, int]:
        async def attempt() -> dict[int, int]:
            offsets = {}
            for node, led in (await self.by_leader(topic, partitions)).items():
                request = OffsetRequest(-1, int(committed), [(topic, [(partition, which) for partition in led])])
                for partition, code, _, offset in (await self.ask(request, node)).topics[0][1]:
                    raise_for(code, topic)
                    offsets[partition] = offset
            return offsets

        return await self.retrying(attempt)


@asynccontextmanager
async def connect(settings: Settings) -> AsyncIterator[Kafka]:
    """Raise UnavailableError within seconds if no server answers, and RefusedError if one will not let us in."""
    server, client = await _find_server(settings), Client(**client_options(settings))
    try:
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                await client.bootstrap_from(server)
        except (errors.KafkaError, OSError):  # as when it wants a login and got none
            by_token = settings.kafka_sasl_mechanism == "OAUTHBEARER"  # the client does not notice a refusal
            cause = "it may have refused the token" if by_token else "it took the connection, but answers nothing"
            raise _cannot_connect(settings, ConnectionError(cause)) from None
        yield Kafka(settings, client)
    finally:
        await uninterrupted(client.close())


async def uninterrupted(closing: Awaitable[None]) -> None:
    """A task may be cancelled while it is already cleaning up. That must leave no connection open."""
    task = asyncio.ensure_future(closing)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await task
        raise


async def _find_server(settings: Settings) -> str:
    """One that answers. The client would wait for each silent one in turn, and not say why any failed."""

    async def probe(server: str) -> str:
        if lacking := await lacking_requests(server, **security):
            raise RefusedError(
                f"the server at {server} does not know Kafka's {' and '.join(lacking)}; "
                "fairlog needs the protocol of Kafka 2.8 or later"
            )
        return server

    security = _security(settings)
    probes = [asyncio.create_task(probe(server)) for server in settings.kafka.split(",")]
    failures: list[Exception] = []
    try:
        for outcome in asyncio.as_completed(probes, timeout=CONNECT_TIMEOUT_S):
            try:
                return await outcome
            except (errors.KafkaError, OSError) as error:
                failures.append(error)
    finally:
        for task in probes:
            task.cancel()
        await asyncio.gather(*probes, return_exceptions=True)
    explanations = [_cannot_connect(settings, failure) for failure in failures]
    raise max(explanations, key=lambda error: isinstance(error, RefusedError))


def client_options(settings: Settings) -> dict[str, Any]:
    """What every aiokafka client is made with."""
    return {
        "bootstrap_servers": settings.kafka.split(","),
        "client_id": "fairlog",
        "request_timeout_ms": REQUEST_TIMEOUT_MS,
        **_security(settings),
    }


@cache
def _security(settings: Settings) -> dict[str, Any]:
    transport = "SSL" if settings.kafka_tls else "PLAINTEXT"
    by_token = settings.kafka_sasl_mechanism == "OAUTHBEARER"
    return {
        "security_protocol": f"SASL_{transport}" if settings.kafka_username or by_token else transport,
        "ssl_context": _tls(settings) if settings.kafka_tls else None,
        "sasl_mechanism": settings.kafka_sasl_mechanism,
        "sasl_plain_username": settings.kafka_username,
        "sasl_plain_password": settings.kafka_password,
        "sasl_oauth_token_provider": Tokens(settings) if by_token else None,
    }


def _tls(settings: Settings) -> ssl.SSLContext:
    try:
        context = client_context(settings.kafka_ca_file)
        if settings.kafka_cert_file:
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file, password="")  # never prompt
    except OSError as error:
        raise InputError(f"Kafka's TLS files cannot be used ({error}); give PEM files, the key unencrypted") from None
    return context


def _cannot_connect(settings: Settings, error: Exception) -> FairlogError:
    where = f"Kafka at {settings.kafka}"
    if isinstance(error, ssl.SSLCertVerificationError):
        return RefusedError(f"{where} is not trusted ({error.verify_message}); check FAIRLOG_KAFKA_CA_FILE")
    if isinstance(error, errors.SaslAuthenticationFailed | errors.AuthenticationFailedError):
        return RefusedError(f"{where} refused the login; check FAIRLOG_KAFKA_USERNAME and FAIRLOG_KAFKA_PASSWORD")
    if isinstance(error, errors.UnsupportedSaslMechanismError | errors.IllegalSaslStateError):
        return RefusedError(f"{where} takes no {settings.kafka_sasl_mechanism} login; check the SASL settings")
    if isinstance(error, NoTokenError):
        return UnavailableError(f"there is no token for {where}: {error}")
    if isinstance(error, ConnectionRefusedError):
        return UnavailableError(f"cannot reach {where} (connection refused); run `fairlog up`, or check FAIRLOG_KAFKA")
    return UnavailableError(
        f"cannot reach {where} ({_cause(error)}); check FAIRLOG_KAFKA and its TLS and SASL settings"
    )


@contextmanager
def explained(settings: Settings) -> Iterator[None]:
    """Turn the client's errors into fairlog's."""
    try:
        yield
    except NOT_ALLOWED as error:
        raise RefusedError(
            f"Kafka does not allow this ({_cause(error)}); give this user the topics, groups and transactional ids "
            f"that begin with {settings.topic_prefix}."
        ) from None
    except (errors.KafkaError, TimeoutError, ConnectionError) as error:
        raise UnavailableError(f"Kafka at {settings.kafka} failed ({_cause(error)}); check its brokers") from error


def raise_for(code: int, subject: str) -> None:
    if code:
        error = errors.for_code(code)(subject)
        if isinstance(error, errors.UnknownTopicOrPartitionError):
            error.retriable = True  # a new topic reaches the brokers one by one
        raise error


def _cause(error: Exception) -> str:
    return "no answer in time" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
