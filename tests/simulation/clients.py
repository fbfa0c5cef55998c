"""What stands in for the client libraries. Everything of fairlog's above them is the real thing."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

from aiokafka.errors import ConcurrentTransactions, KafkaError

from fairlog.log.connection import Kafka, Topic, explained
from fairlog.log.group import Membership
from fairlog.readmodel.connection import Connection
from fairlog.readmodel.keys import Keys
from tests.simulation.clock import CURRENT
from tests.simulation.groups import HEARTBEAT_S


class SimulatedKafka(Kafka):
    def __init__(self, world):
        super().__init__(world.settings, SimpleNamespace(send=self._fetch))
        self._world = world

    async def retrying(self, attempt):
        with explained(self.settings):
            return await attempt()

    async def _describe(self, topics):
        return {name: Topic(name, dict.fromkeys(range(self._world.log.partitions), 0)) for name in topics}

    async def start_offsets(self, topic, partitions):
        return dict.fromkeys(partitions, 0)

    async def end_offsets(self, topic, partitions, *, committed=False):
        def ends():
            found = {number: self._world.broker.partitions[topic, number] for number in partitions}
            return {number: one.committed_end if committed else one.end for number, one in found.items()}

        return await self.retrying(lambda: self._world.kafka_network.send(ends))

    async def _fetch(self, _node, request):
        wait_ms, _, _, committed, ((topic, ((number, offset, _),)),) = request
        partition = self._world.broker.partitions[topic, number]

        def answer():
            data, aborted = partition.fetch(offset, self._world.chance.choice([1, 3, 100, 100]), committed=committed)
            found = (number, int(offset > partition.end), partition.end, partition.committed_end, 0, aborted, data)
            return SimpleNamespace(error_code=0, throttle_time_ms=0, topics=[(topic, [found])])

        if offset >= partition.committed_end:
            partition.waiting.append(appended := asyncio.Event())
            timer = asyncio.get_running_loop().call_later(wait_ms / 1000, appended.set)
            await appended.wait()
            timer.cancel()
        return await self._world.kafka_network.send(answer)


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

    async def begin_transaction(self):
        pass

    async def send_batch(self, batch, topic, partition):
        target, before = self._world.broker.partitions[topic, partition], self._last_send

        def append():
            return self._transactions.append(self._epoch, target, batch) if self._transactions else target.append(batch)

        async def in_order():
            if before:
                await before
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
