"""A producer as a user would write it, with librdkafka. It notes what Kafka has acknowledged."""

import json
import time
from collections import defaultdict
from functools import partial

from fairlog.log.names import Names, home_partition
from tests.chaos.system import PARTITIONS
from tests.log.helpers import producer
from tests.simulation.promises import require
from tests.simulation.traffic import pool_events

_STEP_S = 0.05
_JUNK_ODDS = 0.002


class Sender:
    """A quarter of the pools send to a partition that is not theirs, so their events must be forwarded."""

    def __init__(self, settings, pools, chance):
        self.acknowledged = defaultdict(list)  # ids, by pool
        self.junk = []  # partitions
        self._chance = chance
        self._topic = Names(settings).events
        self._producer = producer(settings, enable_idempotence=True, message_timeout_ms=0)
        self._refusals = []
        self._streams = []
        for number in range(pools):
            pool = f"pool-{number}"
            partition = (home_partition(pool, PARTITIONS) + (number % 4 == 0)) % PARTITIONS
            self._streams.append((pool_events(pool, chance), partition))

    def send(self, count, within_s):
        steps = max(1, round(within_s / _STEP_S))
        for step in range(steps):
            for _ in range(step, count, steps):
                self._send_one()
            self._producer.poll(0)
            time.sleep(_STEP_S)

    def flush(self, timeout_s):
        require(self._producer.flush(timeout_s) == 0, "Kafka has not acknowledged every event")
        require(not self._refusals, f"Kafka refused events: {self._refusals[:3]}")

    def _send_one(self):
        events, partition = self._chance.choice(self._streams)
        event = next(events)
        self._produce(json.dumps(event), partition, event)
        if self._chance.random() < _JUNK_ODDS:
            self._produce(b"\xff no event", partition, None)

    def _produce(self, value, partition, event):
        self._producer.produce(self._topic, value, partition=partition, on_delivery=partial(self._delivered, event))

    def _delivered(self, event, error, message):
        if error:
            self._refusals.append(error)
        elif event:
            self.acknowledged[event["pool"]].append(event["id"])
        else:
            self.junk.append(message.partition())
