"""What each node is to run, from a copy of the pool that follows the ledger."""

import asyncio
import hashlib
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import aclosing, suppress
from typing import NoReturn

from msgspec import Struct
from msgspec.structs import replace

from fairlog.client.attempts import Attempt, Pods, attempt_id
from fairlog.client.following import described
from fairlog.client.over_kafka import pool_as_it_moves
from fairlog.engine import queries
from fairlog.engine.pool import Pool
from fairlog.errors import UnavailableError
from fairlog.heartbeats.wire import DEFAULT_EXECUTOR
from fairlog.service.patience import Patience
from fairlog.settings import Settings
from fairlog_schemas.codec import encode

LONGEST_WAIT_S = 10


class Order(Struct, frozen=True, kw_only=True):
    """An attempt on certain nodes. When its pods are moved, it becomes another order, and they all start again.

    `stop_within_s` is given once it is evicted or moved. It counts from now, as machines' clocks may differ.
    """

    id: str
    attempt: Attempt
    stop_within_s: float | None = None

    @property
    def pod_count(self) -> int:
        return sum(pods.count for pods in self.attempt.pod_sets)

    @property
    def nodes(self) -> list[str]:
        return list({node: None for pods in self.attempt.pod_sets for node in pods.nodes})

    def ranks_on(self, node: str) -> Iterator[tuple[range, Pods]]:
        """As ranges, since a workload may have far more pods than any node would run."""
        first = 0
        for pods in self.attempt.pod_sets:
            for name, count in pods.nodes.items():
                if name == node:
                    yield range(first, first + count), pods
                first += count


class Orders(Struct, frozen=True, kw_only=True):
    """All of one node's orders, as of entry `seq` of this `log`. Whatever else runs there must be killed."""

    log: str
    seq: int
    items: tuple[Order, ...]


def nodes_start_id(attempt: Attempt) -> str:
    """The id of the `workload.started` within the nodes' claim. It shows that theirs came first."""
    return f"on-nodes.{attempt_id(attempt)}"


class OrderBook:
    """`pool` is None until it has caught up with the ledger."""

    def __init__(self) -> None:
        self.pool: Pool | None = None
        self._log = ""
        self._seq = 0
        self._by_uid: dict[int, Order] = {}
        self._by_node: defaultdict[str, dict[str, Order]] = defaultdict(dict)
        self._moved: dict[int, tuple[Order, float]] = {}  # by uid: the order before, and the end of its grace
        self._changed_seq: dict[str, int] = {}  # by node
        self._first_seq = 0
        self._moves = asyncio.Condition()

    async def follow(self, settings: Settings, name: str) -> NoReturn:
        """After an error it may be called again."""
        async with aclosing(pool_as_it_moves(settings, Patience(), name)) as moves:
            first = await anext(moves)
            pool, self._log, self._first_seq = first.pool, await first.log_id(), first.pool.seq
            for table in (self._by_uid, self._by_node, self._moved, self._changed_seq):
                table.clear()
            await self._note(pool, [*pool.state.by_uid.values()])
            while True:
                await self._note(pool, (await anext(moves)).touched)

    def on_node(self, node: str) -> dict[str, Order]:
        return self._by_node.get(node, {})

    async def next_orders(self, node: str, log: str, after: int) -> Orders:
        """Wait a while for a change since that entry. The answer is never older than the entry."""

        def has_news() -> bool:
            return self.pool is not None and (log != self._log or self._changed_seq.get(node, self._first_seq) > after)

        with suppress(TimeoutError):
            async with asyncio.timeout(LONGEST_WAIT_S), self._moves:
                await self._moves.wait_for(has_news)
        if self.pool is None or (log == self._log and self._seq < after):
            raise UnavailableError("the ledger cannot be read up to the present now; see `fairlog status`")
        now_s = time.time()
        due = [(order, _deadline_s(order)) for order in self.on_node(node).values()]
        due += [(order, end_s) for order, end_s in self._moved.values() if node in order.nodes and end_s > now_s]
        items = (replace(order, stop_within_s=None if end_s is None else max(end_s - now_s, 0)) for order, end_s in due)
        return Orders(log=self._log, seq=self._seq, items=tuple(items))

    async def _note(self, pool: Pool, touched: Iterable[queries.Workload]) -> None:
        self.pool, self._seq = pool, pool.seq
        for workload in touched:
            before, now = self._by_uid.pop(workload.uid, None), _order_of(pool, workload)
            if before and now and before.id != now.id and before.attempt.number == now.attempt.number:
                grace_s = queries.grace_s(pool.state.catalog.settings, workload.eviction_grace_s)
                self._moved[workload.uid] = before, time.time() + grace_s
            elif not (before and now and before.id == now.id):
                self._moved.pop(workload.uid, None)
            if before:
                for node in before.nodes:
                    del self._by_node[node][before.id]
                    self._changed_seq[node] = pool.seq
            if now:
                self._by_uid[workload.uid] = now
                for node in now.nodes:
                    self._by_node[node][now.id] = now
                    self._changed_seq[node] = pool.seq
        async with self._moves:
            self._moves.notify_all()


def _deadline_s(order: Order) -> float | None:
    return order.attempt.eviction.deadline_s if order.attempt.eviction else None


def _order_of(pool: Pool, workload: queries.Workload) -> Order | None:
    if workload.executor != DEFAULT_EXECUTOR or workload.attempt is None:
        return None
    attempt = described(pool, workload.attempt)
    if attempt.has_started and workload.attempt.start_id != nodes_start_id(attempt):
        return None  # it was adopted, or an executor with the name `local` has claimed it
    if not all(pods.nodes or not pods.count for pods in attempt.pod_sets):
        return None
    placement = hashlib.sha256(encode([sorted(pods.nodes.items()) for pods in attempt.pod_sets])).hexdigest()[:8]
    return Order(id=f"{attempt_id(attempt)}-{placement}", attempt=attempt)
