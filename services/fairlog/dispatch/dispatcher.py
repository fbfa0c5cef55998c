"""What executors talk to, directly or through the API."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NoReturn

import structlog
from msgspec.structs import replace

from fairlog.dispatch.desk import Desk
from fairlog.dispatch.orders import Orders
from fairlog.dispatch.outbox import Outbox
from fairlog.errors import FairlogError, UnavailableError
from fairlog.heartbeats.outputs import Outputs
from fairlog.heartbeats.roll import REPLY_TIMEOUT_S, Roll, TakenError
from fairlog.heartbeats.wire import DEFAULT_EXECUTOR, Chunk, Heartbeat, NodeState, Receipt
from fairlog.log import connection as kafka_connection
from fairlog.readmodel.connection import Connection, connect
from fairlog.service.tasks import cancel_all
from fairlog.settings import Settings

_RETRY_S = 2
logger = structlog.get_logger()


class Dispatcher:
    def __init__(self, settings: Settings, redis: Connection) -> None:
        self.tasks: list[asyncio.Task[NoReturn]] = []
        self._settings = settings
        self._redis = redis
        self._outbox = Outbox()
        self._desks: dict[str, Desk] = {}
        self.keep_up(lambda: self._outbox.deliver(settings))

    def roll(self, pool: str) -> Roll:
        return Roll(self._redis, self._settings, pool)

    def outputs(self, pool: str) -> Outputs:
        return Outputs(self._redis, self._settings, pool)

    def attend(self, pool: str) -> Desk:
        """From now on it follows the pool's ledger, and listens for its nodes."""
        if pool not in self._desks:
            desk = self._desks[pool] = Desk(pool, self.roll(pool), self._outbox)
            self.keep_up(lambda: desk.book.follow(self._settings, pool))
            self.keep_up(desk.listen)
        return self._desks[pool]

    async def orders(self, pool: str, node: str, log: str, after: int) -> Orders:
        return await self.attend(pool).book.next_orders(node, log, after)

    async def hear(self, pool: str, beat: Heartbeat) -> Receipt:
        if beat.node:
            return await self._hear_node(pool, beat, beat.node)
        await self.roll(pool).sign(beat)
        return Receipt(outcome="heard", took_output=await self._store_output(pool, beat, beat.name, lambda _: True))

    async def _store_output(
        self, pool: str, beat: Heartbeat, executor: str, is_assigned: Callable[[Chunk], bool]
    ) -> bool:
        """A Redis that has no room for output must not make an executor think that it is not heard."""
        with suppress(UnavailableError):
            if beat.output:
                await self.outputs(pool).append(beat, executor, list(map(is_assigned, beat.output)))
            return True
        return False

    async def _hear_node(self, pool: str, beat: Heartbeat, node: NodeState) -> Receipt:
        desk = self.attend(pool)
        try:
            node = await desk.own_part(beat.name, node)
            record = await self.roll(pool).sign(replace(beat, node=node))
            # Before any report, so that whoever sees the end can read the output.
            took_output = await self._store_output(pool, beat, DEFAULT_EXECUTOR, partial(_is_assigned, desk, beat.name))
            return replace(await desk.answer(beat, node, record), took_output=took_output)
        except TakenError as error:
            cure = "stop that one and wait until it is given up, or give this one another --node"
            problem = f"node {beat.name} has another executor, on {error.holder.host}; {cure}"
            return Receipt(outcome="refused", problem=problem)
        except UnavailableError as error:
            desk.note_unstored(beat, node)
            async with kafka_connection.connect(self._settings):  # if that fails too, it may be we who are cut off
                return Receipt(outcome="unstored", problem=str(error))

    def keep_up(self, work: Callable[[], Awaitable[object]]) -> None:
        """Run endless work until the dispatcher is closed, and begin it again after any error."""

        async def for_ever() -> NoReturn:
            told = ""
            while True:
                try:
                    await work()
                except FairlogError as error:
                    if told != (told := str(error)):
                        logger.warning("the executors of nodes cannot be served; retrying", cause=told)
                except Exception:
                    logger.exception("serving the executors of nodes met a bug")
                await asyncio.sleep(_RETRY_S)

        self.tasks.append(asyncio.create_task(for_ever()))


def _is_assigned(desk: Desk, node: str, chunk: Chunk) -> bool:
    said = chunk.source
    claimed = said.namespace, said.name, said.submitted, said.user, said.cluster_queue
    return any(
        (attempt.namespace, attempt.name, attempt.submitted, attempt.user, attempt.cluster_queue) == claimed
        and any(said.pod in ranks for ranks, _ in order.ranks_on(node))
        for order in desk.book.on_node(node).values()
        if ((attempt := order.attempt).uid, attempt.number) == (said.uid, said.attempt)
    )


@asynccontextmanager
async def open_dispatcher(settings: Settings) -> AsyncIterator[Dispatcher]:
    """Nothing is connected until it is needed."""
    async with connect(settings, REPLY_TIMEOUT_S) as redis:
        dispatcher = Dispatcher(settings, redis)
        try:
            yield dispatcher
        finally:
            await cancel_all(dispatcher.tasks)
