"""Sharing a topic's partitions among the members of a consumer group."""

import asyncio
import os
import re
import secrets
import socket
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import structlog
from aiokafka import ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import InvalidSessionTimeoutError, KafkaError

from fairlog.log.aside import run_aside
from fairlog.log.assignment import sticky_assignor
from fairlog.log.connection import (
    NOT_ALLOWED,
    REQUEST_TIMEOUT_MS,
    Kafka,
    RefusedError,
    client_options,
    explained,
    raise_for,
)
from fairlog.log.internals import (
    Consumer,
    ConsumerProtocolMemberAssignment,
    CoordinationType,
    DescribeGroupsRequest,
    FindCoordinatorRequest,
)
from fairlog.log.names import Names
from fairlog.service.build import engine_build
from fairlog.service.tasks import cancel_all
from fairlog.settings import Settings

Work = Callable[[int], Coroutine[Any, Any, None]]
_HEARTBEAT_MS = 250  # a member learns of a rebalance at its next heartbeat
_LEAVE_TIMEOUT_S = 2
_HUNG_MS = 300_000  # a process whose work has not yielded for so long leaves the group
_CLIENT_ID = re.compile(r"(.+)\.rules([0-9]{1,9})\.(compiled|plain)")
logger = structlog.get_logger()


@dataclass(frozen=True)
class Member:
    """`rules` are the newest that it knows, and `engine` is `compiled` or `plain`. The first release tells neither."""

    name: str
    host: str
    partitions: tuple[int, ...]
    rules: int = 1
    engine: str | None = None


@dataclass(frozen=True)
class Group:
    stable: bool  # false during a rebalance, and without members
    members: tuple[Member, ...]


async def describe_group(kafka: Kafka, role: str) -> Group:
    group_id = kafka.names.group(role)

    async def attempt() -> Group:
        found = await kafka.ask(FindCoordinatorRequest(group_id, CoordinationType.GROUP))
        raise_for(found.error_code, group_id)
        response = await kafka.ask(DescribeGroupsRequest([group_id]), found.coordinator_id)
        code, _, state, _, _, members, *_ = response.groups[0]
        raise_for(code, group_id)
        described = (_member(client, host.lstrip("/"), _partitions(held)) for _, client, host, _, held in members)
        return Group(state == "Stable", tuple(sorted(described, key=lambda member: member.name)))

    return await kafka.retrying(attempt)


def _client_id(name: str) -> str:
    """The broker shows a member's client id to whoever describes the group."""
    from fairlog.engine.pool import RULES  # here, so that those who only describe a group need not import the engine

    return f"{name}.rules{RULES}.{engine_build()}"


def _member(client_id: str, host: str, partitions: tuple[int, ...]) -> Member:
    told = _CLIENT_ID.fullmatch(client_id)
    return Member(told[1], host, partitions, int(told[2]), told[3]) if told else Member(client_id, host, partitions)


def _partitions(assignment: bytes) -> tuple[int, ...]:
    held = ConsumerProtocolMemberAssignment.decode(assignment).partitions() if assignment else ()
    return tuple(sorted(one.partition for one in held))


class Membership:
    """Runs `work(partition)` for each partition that this process is given, and cancels it when that moves away.

    Work goes on through a rebalance, so a partition that comes straight back notices nothing. For a moment, or after
    a pause, two members may therefore work on one partition: its writes must be fenced or conditional.
    """

    def __init__(self, settings: Settings, role: str, topic: str) -> None:
        self.name = f"{role}-{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        self.partitions: frozenset[int] = frozenset()
        self.joined = asyncio.Event()
        self._settings = settings
        self._role = role
        self._topic = topic
        self._changed = asyncio.Event()

    async def run(self, work: Work) -> None:
        """Until cancelled, or until some work raises. The topic must exist. Outages of the broker are ridden out."""
        tasks: dict[int, asyncio.Task[None]] = {}
        member = asyncio.create_task(self._stay_in_group())
        member.add_done_callback(lambda _: self._changed.set())
        try:
            while True:
                await self._changed.wait()
                self._changed.clear()
                for task in (member, *tasks.values()):
                    if task.done():
                        task.result()
                await cancel_all([tasks.pop(partition) for partition in tasks.keys() - self.partitions])
                for partition in sorted(self.partitions - tasks.keys()):
                    tasks[partition] = asyncio.create_task(work(partition))
                    tasks[partition].add_done_callback(lambda _: self._changed.set())
        finally:
            try:
                await cancel_all(tasks.values())
            finally:
                await cancel_all([member])  # last, so that the next owner finds no write under way

    async def confirm(self, kafka: Kafka, partition: int) -> None:
        """Wait until the broker says that the partition is ours. A member that was paused may only think so."""
        while True:
            members = (await describe_group(kafka, self._role)).members
            if any(member.name == self.name and partition in member.partitions for member in members):
                return
            await asyncio.sleep(_HEARTBEAT_MS / 1000)

    def _assigned(self, partitions: frozenset[int]) -> None:
        if partitions != self.partitions or not self.joined.is_set():
            logger.info("partitions assigned", member=self.name, partitions=sorted(partitions))
        self.partitions = partitions
        self.joined.set()
        self._changed.set()

    async def _stay_in_group(self) -> None:
        """Aside, or a decision or snapshot that outlasts the session would stop each next owner in turn."""
        working = asyncio.get_running_loop()
        await run_aside(lambda: self._keep_joining(working))

    async def _keep_joining(self, working: asyncio.AbstractEventLoop) -> None:
        while True:
            consumer = self._consumer()
            try:
                with explained(self._settings):
                    await self._poll(consumer, working)
            finally:
                with suppress(KafkaError, TimeoutError):
                    await asyncio.wait_for(consumer.stop(), _LEAVE_TIMEOUT_S)
            await asyncio.sleep(1)

    async def _poll(self, consumer: Consumer, working: asyncio.AbstractEventLoop) -> None:
        """The consumer fetches nothing, but reports its errors only to those who poll it, and leaves if none does."""
        try:
            await consumer.start()
            listener = _Listener(consumer, lambda given: working.call_soon_threadsafe(self._assigned, given))
            consumer.subscribe([self._topic], listener=listener)
            while True:
                await consumer.getmany(timeout_ms=1000)
                await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asyncio.sleep(0), working))
        except (KafkaError, OSError) as error:
            if isinstance(error, InvalidSessionTimeoutError):
                raise RefusedError(
                    "Kafka refuses FAIRLOG_SESSION_TIMEOUT_MS; keep it within the brokers' "
                    "group.min.session.timeout.ms and group.max.session.timeout.ms"
                ) from None
            if isinstance(error, NOT_ALLOWED):
                raise

    def _consumer(self) -> Consumer:
        session_ms = self._settings.session_timeout_ms
        # A join is answered only when the rebalance is over, which may take a whole session.
        options = {"client_id": _client_id(self.name), "request_timeout_ms": session_ms + REQUEST_TIMEOUT_MS}
        return Consumer(
            **client_options(self._settings) | options,
            group_id=Names(self._settings).group(self._role),
            enable_auto_commit=False,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=_HEARTBEAT_MS,
            max_poll_interval_ms=max(_HUNG_MS, session_ms),
            partition_assignment_strategy=[sticky_assignor(lambda: self.partitions)],
        )


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, consumer: Consumer, assigned: Callable[[frozenset[int]], object]) -> None:
        self._consumer = consumer
        self._assigned = assigned

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        """Every partition is revoked at every rebalance. Only the next assignment tells which are gone."""

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        for partition in assigned:
            self._consumer.seek(partition, 0)  # or it asks the broker where to start
        self._consumer.pause(*assigned)
        self._assigned(frozenset(one.partition for one in assigned))
