"""An executor's way to a dispatcher: the API's, or one of its own."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from yarl import URL

from fairlog.dispatch.dispatcher import Dispatcher, open_dispatcher
from fairlog.dispatch.orders import LONGEST_WAIT_S, Orders
from fairlog.errors import UnavailableError
from fairlog.heartbeats.wire import Heartbeat, Receipt
from fairlog.remote.session import Session, checked_url, open_session
from fairlog.settings import Settings
from fairlog_schemas.codec import encode

T = TypeVar("T")
_SLACK_S = 5


class Link(ABC):
    """For one pool. `host` is what it talks to."""

    def __init__(self, pool: str, host: str) -> None:
        self.host = host
        self._pool = pool

    async def hear(self, beat: Heartbeat, within_s: float) -> Receipt:
        return await self._within(within_s, self._hear(beat))

    async def orders(self, node: str, log: str, after: int) -> Orders:
        return await self._within(LONGEST_WAIT_S + _SLACK_S, self._orders(node, log, after))

    async def _within(self, seconds: float, answer: Awaitable[T]) -> T:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return await answer
        raise UnavailableError(f"{self.host} has not answered for {seconds:.0f} s; check the network")

    @abstractmethod
    async def _hear(self, beat: Heartbeat) -> Receipt: ...

    @abstractmethod
    async def _orders(self, node: str, log: str, after: int) -> Orders: ...


class _ThroughApi(Link):
    def __init__(self, pool: str, session: Session) -> None:
        super().__init__(pool, checked_url().host)
        self._session = session

    async def _hear(self, beat: Heartbeat) -> Receipt:
        async with self._session.request("POST", "heartbeat", self._pool, {}, encode(beat)) as response:
            return self._session.decode(Receipt, await response.aread())

    async def _orders(self, node: str, log: str, after: int) -> Orders:
        return await self._session.get(Orders, "orders", self._pool, node=node, log=log, after=after)


class _Direct(Link):
    def __init__(self, pool: str, settings: Settings, dispatcher: Dispatcher) -> None:
        super().__init__(pool, URL(f"//{settings.kafka.partition(',')[0]}").host or "")
        self._dispatcher = dispatcher

    async def _hear(self, beat: Heartbeat) -> Receipt:
        return await self._dispatcher.hear(self._pool, beat)

    async def _orders(self, node: str, log: str, after: int) -> Orders:
        return await self._dispatcher.orders(self._pool, node, log, after)


@asynccontextmanager
async def open_link(pool: str, *, through_api: bool) -> AsyncIterator[Link]:
    if through_api:
        async with open_session() as session:
            yield _ThroughApi(pool, session)
    else:
        settings = Settings.from_environment()
        async with open_dispatcher(settings) as dispatcher:
            yield _Direct(pool, settings, dispatcher)
