"""What stands in for the client libraries. Everything of fairlog's above them is the real thing."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

from aiokafka.errors import (
    ConcurrentTransactions,
    KafkaError,
    NotLeaderForPartitionError,
    OffsetOutOfRangeError,
)

from fairlog.log.connection import Kafka, explained
from fairlog.log.group import Membership
from fairlog.readmodel.connection import Connection
from fairlog.readmodel.keys import Keys
from tests.simulation.broker import NODES
from tests.simulation.clock import CURRENT
from tests.simulation.groups import HEARTBEAT_S

_CLUSTER = SimpleNamespace(brokers=lambda: [SimpleNamespace(nodeId=node) for node in NODES])
_NOT_LEADER = NotLeaderForPartitionError.errno


class SimulatedKafka(Kafka):
    """A request is the name of the method that answers it, and then its fields."""

    def __init__(self, world):
        super().__init__(world.settings, SimpleNamespace(send=self._fetch, cluster=_CLUSTER))
        self._world = world
        self._broker = world.broker

    async def retrying(self, attempt):
        """Only a change of leader, so that every lost request reaches the services."""
        with explained(self.settings):
            while True:
                try:
                    return await attempt()
                except NotLeaderForPartitionError:
                    self._world.tally["leaders followed"] += 1
                    self._described_s.clear()

    async def ask(self, request, node=None):
        node = self._world.chance.choice(NODES) if node is None else node
        answer, *fields = request
        return await self._world.kafka_network.send(lambda: SimpleNamespace(topics=answer(self, node, *fields)))

    def describe_topics(self, node, names):
        def partitions(name):
            leaders = [self._broker.standing(node, name, number).leader for number in range(self._broker.topics[name])]
            return [(0, number, leader.node, leader.epoch) for number, leader in enumerate(leaders)]

        return [(0, name, (0, 0), False, partitions(name), 0) for name in names]

    def list_offsets(self, node, _replica, committed, topics):
        def found(number, which):
            leader, end, committed_end = self._broker.standing(node, topic, number)
            offset = (committed_end if committed else end) if which == -1 else 0
            return number, _NOT_LEADER * (leader.node != node), 0, offset

        ((topic, wanted),) = topics
        return [(topic, [found(*each) for each in wanted])]

    async def _fetch(self, node, request):
        wait_ms, _, _, committed, ((topic, ((number, offset, _),)),) = request
        world, loop, partition = self._world, asyncio.get_running_loop(), self._broker.partitions[topic, number]

        def answer():
            leader, end, committed_end = self._broker.standing(node, topic, number)
            most_batches = world.chance.choice([1, 3, 100, 100])
            data, aborted = partition.fetch(
                offset, most_batches, committed_end if committed else end, committed=committed
            )
            if data and loop.time() < self._broker.throttled_until_s and world.chance.random() < 0.7:
                world.tally["fetches throttled"] += 1
                return SimpleNamespace(error_code=0, throttle_time_ms=world.chance.choice([50, 800, 4000]), topics=[])
            code = _NOT_LEADER if leader.node != node else OffsetOutOfRangeError.errno * (offset > end)
            world.tally["stale fetches"] += node == leader.node == self._broker.cut_node
            found = (number, code, end, committed_end, 0, aborted, data)
            return SimpleNamespace(error_code=0, throttle_time_ms=0, topics=[(topic, [found])])

        if offset >= self._broker.standing(node, topic, number).committed_end:
            partition.waiting.append(appended := asyncio.Event())
            timer = loop.call_later(wait_ms / 1000, appended.set)
            await appended.wait()
            timer.cancel()
        return await world.kafka_network.send(answer)


class _Batch(list):
    def append(self, *, timestamp, key, value, headers):
        if len(self) >= 20:
            return None
        super().append((key, value, headers))
        return True

    def record_count(self):
        return len(self)

    def close(self):
        pass


class SimulatedProducer:
    create_batch = _Batch

    def __init__(self, world, transactional_id):
        self._world = world
        self._transactions = transactional_id and world.broker.transactions[transactional_id]
        self._epoch = None
        self._last_send = None

    async def start(self):
        if self._transactions:
            self._epoch = await self._ask(self._transactions.take_over)

    async def coordinator(self):
        return self._world.chance.choice([node for node in NODES if node != self._world.broker.cut_node])

    async def begin_transaction(self):
        pass

    async def send_batch(self, batch, topic, partition):
        target, before = self._world.broker.partitions[topic, partition], self._last_send

        def append():
            return self._transactions.append(self._epoch, target, batch) if self._transactions else target.append(batch)

        async def in_order():
            if before:
                await before
            if asyncio.get_running_loop().time() < self._world.broker.throttled_until_s:
                await asyncio.sleep(self._world.chance.choice([0.05, 0.8]))
            return SimpleNamespace(offset=await self._ask(append))

        self._last_send = asyncio.create_task(in_order())
        return self._last_send

    async def commit_transaction(self):
        await self._ask(lambda: self._transactions.commit(self._epoch), "commit")

    async def _ask(self, action, label="request"):
        while True:
            with suppress(ConcurrentTransactions):
                return await self._world.kafka_network.send(action, label)


class SimulatedMembership(Membership):
    def __init__(self, world, settings, role, topic):
        super().__init__(settings, role, topic)
        self.name = CURRENT.get().name
        self._network, self._coordinator = world.kafka_network, world.groups[role]

    async def _stay_in_group(self):
        try:
            while True:
                with suppress(KafkaError):
                    self._assigned(await self._network.send(lambda: self._coordinator.heartbeat(self.name)))
                await asyncio.sleep(HEARTBEAT_S)
        finally:
            if not CURRENT.get().is_killed:
                self._coordinator.leave(self.name)


class SteppedConnection(Connection):
    """To a real Redis. Each command runs in one step of virtual time, so a seed always gives the same order."""

    def __init__(self, prefix, client, send):
        self.keys = Keys(prefix)
        self._address = "the simulation's address"
        self._turns = asyncio.Semaphore(1000)
        self._execute = lambda *command: send(lambda: client.execute_command(*command))
