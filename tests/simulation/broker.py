"""A model of what Kafka promises: partitions of record batches, transactions and fencing.

As on a real broker, a commit succeeds though one of its sends has failed, and shows only some time after it returns.
"""

import asyncio
import struct
from bisect import bisect_right
from collections import defaultdict
from itertools import count

from aiokafka.errors import ConcurrentTransactions, ProducerFenced
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.util import calc_crc32c

from tests.simulation.clock import START_S

_TRANSACTION_TIMEOUT_S = 20
_CONTROL_BIT = 0x20


class Partition:
    def __init__(self):
        self.end = 0
        self.open = {}  # by producer: the first offset of its transaction
        self.waiting = []  # fetches
        self.records = []  # each with its offset
        self._aborted = []  # producer, first offset and the marker's offset
        self._batches = []
        self._batch_ends = []

    @property
    def committed_end(self):
        return min(self.open.values(), default=self.end)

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

    def fetch(self, offset, most_batches, *, committed):
        """The bytes, and the aborted transactions that they touch."""
        end = self.committed_end if committed else self.end
        first, last = bisect_right(self._batch_ends, offset), bisect_right(self._batch_ends, end)
        aborted = [(producer, start) for producer, start, marker in self._aborted if committed and marker >= offset]
        return b"".join(self._batches[first : min(last, first + most_batches)]), aborted

    def _store(self, messages, producer, *, is_marker=False):
        now_ms = int((START_S + asyncio.get_running_loop().time()) * 1000)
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
    def __init__(self, chance, tally):
        producers = count(1)
        self.partitions = defaultdict(Partition)  # by topic and number
        self.transactions = defaultdict(lambda: Transactions(next(producers), chance, tally))
