"""One seed's world: real schedulers and projectors, a producer, and things going wrong."""

import asyncio
import json
import random
from collections import Counter, defaultdict
from itertools import count

import redis
from aiokafka.errors import KafkaConnectionError

from fairlog.log.names import Names, home_partition
from fairlog.log.topics import Log
from fairlog.projector.service import run_projector
from fairlog.scheduler.service import run_scheduler
from fairlog.service.health import Health
from fairlog.settings import Settings
from tests.simulation.broker import NODES, Broker
from tests.simulation.clock import CURRENT, Process
from tests.simulation.groups import Coordinator
from tests.simulation.network import Network
from tests.simulation.traffic import pool_events

ROLES = ("scheduler", "projector")
POOLS = ("a", "b", "d")
PARTITIONS = 2
_MOST_PROCESSES = 3
_CLOCK_ERRORS_S = (0, 100, -100, 3600, -3600, 365 * 86_400, -365 * 86_400)


class Logger:
    """Keeps the services' log lines and the world's own, to be shown if the seed fails."""

    def __init__(self, tally):
        self.lines = []
        self.errors = []
        self._tally = tally

    def info(self, text, **fields):
        name = getattr(CURRENT.get(), "name", "world")
        self.lines.append(f"{asyncio.get_running_loop().time():8.3f} {name:12} {text} {fields or ''}")
        self._tally["restores from a snapshot"] += bool(fields.get("from_snapshot"))
        if text.endswith(" the view"):
            self._tally[text] += 1

    warning = info

    def error(self, text, **fields):
        self.info(text, **fields)
        self.errors.append(self.lines[-1])

    exception = error


class World:
    def __init__(self, seed, redis_client):
        self.chance = chance = random.Random(seed)
        self.tally = tally = Counter()
        self.logger = Logger(tally)
        self.settings = Settings(kafka_servers="simulated", redis_url="redis://simulated")
        self.names = Names(self.settings)
        self.log = Log("simulated", PARTITIONS)
        partitioned = [self.names.events, self.names.ledger, self.names.positions, *map(self.names.snapshots, ROLES)]
        self.broker = Broker(chance, tally, dict.fromkeys(partitioned, PARTITIONS) | {self.names.dead: 1})
        self.calm_s = 0.0  # when the last fault is over
        self.groups = {role: Coordinator(PARTITIONS, tally) for role in ROLES}
        self.redis = redis_client
        self.kafka_network = Network(chance, tally, "Kafka", KafkaConnectionError)
        self.redis_network = Network(chance, tally, "Redis", redis.ConnectionError)
        self.processes = []
        self.health = {}  # by the process's name
        self.sent = defaultdict(list)  # ids, by pool and the partition that they were sent to
        self.junk = []  # partitions and offsets
        self._keep_ended_s = chance.choice([2, 3600])
        self._numbers = count()
        self._redis_copy = {}
        # If a broker and a scheduler agree on a time far ahead, nothing can tell that it is wrong.
        self._may_broker_lead = chance.random() < 0.5

    def running(self, role):
        return [process for process in self.processes if process.name.startswith(role) and not process.is_ending]

    def start(self, role):
        name = f"{role}-{next(self._numbers)}"
        health = self.health[name] = Health()
        if role == "scheduler":
            main = run_scheduler(self.settings, health)
        else:
            main = run_projector(self.settings, health, self._keep_ended_s)
        self.processes.append(Process(name, main, self.chance.choice([0, 0, 0, -2, 2])))

    async def produce(self, bursts):
        streams = {pool: pool_events(pool, self.chance) for pool in POOLS}
        for _ in range(bursts):
            for _ in range(self.chance.choice([1, 1, 2, 5])):
                self._send(next(streams[self.chance.choice(POOLS)]))
            if self.chance.random() < 0.15:
                number = self.chance.randrange(PARTITIONS)
                self.junk.append((number, self._events(number).append([(None, b"\xff no event", ())])))
            await asyncio.sleep(self.chance.choice([0.01, 0.05, 0.3, 1.2]))

    async def disturb(self):
        """Until cancelled."""
        self.kafka_network.loss_rate = self.chance.choice([0, 0.005, 0.02])
        self.redis_network.loss_rate = self.chance.choice([0, 0.05])
        faults = [self._upset_a_process] * 6 + [self._upset_redis] * 2 + [self._cut_off, self._spoil_a_snapshot]
        faults += [self._throttle, self._move_leaders, self._split_brokers, self._fail_redis_over, self._skew_a_clock]
        while True:
            await asyncio.sleep(self.chance.expovariate(2.2))
            fault = self.chance.choice(faults)()
            self.logger.info(fault)
            self.tally[fault.partition(":")[0]] += 1

    def heal(self):
        self.kafka_network.loss_rate = self.redis_network.loss_rate = 0
        for clock in (self.broker, *self.processes):
            if abs(clock.clock_error_s) > 2:
                clock.clock_error_s = 0

    def _later(self, delays_s, action):
        loop, delay_s = asyncio.get_running_loop(), self.chance.choice(delays_s)
        loop.call_later(delay_s, action)
        self.calm_s = max(self.calm_s, loop.time() + delay_s)

    def _events(self, number):
        return self.broker.partitions[self.names.events, number]

    def _send(self, event):
        is_astray = self.chance.random() < 0.15 and event["type"] != "batch"
        number = (home_partition(event["pool"], PARTITIONS) + is_astray) % PARTITIONS
        self._events(number).append([(None, json.dumps(event).encode(), ())])
        self.sent[event["pool"], number].append(event["id"])

    def _upset_a_process(self):
        role = self.chance.choice(["scheduler", *ROLES])
        process = self.chance.choice(running := self.running(role))
        fault = self.chance.choice(["SIGKILL", "SIGKILL", "SIGTERM", "SIGSTOP", "SIGSTOP", "join"])
        if fault == "SIGSTOP":
            process.is_paused = True
            asyncio.get_running_loop().call_later(self.chance.choice([0.5, 3, 4, 7]), process.resume)
        elif fault != "join":
            process.kill() if fault == "SIGKILL" else process.terminate()
        if len(running) == 1 or (fault == "join" and len(running) < _MOST_PROCESSES):
            self.start(role)
        return f"{fault}: {process.name}"

    def _upset_redis(self):
        """It goes back to the copy that the last call took, or to nothing."""
        before = self._redis_copy if self.chance.random() < 0.7 else {}
        self._redis_copy = self._copy_redis()
        if not before and self.chance.random() < 0.5:
            return "Redis copied"
        self._fill_redis(before)
        return "Redis set back" if before else "Redis emptied"

    def _fail_redis_over(self):
        """The replica is promoted. The former primary takes writes, then refuses them, and then is left."""

        def demote():
            self.redis_network.refusal = redis.ReadOnlyError()
            self._later([0.05, 0.5], switch)

        def switch():
            self.redis_network.refusal = None
            self._fill_redis(replica)

        replica = self._copy_redis()
        self._later([0.1, 1, 3], demote)
        return "Redis failed over"

    def _copy_redis(self):
        keys, reading = self.redis.keys(), self.redis.pipeline()
        for key in keys:
            reading.dump(key)
        return dict(zip(keys, reading.execute(), strict=True))

    def _fill_redis(self, copy):
        writing = self.redis.pipeline().flushdb()
        for key, value in copy.items():
            writing.restore(key, 0, value)
        writing.execute()

    def _throttle(self):
        self.broker.throttled_until_s = asyncio.get_running_loop().time() + self.chance.choice([0.5, 3])
        return "throttled"

    def _move_leaders(self):
        self.broker.move_leaders()
        return "leaders moved"

    def _split_brokers(self):
        if self.broker.cut_node is not None:
            return "no broker to cut off"
        self.broker.cut_off(self.chance.choice(NODES))
        self._later([1, 4, 8], self.broker.rejoin)
        return "broker cut off"

    def _skew_a_clock(self):
        clock = self.chance.choice([self.broker, *(self.chance.choice(self.running(role)) for role in ROLES)])
        error_s = self.chance.choice(_CLOCK_ERRORS_S)
        clock.clock_error_s = error_s if (clock is self.broker) == self._may_broker_lead else -abs(error_s)
        return f"clock skewed: {getattr(clock, 'name', 'broker')} by {clock.clock_error_s} s"

    def _cut_off(self):
        name, network = self.chance.choice([("Kafka", self.kafka_network), ("Redis", self.redis_network)])
        network.down_until_s = asyncio.get_running_loop().time() + self.chance.choice([0.3, 2, 6])
        return f"{name} down"

    def _spoil_a_snapshot(self):
        """The newest manifest comes again, naming chunks that are not there."""
        topic = self.names.snapshots(self.chance.choice(ROLES))
        partition = self.broker.partitions[topic, self.chance.randrange(PARTITIONS)]
        for *_, (key, value, _) in reversed(partition.records):
            if key.endswith(b"manifest"):
                partition.append([(key, json.dumps(json.loads(value) | {"sha256": "0" * 64}).encode(), ())])
                return "snapshot torn"
        return "no snapshot to tear"
