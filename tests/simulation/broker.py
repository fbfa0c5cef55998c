"""A model of what Kafka promises: partitions of record batches, transactions, fencing and leaders.

As on a real broker, a commit succeeds though one of its sends has failed, and shows only some time after it returns.
"""

import asyncio
import struct
from bisect import bisect_right
from collections import defaultdict
from itertools import count
from typing import NamedTuple

from aiokafka.errors import ConcurrentTransactions, ProducerFenced
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c

from fairlog.log.connection import Leader
from tests.simulation.clock import START_S

NODES = (0, 1)
_TRANSACTION_TIMEOUT_S = 20
_CONTROL_BIT = 0x20


class Standing(NamedTuple):
    """What one node believes of a partition."""

    leader: Leader
    end: int
    committed_end: int


class Partition:
    def __init__(self, broker):
        self.leader = Leader(0, broker.chance.choice(NODES))
        self.end = 0
        self.open = {}  # by producer: the first offset of its transaction
        self.waiting = []  # fetches
        self.records = []  # each with its offset
        self._broker = broker
        self._aborted = []  # producer, first offset and the marker's offset
        self._batches = []
        self._batch_ends = []

    @property
    def committed_end(self):
        return min(self.open.values(), default=self.end)

    @property
    def standing(self):
        return Standing(self.leader, self.end, self.committed_end)

    def elect(self):
        self.leader = Leader(self.leader.epoch + 1, 1 - self.leader.node)

    def append(self, messages, producer=None):
        first = self.end
        if producer is not None:
            self.open.setdefault(producer, first)
        self.records += ((offset, producer, message) for offset, message in enumerate(messages, first))
        self._store(messages, producer)
        return first

    def close(self, producer, *, commit):
        first = self.open.pop(producer)
        if not commit:
            self._aborted.append((producer, first, self.end))
            self.records = [each for each in self.records if each[0] < first or each[1] != producer]
        self._store([(struct.pack(">HH", 0, commit), bytes(6), ())], producer, is_marker=True)

    def fetch(self, offset, most_batches, end, *, committed):
        """The bytes before `end`, and the aborted transactions that they touch."""
        first, last = bisect_right(self._batch_ends, offset), bisect_right(self._batch_ends, end)
        aborted = [(producer, start) for producer, start, marker in self._aborted if committed and marker >= offset]
        return b"".join(self._batches[first : min(last, first + most_batches)]), aborted

    def _store(self, messages, producer, *, is_marker=False):
        now_ms = int((START_S + self._broker.clock_error_s + asyncio.get_running_loop().time()) * 1000)
        builder = DefaultRecordBatchBuilder(2, 0, producer is not None, producer or -1, 0, 0, 2**30)
        for number, (key, value, headers) in enumerate(messages):
            builder.append(number, now_ms, key, value, list(headers))
        batch = builder.build()
        batch[:8] = self.end.to_bytes(8)
        if is_marker:
            batch[22] |= _CONTROL_BIT
            batch[17:21] = calc_crc32c(bytes(batch[21:])).to_bytes(4)
        self.end += len(messages)
        self._batches.append(bytes(batch))
        self._batch_ends.append(self.end)
        while self.waiting:
            self.waiting.pop().set()


class Transactions:
    """All that the broker knows of one transactional id."""

    def __init__(self, producer, chance, tally):
        self._producer = producer
        self._chance = chance
        self._tally = tally
        self._epoch = 0
        self._touched = []
        self._markers_due = 0
        self._timeout = None

    def take_over(self):
        self._fence()
        self._check(self._epoch)
        return self._epoch

    def append(self, epoch, partition, messages):
        self._check(epoch)
        if not self._touched:
            self._timeout = asyncio.get_running_loop().call_later(_TRANSACTION_TIMEOUT_S, self._fence)
        if partition not in self._touched:
            self._touched.append(partition)
        return partition.append(messages, self._producer)

    def commit(self, epoch):
        self._check(epoch)
        self._end(commit=True)

    def _fence(self):
        self._epoch += 1
        self._tally["transactions aborted"] += bool(self._touched)
        self._end(commit=False)

    def _check(self, epoch):
        if epoch != self._epoch:
            self._tally["writes fenced"] += 1
            raise ProducerFenced
        if self._markers_due:
            raise ConcurrentTransactions

    def _end(self, *, commit):
        def mark(partition):
            partition.close(self._producer, commit=commit)
            self._markers_due -= 1

        while self._touched:
            self._timeout.cancel()
            self._markers_due += 1
            asyncio.get_running_loop().call_later(self._chance.uniform(0, 0.04), mark, self._touched.pop())


class Broker:
    """Two nodes that clients can ask. Writes need a quorum, so they always reach the true leader."""

    def __init__(self, chance, tally, topics):
        """`topics` gives each one's number of partitions."""
        producers = count(1)
        self.chance = chance
        self.topics = topics
        self.clock_error_s = 0
        self.throttled_until_s = 0.0
        self.cut_node = None  # it goes on answering from what it knew when it was cut off
        self.partitions = {(name, n): Partition(self) for name, size in topics.items() for n in range(size)}
        self.transactions = defaultdict(lambda: Transactions(next(producers), chance, tally))
        self._stale = {}

    def standing(self, node, topic, number):
        return self._stale[topic, number] if node == self.cut_node else self.partitions[topic, number].standing

    def cut_off(self, node):
        self.cut_node, self._stale = node, {place: each.standing for place, each in self.partitions.items()}
        for partition in self.partitions.values():
            if partition.leader.node == node:
                partition.elect()

    def rejoin(self):
        self.cut_node = None

    def move_leaders(self):
        for partition in self.partitions.values():
            if self.cut_node is None and self.chance.random() < 0.5:
                partition.elect()
